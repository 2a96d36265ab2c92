import { minTime } from "../../../../sink/encoding/days.ts";
import { AUDIT_DIGEST_MAX_ROWS } from "../../../../sink/encoding/line.ts";
import type { Segment } from "../../../../sink/segments/segment.ts";
import { withRetries } from "../../../../sink/storage/retry.ts";
import { removePart } from "../../../audit/write/removal.ts";
import { defineJob, getStoredReport } from "../../core/job.ts";
import { createCommitService } from "../../core/services.ts";
import { deleteCopiesBefore } from "../copies.ts";
import { verifyJob } from "../verify/job.ts";
import { filterCleanChecks } from "../verify/select-days.ts";
import { readFirstKeptDay } from "./job.ts";

const MAX_PARTS_PER_BATCH = 40;

/**
 * Deletes the parts of expired days that this run found clean, each atomically, and their copies. The report that
 * excuses them is already in the sink, so a crash here raises no alarm, and the next run resumes.
 */
export const purgeJob = defineJob({
  dependencies: { verification: verifyJob },

  async run(context, _state, { verification }) {
    const report = getStoredReport(context);
    const keptDay = report.expiredBefore && (await readFirstKeptDay(context, report.retention));
    if (!keptDay) return {};
    const purgeBefore = minTime(keptDay, report.expiredBefore ?? "");
    const segments = filterCleanChecks(verification?.checks ?? [], report)
      .filter(({ result }) => result.day < purgeBefore)
      .sort((a, b) => (a.result.day < b.result.day ? -1 : 1))
      .flatMap(({ segmentChecks }) => segmentChecks.flatMap(({ segment, rows }) => (rows > 0 ? segment : [])));

    await deleteCopiesBefore(context.copies, purgeBefore);
    for (const batch of batchByRowCount(segments)) {
      const changes = batch.map(({ day, index, range, content }) => {
        const detail = { day, part: index, rowsSealed: content.rows, run: report.run };
        return removePart(context.scope, range, { action: "audit.trim", target: day, detail });
      });
      await withRetries(() => createCommitService(context).commit(...changes));
      if (context.isOverBudget()) break;
    }
    return {};
  },
});

/** Groups segments so that one transaction deletes about one full part's rows at most. */
function batchByRowCount(segments: Segment[]): Segment[][] {
  const batches: Segment[][] = [];
  let rowCount = 0;
  for (const segment of segments) {
    const batch = batches.at(-1);
    const fits =
      batch && batch.length < MAX_PARTS_PER_BATCH && rowCount + segment.content.rows <= AUDIT_DIGEST_MAX_ROWS;
    if (fits) batch.push(segment);
    else batches.push([segment]);
    rowCount = (fits ? rowCount : 0) + segment.content.rows;
  }
  return batches;
}
