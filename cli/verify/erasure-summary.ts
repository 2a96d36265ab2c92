import { type Day, maxTime, minTime } from "../../sink/encoding/days.ts";
import { type DayCheck, listNewerAmendments } from "../../sink/verify/check-days.ts";

/** What one erasure request removed from the verified period, according to the signed amendments. */
export interface ErasureSummary {
  order: string;
  by: string;
  reason: string;
  firstErasedAt: string;
  lastErasedAt: string;
  rows: number;
  /** How many of `rows` the checked source still contains, because it was copied before the erasure. */
  rowsKept: number;
  days: { day: Day; rows: number }[];
}

/** Groups erasures by request. It keeps one count for each request and day, and no row ids. */
export class ErasureTotals {
  readonly #byRequest = new Map<string, ErasureSummary>();

  /** Days must be added in ascending order. */
  addDay(check: DayCheck): void {
    const unapplied = new Set(listNewerAmendments(check));
    for (const amendment of check.amendments) {
      const { day, amendedAt, erasure } = amendment;
      if (!erasure) continue;
      const { order, by, reason, count } = erasure;
      // An amendment that reuses an order's id with other text gets its own entry.
      const summary = this.#byRequest.getOrInsertComputed(JSON.stringify([order, by, reason]), () => ({
        order,
        by,
        reason,
        firstErasedAt: amendedAt,
        lastErasedAt: amendedAt,
        rows: 0,
        rowsKept: 0,
        days: [],
      }));
      summary.firstErasedAt = minTime(summary.firstErasedAt, amendedAt);
      summary.lastErasedAt = maxTime(summary.lastErasedAt, amendedAt);
      summary.rows += count;
      if (unapplied.has(amendment)) summary.rowsKept += count;
      const lastDay = summary.days.at(-1);
      if (lastDay?.day === day) lastDay.rows += count;
      else summary.days.push({ day, rows: count });
    }
  }

  /** Returns the requests in the order in which the witness began them. */
  listErasures(): ErasureSummary[] {
    return [...this.#byRequest.values()].sort((a, b) => Date.parse(a.firstErasedAt) - Date.parse(b.firstErasedAt));
  }
}
