import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount } from "../../../sink/encoding/quantities.ts";
import { buildHref, type Params } from "../route.ts";
import { useSession } from "../session.ts";

const SHOW_MORE_COUNT = 200;

interface ExpandableListProps<T> {
  items: T[];
  initialCount: number;
  class: string;
  children(item: T): JSX.Element;
}

/** Shows `initialCount` items and a button for more, because a list can have thousands. */
export function ExpandableList<T>({
  items,
  initialCount,
  class: className,
  children,
}: ExpandableListProps<T>): JSX.Element {
  const [visibleCount, setVisibleCount] = useState(initialCount);
  const hiddenCount = items.length - visibleCount;
  const list = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    const firstAdded =
      visibleCount > initialCount &&
      (list.current?.children[visibleCount - SHOW_MORE_COUNT] as HTMLElement | undefined);
    if (!firstAdded) return;
    firstAdded.tabIndex = -1;
    firstAdded.focus();
  }, [visibleCount]);
  return (
    <>
      <ul ref={list} class={className}>
        {items.slice(0, visibleCount).map((item) => children(item))}
      </ul>
      {hiddenCount > 0 && (
        <button type="button" onClick={() => setVisibleCount(visibleCount + SHOW_MORE_COUNT)}>
          Show {formatCount(Math.min(hiddenCount, SHOW_MORE_COUNT))} more
          {hiddenCount > SHOW_MORE_COUNT && ` of ${formatCount(hiddenCount)}`}
        </button>
      )}
    </>
  );
}

/** When `to` is null the link is disabled but stays mounted, which preserves the layout and the focus. */
export function LinkButton({ to, children }: { to: string | null; children: string }): JSX.Element {
  return (
    <a class="button" href={to ?? location.hash} aria-disabled={to === null} tabIndex={to === null ? -1 : 0}>
      {children}
    </a>
  );
}

interface PagerProps {
  path: string;
  params: Params;
  next: string | null;
}

/** Previous is disabled on a page that was opened by URL, because its previous cursor is unknown. */
export function Pager({ path, params, next }: PagerProps): JSX.Element | null {
  const { previousCursors } = useSession();
  const cursor = String(params.cursor ?? "");
  const hasPages = useRef(false);
  hasPages.current ||= cursor !== "" || next !== null;
  if (next !== null && next !== cursor) previousCursors.set(next, cursor);
  if (!hasPages.current) return null;
  const buildPageHref = (position: string | null | undefined): string | null =>
    typeof position === "string" ? buildHref(path, { ...params, cursor: position }) : null;
  return (
    <nav class="actions pager" aria-label="Pages">
      <LinkButton to={cursor ? buildPageHref("") : null}>First</LinkButton>
      <LinkButton to={buildPageHref(previousCursors.get(cursor))}>Previous</LinkButton>
      <LinkButton to={buildPageHref(next)}>Next</LinkButton>
    </nav>
  );
}
