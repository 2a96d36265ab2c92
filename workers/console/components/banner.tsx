import type { ComponentChildren, JSX } from "preact";
import { MARKS, type Mark, MarkIcon } from "./verdict.tsx";

interface Props {
  mark: Mark;
  headline: string;
  /** True if the last refresh failed. The status then becomes unknown, unless it is a failure. */
  isStale: boolean;
  children: ComponentChildren;
}

const UNKNOWN_STATUS = { mark: "unchecked", headline: "The present state is not known." } as const;

export function Banner({ isStale, children, ...lastStatus }: Props): JSX.Element {
  const { mark, headline } = isStale && MARKS[lastStatus.mark].tone !== "bad" ? UNKNOWN_STATUS : lastStatus;
  return (
    <section class={`banner ${MARKS[mark].tone}`} aria-label="Status">
      <MarkIcon mark={mark} />
      <div>
        <h2 aria-live="polite">{headline}</h2>
        {children}
      </div>
    </section>
  );
}
