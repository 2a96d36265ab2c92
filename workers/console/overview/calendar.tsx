import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { addDays } from "../../../sink/encoding/days.ts";
import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { WitnessDay } from "../../client/client.ts";
import { formatVerdict, getDayMark, MARKS, type Mark, MarkIcon } from "../components/verdict.tsx";
import { capitalize, formatMonth, formatShortDate, formatTime } from "../format.ts";
import { buildDayHref } from "../route.ts";
import { addMonths, getIsoWeekday, listDaysOfMonth } from "./months.ts";

const ARROW_DAY_OFFSETS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };

function describeDay(day: WitnessDay): string {
  const rows = day.integrity ? `, ${formatQuantity(day.integrity.entries, "row")}` : "";
  const erased = day.erased > 0 ? `, ${formatCount(day.erased)} erased` : "";
  const unsealed = day.witnessedUntil ? `witnessed until ${formatTime(day.witnessedUntil)}` : "not checked yet";
  const checked = day.checkedAt ? `last checked ${formatTime(day.checkedAt)}` : unsealed;
  return `${formatShortDate(day.day)}: ${formatVerdict(day)}${rows}${erased}, ${checked}`;
}

/** The calendar is a single tab stop. The arrow keys, Home and End move the focus within it. */
function moveFocus(event: KeyboardEvent, focusedDay: string, days: WitnessDay[]): void {
  const offset = ARROW_DAY_OFFSETS[event.key];
  const boundaryDay = event.key === "Home" ? days[0] : event.key === "End" ? days.at(-1) : undefined;
  const targetDay = offset ? addDays(focusedDay, offset) : boundaryDay?.day;
  if (!targetDay || event.altKey || event.metaKey) return;
  event.preventDefault();
  document.getElementById(`day-${targetDay}`)?.focus();
}

interface Props {
  firstMonth: string;
  /** The days in the twelve months from `firstMonth`. */
  days: WitnessDay[];
  allDays: WitnessDay[];
}

export function Calendar({ firstMonth, days, allDays }: Props): JSX.Element {
  const byDay = useMemo(() => new Map(days.map((day) => [day.day, { ...day, label: describeDay(day) }])), [days]);
  const [focusedDay, setFocusedDay] = useState(
    () => (days.findLast((day) => day.failing) ?? days.findLast((day) => day.seal) ?? days[0])?.day ?? "",
  );
  const [hoveredDay, setHoveredDay] = useState<string | null>(null);

  function renderCell(date: string, index: number): JSX.Element {
    const day = byDay.get(date);
    const style = index === 0 ? { gridColumnStart: getIsoWeekday(date) } : undefined;
    if (!day) return <span key={date} style={style} />;
    return (
      <a
        key={date}
        id={`day-${date}`}
        href={buildDayHref(date)}
        class={MARKS[getDayMark(day)].tone}
        style={style}
        aria-label={day.label}
        tabIndex={date === focusedDay ? 0 : -1}
        onFocus={() => {
          setFocusedDay(date);
          setHoveredDay(null);
        }}
        onPointerEnter={() => setHoveredDay(date)}
        onKeyDown={(event) => moveFocus(event, date, days)}
      >
        <MarkIcon mark={getDayMark(day)} />
        <span class="date">{index + 1}</span>
      </a>
    );
  }

  const months = Array.from({ length: 12 }, (_, index) => addMonths(firstMonth, index));
  return (
    <>
      <div class="calendar">
        {months.map((month) => (
          <div key={month} class="month">
            <h3>{formatMonth(month)}</h3>
            {listDaysOfMonth(month).map(renderCell)}
          </div>
        ))}
      </div>
      <div class="caption">
        <Legend days={allDays} hasOtherYears={allDays.length > days.length} />
        <p aria-hidden="true">{byDay.get(hoveredDay ?? focusedDay)?.label}</p>
      </div>
    </>
  );
}

/** Counts the days of the whole log, to match the banner. */
function Legend({ days, hasOtherYears }: { days: WitnessDay[]; hasOtherYears: boolean }): JSX.Element {
  const byMark = Map.groupBy(days, getDayMark);
  const marks = (Object.keys(MARKS) as Mark[]).filter((mark) => byMark.has(mark));
  return (
    <ul class="legend" aria-label="Days by verdict">
      {hasOtherYears && <li>All years:</li>}
      {marks.map((mark) => (
        <li key={mark}>
          <MarkIcon mark={mark} />
          {capitalize(mark)} <b>{formatCount(byMark.get(mark)?.length ?? 0)}</b>
        </li>
      ))}
    </ul>
  );
}
