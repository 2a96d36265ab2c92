import type { JSX, TargetedPointerEvent } from "preact";
import { formatCount } from "../../../sink/encoding/quantities.ts";
import { formatShortDate } from "../format.ts";

/** Limits the bar width when there are few days. */
const MIN_SLOTS = 30;
/** Keeps a small nonzero value visible beside a large one. */
const MIN_BAR_PERCENT = 2;

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const countSlots = (days: string[]): number => Math.max(days.length, MIN_SLOTS);

export function DateAxis({ days }: { days: string[] }): JSX.Element {
  const ticks = days.length > MIN_SLOTS ? [0, 0.5, 1] : days.length > MIN_SLOTS / 2 ? [0, 1] : [0];
  return (
    <div class="ticks" style={{ width: `${(100 * days.length) / countSlots(days)}%` }} aria-hidden="true">
      {ticks.map((fraction) => (
        <span key={fraction}>{formatShortDate(days[Math.round(fraction * (days.length - 1))] ?? "")}</span>
      ))}
    </div>
  );
}

interface BarsProps {
  name: string;
  class: string;
  values: number[];
  days: string[];
  hoveredIndex: number;
  onHover(index: number): void;
}

/** A bar chart with one of `values` for each of `days`. */
export function Bars({ name, class: className, values, days, hoveredIndex, onHover }: BarsProps): JSX.Element {
  const slotCount = countSlots(days);
  const peak = Math.max(...values);
  const formatBarPath = (value: number, index: number): string =>
    value === 0 ? "" : `M${index + 0.15} 100h.7v-${Math.max(MIN_BAR_PERCENT, (100 * value) / peak).toFixed(1)}h-.7z`;
  const handlePointerMove = ({ currentTarget, clientX }: TargetedPointerEvent<SVGSVGElement>): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    onHover(Math.floor(((clientX - left) / width) * slotCount));
  };
  const peakDay = formatShortDate(days[values.indexOf(peak)] ?? "");
  return (
    <>
      <p class="scale" aria-hidden="true">
        <b>{name}</b>
        {peak === 0 ? "none" : `up to ${formatCount(peak)}`}
      </p>
      <svg
        class={className}
        viewBox={`0 0 ${slotCount} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${name} per day: ${peak === 0 ? "none" : `at most ${formatCount(peak)}, on ${peakDay}`}`}
        onPointerMove={handlePointerMove}
        onPointerLeave={() => onHover(-1)}
      >
        <path d={values.map(formatBarPath).join("")} />
        {days[hoveredIndex] && <rect x={hoveredIndex} width="1" height="100" />}
      </svg>
    </>
  );
}
