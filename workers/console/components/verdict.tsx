import type { JSX } from "preact";
import type { DayVerdict, Verdict } from "../../client/client.ts";
import { capitalize } from "../format.ts";

export type Tone = "good" | "warn" | "bad" | "plain";
export type Mark = Verdict | "acknowledged";

/** Each mark has a distinct icon, so that colour is never the only indicator. */
export const MARKS: Record<Mark, { tone: Tone; path: string }> = {
  intact: { tone: "good", path: "M4 8.5l2.8 2.8L12 5.2" },
  tampered: { tone: "bad", path: "M4.5 4.5l7 7m0-7l-7 7" },
  missing: { tone: "bad", path: "M5.5 5.8a2.5 2.5 0 1 1 3.7 2.2C8.4 8.5 8 8.8 8 9.6m0 3v.1" },
  broken: { tone: "bad", path: "M8 3.3v5.8m0 3.5v.1" },
  acknowledged: { tone: "warn", path: "M4.5 13.5v-10h7.5l-2 2.8 2 2.7h-7.5" },
  unchecked: { tone: "warn", path: "M8 4.5a3.5 3.5 0 1 0 .01 0" },
  pending: { tone: "plain", path: "M3.5 8h.1M8 8h.1m4.3 0h.1" },
  expired: { tone: "plain", path: "M4.5 8h7" },
};

type DayResult = Pick<DayVerdict, "verdict" | "failing" | "findings">;

/** A moved row's destination day has the verdict `tampered` but no finding of its own. */
export const getDayMark = ({ verdict, failing, findings }: DayResult): Mark =>
  !failing && (findings.length > 0 || verdict === "tampered") ? "acknowledged" : verdict;

export const formatVerdict = (day: DayResult): string =>
  `${capitalize(day.verdict)}${getDayMark(day) === "acknowledged" ? ", acknowledged" : ""}`;

export function MarkIcon({ mark }: { mark: Mark }): JSX.Element {
  return (
    <svg class={`mark ${MARKS[mark].tone}`} viewBox="-2 -2 20 20" aria-hidden="true">
      <path d={MARKS[mark].path} />
    </svg>
  );
}
