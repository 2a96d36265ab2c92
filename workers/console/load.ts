import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { AuditClient, WitnessStatus } from "../client/client.ts";
import { type TaskState, useApiTask } from "./task.ts";

export const REFRESH_MS = 30_000;
const REFRESH_EVENT = "refresh";

/** Reloads every `useLoad` that has a `refreshMs`. */
export const refreshPage = (): unknown => dispatchEvent(new Event(REFRESH_EVENT));

/** Refreshes when the tab becomes visible, the network returns, or a link to the current URL is clicked. */
export function installRefreshListeners(): void {
  document.addEventListener("visibilitychange", () => document.hidden || refreshPage());
  addEventListener("online", refreshPage);
  addEventListener("click", ({ target }) => {
    const linkHref = (target as Element).closest("a")?.getAttribute("href");
    if (linkHref === (location.hash || "#/")) refreshPage();
  });
}

export interface LoadState<T> {
  /** The last successful result. It is retained during a reload and after a failed one. */
  value: T | undefined;
  isLoading: boolean;
  /** The last error. A successful load clears it. */
  error: Error | undefined;
  /** `previous` overrides the value that is passed to `fetchValue`, which defaults to the last result. */
  reload(previous?: T): void;
}

interface LoadOptions<T> {
  /** A change of `key` discards the result and loads again. */
  key?: string;
  /** The polling interval while the tab is visible. Without it, there is no polling. */
  refreshMs?: number | ((value: T | undefined) => number);
}

const NO_RESULT = { value: undefined, error: undefined };

/** Calls `fetchValue` on mount. Each reload passes it the previous result. */
export function useLoad<T>(
  fetchValue: (client: AuditClient, previous: T | undefined) => Promise<T>,
  { key = "", refreshMs }: LoadOptions<T> = {},
): LoadState<T> {
  const task = useApiTask<T>();
  const [loadedKey, setLoadedKey] = useState(key);
  const state: TaskState<T> = loadedKey === key ? task.state : { phase: "running" };
  const lastResult = useRef<Pick<LoadState<T>, "value" | "error">>(NO_RESULT);
  if (loadedKey !== key) lastResult.current = NO_RESULT;
  if (state.phase === "done") lastResult.current = { value: state.value, error: undefined };
  if (state.phase === "failed") lastResult.current = { ...lastResult.current, error: state.error };

  const latest = useRef({ fetchValue, state });
  latest.current = { fetchValue, state };
  const reload = (previous = lastResult.current.value): void =>
    task.start((client) => latest.current.fetchValue(client, previous));
  useLayoutEffect(() => {
    setLoadedKey(key);
    reload();
  }, [key]);

  const intervalMs = typeof refreshMs === "function" ? refreshMs(lastResult.current.value) : refreshMs;
  useEffect(() => {
    if (intervalMs === undefined) return;
    const refresh = (): void => reload();
    const timer = setInterval(() => {
      if (!document.hidden && latest.current.state.phase !== "running") reload();
    }, intervalMs);
    addEventListener(REFRESH_EVENT, refresh);
    return () => {
      clearInterval(timer);
      removeEventListener(REFRESH_EVENT, refresh);
    };
  }, [intervalMs]);
  return { ...lastResult.current, isLoading: state.phase === "running", reload };
}

/**
 * Returns a string that changes with the witness's status, but not with each minute's checkpoint. Expensive requests
 * are repeated only when it changes.
 */
export const getStatusVersion = ({ verdict, witnessedUntil, ...rest }: WitnessStatus): string =>
  JSON.stringify([verdict.reasons, witnessedUntil?.slice(0, 10), new Date().getUTCDate(), rest]);
