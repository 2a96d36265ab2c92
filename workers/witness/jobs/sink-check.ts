import * as z from "zod/mini";
import { type Finding, isSealFinding } from "../../../sink/documents/finding.ts";
import { isExpired, ReportFieldsSchema } from "../../../sink/documents/report.ts";
import { EMPTY_DAY } from "../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import { prefetchSegments } from "../../../sink/segments/batches.ts";
import { createCopyReader } from "../../../sink/segments/readers.ts";
import type { Segment } from "../../../sink/segments/segment.ts";
import { listChainDays, listSealDays } from "../../../sink/trust/chain.ts";
import { checkSink, SINK_FINDING_KINDS } from "../../../sink/verify/check-sink.ts";
import { defineJob, type JobContext } from "../core/job.ts";
import { openLiveSource } from "../core/services.ts";
import { storeMatchingPart } from "../parts/builder.ts";
import { createFingerprintOutput } from "../parts/outputs.ts";

/** Checks the sink's own objects, and recreates missing fingerprints. */
export const sinkCheckJob = defineJob({
  stateSchema: z.pick(ReportFieldsSchema, { inventory: true }),
  listRoutineFields: () => ["inventory"],
  budgetShare: 0.5,
  isDue: ({ request }) => request.kind !== "check" || request.days.includes(EMPTY_DAY),

  async run(context) {
    const { chain } = context;
    const recreated = new Set<Segment>();
    const check = await checkSink(chain, {
      days: [...new Set([...listChainDays(chain), ...listSealDays(chain)])].sort(),
      includesSeals: true,
      trustsListing: true,
      async recreateObjects(segments) {
        await context.errorLog.attemptStep(() => recreateFingerprints(context, segments, recreated));
        return segments.filter((segment) => !recreated.has(segment));
      },
    });
    const checkedDays = new Set(check.days);
    const covers = (finding: Finding): boolean =>
      finding.day === null
        ? SINK_FINDING_KINDS.includes(finding.kind)
        : isSealFinding(finding) && checkedDays.has(finding.day);
    const [first] = recreated;
    const text = `The fingerprints of ${formatQuantity(recreated.size, "part")}, from ${first?.day} on, were missing from the sink and have been recreated.`;
    return {
      observation: { findings: check.findings, covers },
      update: () => ({ inventory: check.inventory, alerts: first ? [{ code: "remade", text }] : [] }),
    };
  },
});

/** Recreates fingerprints from live rows or a copy that still match, and adds those segments to `recreated`. */
async function recreateFingerprints(context: JobContext, segments: Segment[], recreated: Set<Segment>): Promise<void> {
  const unexpired = segments.filter(({ day }) => !isExpired(context.chain.report?.body, day));
  for await (const [segment, liveReader] of prefetchSegments(openLiveSource(context), unexpired)) {
    const readers = [liveReader, createCopyReader(context.copies)];
    if (await storeMatchingPart(readers, segment, () => createFingerprintOutput(context, segment.day)))
      recreated.add(segment);
    if (context.isOverBudget()) return;
  }
}
