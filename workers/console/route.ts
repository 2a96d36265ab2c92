import { useEffect, useState } from "preact/hooks";

// The route is in the URL fragment, so it is never sent to a server.

export type Params = Record<string, string | string[] | null | undefined>;

export interface Route {
  path: string;
  params: Partial<Record<string, string>>;
  /** The same parameters, including repeated ones. */
  query: URLSearchParams;
}

export function buildHref(path: string, params: Params = {}): string {
  const query = new URLSearchParams(
    Object.entries(params).flatMap(([name, values]) => [values || []].flat().map((value) => [name, value])),
  );
  return `#${path}${query.size > 0 ? `?${query}` : ""}`;
}

export const buildDayHref = (day: string): string => buildHref(`/day/${day}`);
/** `listParams` identifies the page of the sink's listing that "Back to the list" returns to. */
export const buildObjectHref = (key: string, listParams: Params = {}): string =>
  buildHref("/sink/object", { key, ...listParams });

export function navigate(href: string): void {
  location.hash = href;
}

/** Navigates without adding a history entry. */
export const replaceLocation = (href: string): void => location.replace(href);

function parseCurrentRoute(): Route {
  const [path, ...rest] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(rest.join("?"));
  return { path: path || "/", params: Object.fromEntries(query), query };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(parseCurrentRoute);
  useEffect(() => {
    const updateRoute = (): void => setRoute(parseCurrentRoute());
    updateRoute();
    addEventListener("hashchange", updateRoute);
    return () => removeEventListener("hashchange", updateRoute);
  }, []);
  return route;
}
