import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { countDaysBetween, isDay, listDays } from "../../../sink/encoding/days.ts";
import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { Counts } from "../../client/client.ts";
import { Bars, DateAxis, sum } from "../components/bars.tsx";
import { AsyncContent } from "../components/feedback.tsx";
import { ExpandableList } from "../components/lists.tsx";
import { Card } from "../components/page.tsx";
import { getColumnSyntax, Untrusted } from "../components/untrusted.tsx";
import { capitalize, formatShortDate } from "../format.ts";
import { useLoad } from "../load.ts";
import { buildLogHref } from "./links.ts";
import { type LogView, toRouteParams, toRowQuery } from "./view.ts";

const GROUPS = ["day", "actor", "action", "folder"] as const;
type Group = (typeof GROUPS)[number];

/** Above this many days a bar would be under a pixel wide, so a list replaces the chart. */
const MAX_BARS = 1100;

/** Shows the row counts of `view`, grouped by day, actor, action or folder. */
export function CountsChart({ view, refreshMs }: { view: LogView; refreshMs: number }): JSX.Element {
  const [by, setBy] = useState<Group>("day");
  const query = { ...toRowQuery(view), by };
  const load = useLoad((client) => client.counts(query), { key: JSON.stringify(query), refreshMs });
  const groupSelector = (
    <div class="segments">
      {GROUPS.map((group) => (
        <button key={group} type="button" aria-pressed={group === by} onClick={() => setBy(group)}>
          {capitalize(group)}
        </button>
      ))}
    </div>
  );
  return (
    <Card title="Counts" aside={groupSelector}>
      <AsyncContent load={load} label="the counts">
        {({ counts, complete }) => {
          const days = by === "day" ? listChartDays(counts) : null;
          const total = formatQuantity(sum(counts.map(({ rows }) => rows)), "matching row");
          const summary = complete ? `${total}.` : `At least ${total}: there are too many values to count them all.`;
          if (days) return <DayCounts counts={counts} days={days} summary={summary} />;
          return <ValueCounts counts={counts} by={by} view={view} summary={summary} />;
        }}
      </AsyncContent>
    </Card>
  );
}

/** Returns null if the range exceeds MAX_BARS or a value is not a valid date, which direct SQL can store. */
function listChartDays(counts: Counts["counts"]): string[] | null {
  const days = counts.map(({ value }) => value ?? "");
  const [first = "", last = ""] = [days[0], days.at(-1)];
  return days.every(isDay) && countDaysBetween(first, last) < MAX_BARS ? listDays(first, last) : null;
}

interface Props {
  counts: Counts["counts"];
  summary: string;
}

function DayCounts({ counts, days, summary }: Props & { days: string[] }): JSX.Element {
  const [hoveredIndex, setHoveredIndex] = useState(-1);
  const rowCountByDay = new Map(counts.map(({ value, rows }) => [value, rows]));
  const values = days.map((day) => rowCountByDay.get(day) ?? 0);
  const day = days[hoveredIndex];
  return (
    <>
      <div class="chart compact">
        <Bars
          name="Rows"
          class="rows"
          values={values}
          days={days}
          hoveredIndex={hoveredIndex}
          onHover={setHoveredIndex}
        />
        <DateAxis days={days} />
      </div>
      <p class="hint">
        {day ? `${formatShortDate(day)}: ${formatQuantity(rowCountByDay.get(day) ?? 0, "row")}` : summary}
      </p>
    </>
  );
}

function ValueCounts({ counts, by, view, summary }: Props & { by: Group; view: LogView }): JSX.Element {
  const maxRowCount = counts.reduce((max, { rows }) => Math.max(max, rows), 0);
  return (
    <>
      <ExpandableList items={counts} initialCount={8} class="value-counts">
        {({ value, rows }) => {
          const name = value ? <Untrusted text={value} as={getColumnSyntax(by)} /> : <i class="hint">None</i>;
          return (
            <li key={JSON.stringify(value)}>
              {value && by !== "day" ? (
                <a href={buildLogHref({ ...toRouteParams(view), [by]: value })}>{name}</a>
              ) : (
                name
              )}
              <span class="numeric">{formatCount(rows)}</span>
              <span class="bar" style={{ width: `${(100 * rows) / maxRowCount}%` }} />
            </li>
          );
        }}
      </ExpandableList>
      <p class="hint">{summary}</p>
    </>
  );
}
