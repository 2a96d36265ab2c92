import * as z from "zod/mini";
import {
  createAcknowledger,
  createGroupId,
  type Finding,
  isOpen,
  isRowChangeFinding,
  isSealFinding,
} from "../../../../sink/documents/finding.ts";
import { formatAmendmentKey } from "../../../../sink/documents/object-keys.ts";
import {
  expandDaySpans,
  isExpired,
  listPendingEntries,
  type Report,
  ReportFieldsSchema,
} from "../../../../sink/documents/report.ts";
import { getSealWindow, type Part } from "../../../../sink/documents/seal.ts";
import type { Day } from "../../../../sink/encoding/days.ts";
import { prefetchSegments } from "../../../../sink/segments/batches.ts";
import { listAmendmentKeys } from "../../../../sink/trust/amendments.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import type { SegmentCheck } from "../../../../sink/verify/segment-check.ts";
import { defineJob, getStoredReport, type JobContext } from "../../core/job.ts";
import { openLiveSource } from "../../core/services.ts";
import { storeMatchingPart } from "../../parts/builder.ts";
import { createSealedOutput } from "../../parts/outputs.ts";
import { readLiveChunks, storeParts } from "../../parts/split.ts";
import { deleteReplacedCopies } from "../copies.ts";
import { type Verification, verifyJob } from "../verify/job.ts";
import { acceptChangeSubset } from "./change-subset.ts";
import { AMEND_SHARES, AmendmentWriter, listCheckedAmendments } from "./writer.ts";

/**
 * Turns acknowledged changes to sealed days into amendments. A segment is then compared with its amendment, so it
 * costs one digest again, and a further change names only the new rows.
 */
export const acceptJob = defineJob({
  dependencies: { verification: verifyJob },
  stateSchema: z.pick(ReportFieldsSchema, { findings: true, findingsId: true, acknowledged: true }),
  budgetShare: AMEND_SHARES.job,

  requestChecks: async (context) => ({
    days: listDaysToAccept(context),
    isUrgent: true,
    maxVerifyShare: AMEND_SHARES.verify,
  }),

  async run(context, _state, { verification = { checks: [], partlyAcknowledged: [] } }) {
    const { errorLog } = context;
    const { checks } = verification;
    const writer = new AmendmentWriter(context);
    const replacements = new Map<string, Finding>();
    await errorLog.attemptStep(() => acceptWholeSegments(context, writer, checks));
    await errorLog.attemptStep(() => replaceMissingSeals(context, writer, checks));
    await errorLog.attemptStep(() => acceptPartialSegments(context, writer, verification, replacements));
    const days = listNewlyAcceptedDays(getStoredReport(context), writer, checks);
    await errorLog.attemptStep(() => deleteReplacedCopies(context.copies, writer.chain, days));

    // An accepted finding is stored in its amendment, so later reports omit it.
    const acceptedIds = new Set(
      writer.created.flatMap(({ findings }) => findings.filter(isRowChangeFinding).map(({ id }) => id)),
    );
    return {
      chain: writer.chain,
      output: { createdCount: writer.created.length, days },
      update(draft) {
        const findings = draft.findings.map((finding) => replacements.get(finding.id) ?? finding);
        const acknowledged = draft.acknowledged.filter(({ id }) => !acceptedIds.has(id));
        return { findings, findingsId: createGroupId(findings), acknowledged };
      },
    };
  },
});

/** Returns the days whose findings are acknowledged, or may be in this run, and have no amendment yet. */
function listDaysToAccept({ settings, chain }: JobContext): Day[] {
  const report = chain.report?.body;
  if (!report) return [];
  const hasWaitingEntry = listPendingEntries(settings.acknowledgements, report).length > 0;
  const failingDays = new Set(report.findings.map(({ day }) => day));
  const needsAmendment = (finding: Finding, day: Day): boolean =>
    isRowChangeFinding(finding) ||
    (isSealFinding(finding) && !chain.objects.has(formatAmendmentKey({ day, part: null, number: 1 })));
  return [
    ...(hasWaitingEntry ? report.findings : []),
    ...report.acknowledged.filter(({ day }) => !failingDays.has(day)),
  ].flatMap((finding) =>
    finding.day && !isExpired(report, finding.day) && needsAmendment(finding, finding.day) ? finding.day : [],
  );
}

/** Returns a function that replaces a finding's acknowledgement with the one in `report`, or with none. */
function createReportAcknowledger(report: Report): (finding: Finding) => Finding {
  const acknowledge = createAcknowledger(report.acknowledged);
  return ({ acknowledged: _, ...finding }) => acknowledge(finding);
}

