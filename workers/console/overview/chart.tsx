import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { WitnessDay } from "../../client/client.ts";
import { Bars, DateAxis, sum } from "../components/bars.tsx";
import { Card } from "../components/page.tsx";
import { formatShortDate } from "../format.ts";

/** A seal's counts include the rows that were erased later. */
function formatTotals(days: WitnessDay[]): string {
  const sealedDays = days.flatMap(({ integrity, erased }) => (integrity ? { ...integrity, erased } : []));
  const sumField = (name: "entries" | "unattributed" | "erased"): number => sum(sealedDays.map((day) => day[name]));
  const erased = sumField("erased") > 0 ? `, ${formatCount(sumField("erased"))} since erased` : "";
  return `${formatQuantity(sumField("entries"), "row")}, ${formatCount(sumField("unattributed"))} unattributed${erased}`;
}

/** Unattributed rows have their own scale, because a few would be invisible on the scale of all rows. */
export function RowsPerDayChart({ days }: { days: WitnessDay[] }): JSX.Element {
  const sealedDays = days.slice(0, days.findLastIndex((day) => day.integrity) + 1);
  const [hoveredIndex, setHoveredIndex] = useState(-1);
  const rows = sealedDays.map((day) => day.integrity?.entries ?? 0);
  const unattributed = sealedDays.map((day) => day.integrity?.unattributed ?? 0);
  const day = sealedDays[hoveredIndex];
  const caption = day
    ? `${formatShortDate(day.day)}: ${day.integrity ? formatTotals([day]) : "no seal"}`
    : `Sealed in all: ${formatTotals(sealedDays)}`;
  const barProps = { days: sealedDays.map(({ day }) => day), hoveredIndex, onHover: setHoveredIndex };
  return (
    <Card title="Rows per day" aside={<p class="hint">{caption}</p>}>
      <div class="chart">
        <Bars {...barProps} name="Rows" class="rows" values={rows} />
        <Bars {...barProps} name="Unattributed" class="unattributed" values={unattributed} />
        <DateAxis days={barProps.days} />
      </div>
    </Card>
  );
}
