import * as z from "zod/mini";
import type { Finding, RowName } from "../../../sink/documents/finding.ts";
import { ReportFieldsSchema, type Restore } from "../../../sink/documents/report.ts";
import { addDays, type Day, formatDay, getDayEnd, getLastSealableDay } from "../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import { findLastRowBefore } from "../../audit/query/probes.ts";
import { defineJob, type JobContext } from "../core/job.ts";
import { sealJob } from "./seal/job.ts";
import { RECENT_DAYS } from "./verify/select-days.ts";

/** The last row that D1 has before `until`. */
export interface LastRow {
  until: string;
  row: RowName | null;
}

/** Recognises a restore of the database, which deletes every row after some moment. */
export const restoreJob = defineJob({
  dependencies: { sealing: sealJob },
  stateSchema: z.pick(ReportFieldsSchema, { restore: true }),
  listRoutineFields: () => ["restore"],

  async run(context, _state, { sealing }) {
    const lastRows =
      sealing && (await context.errorLog.attemptStep(() => readLastRows(context, sealing.previousTipDay)));
    return {
      update({ findings, restore: reported }) {
        const restore = lastRows ? recognizeRestore(findings, lastRows) : findings.length > 0 ? reported : null;
        return { restore, alerts: restore ? [{ code: "restore", text: restore.text }] : [] };
      },
    };
  },
});

/**
 * Days that were sealed after a restore have only new rows, so the gap ends at the head as it was at that time.
 * That is the head that this run found, or the head when the recent days were last checked.
 */
function readLastRows(
  { db, scope, chain, runTimeMs }: JobContext,
  previousTipDay: Day | undefined,
): Promise<LastRow[]> {
  const report = chain.report?.body;
  const recentSince = addDays(formatDay(runTimeMs), -RECENT_DAYS);
  const [checkedAt] = (report?.checked ?? []).flatMap(({ to, at }) => (to >= recentSince ? at : [])).sort();
  const headDays = [previousTipDay, report?.head?.day, checkedAt && getLastSealableDay(Date.parse(checkedAt))];
  const ends = [report?.restore?.until, ...headDays.map((day) => day && getDayEnd(day))].flatMap(
    (until) => until || [],
  );
  return Promise.all(
    [...new Set(ends)].map(async (until) => ({ until, row: await findLastRowBefore(db, scope, until) })),
  );
}

export function recognizeRestore(findings: Finding[], lastRows: LastRow[]): Restore | null {
  const deletions = findings.filter(({ kind, unsealed }) => kind === "deleted" && !unsealed);
  for (const { until, row: lastRow } of lastRows) {
    // A finding's rows are in order, and may begin with some that were deleted before the restore.
    const tails = deletions.flatMap(({ rows, count }) => {
      const index = rows.findIndex(({ at }) => at < until && at >= (lastRow?.at ?? ""));
      return index < 0 ? [] : { at: rows[index]?.at, count: count - index };
    });
    const firstLostAt = tails[0]?.at;
    // A restore can keep or lose each row of the last row's millisecond, so those alone are no evidence of one.
    const isTailMissing = deletions.some(({ rows }) => rows.some((row) => isAfter(row, lastRow) && row.at < until));
    if (firstLostAt === undefined || !isTailMissing) continue;
    const about = lastRow?.at ?? firstLostAt;
    const lostRows = tails.reduce((sum, { count }) => sum + count, 0);
    const text =
      `This looks like a restore of the database to about ${about}: every sealed row after that is missing, ${formatQuantity(lostRows, "row")} in all. ` +
      "If so, tokens revoked since then work again, and the old folder rules are back.";
    return { about, firstLostAt, until, lostRows, text };
  }
  return null;
}

const isAfter = (row: RowName, other: RowName | null): boolean =>
  other === null || row.at > other.at || (row.at === other.at && row.id > other.id);