/** Returns the checks of sealed, unexpired segments that have findings, with the report's acknowledgements applied. */
function listChangedSegments(report: Report, checks: DayCheck[]): SegmentCheck[] {
  const acknowledge = createReportAcknowledger(report);
  return checks
    .flatMap(({ segmentChecks }) => segmentChecks)
    .filter(({ segment, findings }) => segment.isSealed && !isExpired(report, segment.day) && findings.length > 0)
    .map((check) => ({ ...check, findings: check.findings.map(acknowledge) }));
}

/** Amends each segment whose findings are all acknowledged to its live rows. */
async function acceptWholeSegments(context: JobContext, writer: AmendmentWriter, checks: DayCheck[]): Promise<void> {
  const accepted = listChangedSegments(getStoredReport(context), checks).filter(
    ({ findings }) => !findings.some(isOpen),
  );
  const checksBySegment = new Map(accepted.map((check) => [check.segment, check]));
  for await (const [segment, reader] of prefetchSegments(openLiveSource(context), [...checksBySegment.keys()])) {
    if (context.isOverBudget()) return;
    const { day, index, content } = segment;
    const { digest, findings } = checksBySegment.get(segment) as SegmentCheck;
    // Rows that have changed again since the check no longer have its digest, and are not accepted.
    const part = await storeMatchingPart([reader], segment, () => createSealedOutput(context, day), { digest });
    if (part)
      await writer.storeAmendment({
        day,
        part: index,
        kind: "accepted",
        from: content.digest,
        parts: [part],
        findings,
      });
  }
}

/** Signs the live rows of each day whose missing seal is acknowledged. Nothing else would detect a later change. */
async function replaceMissingSeals(context: JobContext, writer: AmendmentWriter, checks: DayCheck[]): Promise<void> {
  const report = getStoredReport(context);
  const { firstDay, head } = report;
  const acknowledge = createReportAcknowledger(report);
  const failingDays = new Set(report.findings.map(({ day }) => day));
  for (const { result, seal, segmentChecks } of checks) {
    const { day } = result;
    const findings = result.findings
      .filter(isSealFinding)
      .map(acknowledge)
      .filter((finding) => !isOpen(finding));
    const isInChain = firstDay !== null && day >= firstDay && day <= (head?.day ?? "");
    if (seal || segmentChecks.length > 0 || findings.length === 0 || !isInChain || failingDays.has(day)) continue;
    if (context.isOverBudget()) return;
    const chunks = readLiveChunks(context, getSealWindow(day, firstDay));
    const parts = (await storeParts(chunks, { createOutput: () => createSealedOutput(context, day) })) as Part[];
    await writer.storeAmendment({ day, part: null, kind: "accepted", from: null, parts, findings });
  }
}

/**
 * Amends each segment that has both acknowledged and open changes. An open finding that loses rows by this gets a new
 * id, and is added to `replacements` under its old one.
 */
async function acceptPartialSegments(
  context: JobContext,
  writer: AmendmentWriter,
  { checks, partlyAcknowledged }: Verification,
  replacements: Map<string, Finding>,
): Promise<void> {
  for (const { segment, findings, digest } of listChangedSegments(getStoredReport(context), checks)) {
    const open = findings.filter(isOpen);
    const carriedOver = partlyAcknowledged.filter(
      ({ finding: { day, part, kind } }) =>
        day === segment.day &&
        part === segment.index &&
        !context.staleEntryDays.has(day) &&
        open.some((finding) => finding.kind === kind),
    );
    const acknowledged = findings.filter((finding) => !isOpen(finding));
    if (open.length === 0 || acknowledged.length + carriedOver.length === 0 || digest === null) continue;
    if (context.isOverBudget()) return;
    for (const remaining of await acceptChangeSubset(context, writer, segment, { acknowledged, carriedOver })) {
      const previous = open.find(({ kind }) => kind === remaining.kind);
      if (previous && previous.id !== remaining.id) replacements.set(previous.id, remaining);
    }
  }
}

/** A run that crashed may have stored an amendment without recording it or deleting its old copy, so those count too. */
function listNewlyAcceptedDays(report: Report, writer: AmendmentWriter, checks: DayCheck[]): Day[] {
  const amendments = [...listCheckedAmendments(checks), ...writer.created];
  const recordedDays = new Set(expandDaySpans(report.amendments.accepted));
  const hasUnrecorded = listAmendmentKeys(writer.chain).length > report.amendments.count;
  const days = new Set(amendments.flatMap(({ kind, day }) => (kind === "accepted" ? day : [])));
  return [...days].filter((day) => !isExpired(report, day) && (hasUnrecorded || !recordedDays.has(day))).sort();
}
