import * as z from "zod/mini";
import { type Report, ReportFieldsSchema } from "../../../../sink/documents/report.ts";
import { addDays, type Day, formatDay, isDay, listDays, maxTime } from "../../../../sink/encoding/days.ts";
import { batchDays } from "../../../../sink/segments/day-plan.ts";
import { readMatches } from "../../../audit/query/matches.ts";
import { splitScanRanges } from "../../../audit/query/scan-ranges.ts";
import type { ErasureRequest } from "../../../contract/erasure.ts";
import { defineJob, getStoredReport, type JobContext } from "../../core/job.ts";
import type { LogAccess } from "../../core/services.ts";
import { deleteCopiesBefore, deleteReplacedCopies } from "../copies.ts";
import { findFirstStoredDay } from "../retention/job.ts";
import { verifyJob } from "../verify/job.ts";
import { filterCleanChecks } from "../verify/select-days.ts";
import { eraseDays } from "./erase-days.ts";
import { AMEND_SHARES, AmendmentWriter } from "./writer.ts";

/** The resume day of a request that was removed from WITNESS_ERASURES before it was done. */
const WITHDRAWN = "9999-12-31";

/** An erasure request that is not done, with its remaining days. */
interface PendingErasure {
  request: ErasureRequest;
  days: Day[];
}

/** Erases rows on the days that this run found clean. A day with an open finding, or no seal, keeps its request open. */
export const eraseJob = defineJob({
  dependencies: { verification: verifyJob },
  stateSchema: z.pick(ReportFieldsSchema, { erasures: true }),
  budgetShare: AMEND_SHARES.job,

  async requestChecks(context) {
    const { report, tip } = context.chain;
    const failingDays = new Set(report?.body.findings.map(({ day }) => day));
    // A request that is blocked on its first day waits for the daily run, or every hourly run would check all its days.
    const unblocked = (await listPendingErasures(context)).filter(
      ({ request, days }) => !(report?.body.erasures[request.id] && failingDays.has(days[0] ?? null)),
    );
    const days = unblocked.flatMap((pending) => pending.days).filter((day) => day <= (tip?.day ?? ""));
    return { days, isUrgent: true, maxVerifyShare: AMEND_SHARES.verify };
  },

  async run(context, { erasures }, { verification }) {
    const completeChecks = (verification?.checks ?? []).filter(
      ({ segmentChecks, nextPart }) => nextPart === null && segmentChecks[0]?.segment.isSealed,
    );
    const cleanDays = new Set(
      filterCleanChecks(completeChecks, getStoredReport(context)).map(({ result }) => result.day),
    );
    const writer = new AmendmentWriter(context);
    const resumeDays = new Map<string, Day | null>();
    // Erased rows are excused only while their request is in progress, so one that will never finish is marked.
    for (const id of Object.keys(erasures))
      if (!context.settings.erasures.some((request) => request.id === id)) resumeDays.set(id, WITHDRAWN);
    for (const pending of (await context.errorLog.attemptStep(() => listPendingErasures(context))) ?? [])
      resumeDays.set(pending.request.id, await advanceErasure(context, writer, pending, cleanDays));
    return {
      chain: writer.chain,
      output: { createdCount: writer.created.length },
      // A request that is done stays done.
      update: (draft) => ({
        erasures: {
          ...draft.erasures,
          ...Object.fromEntries([...resumeDays].filter(([id]) => draft.erasures[id] !== null)),
        },
      }),
    };
  },
});

async function listPendingErasures(context: JobContext): Promise<PendingErasure[]> {
  const report = context.chain.report?.body;
  const requests = context.settings.erasures.filter(({ id }) => report?.erasures[id] !== null);
  if (!report?.firstDay || requests.length === 0) return [];
  const { firstDay, erasures } = report;
  const firstStoredDay = await findFirstStoredDay(context, firstDay, report.expiredBefore);
  return requests.map((request) => {
    // A withdrawn request that is given again starts from the beginning.
    const resumeDay = erasures[request.id] === WITHDRAWN ? undefined : erasures[request.id];
    const from = maxTime(resumeDay ?? firstStoredDay, request.since?.slice(0, 10) ?? "");
    // The first seal also covers every row before its day.
    return { request, days: listDays(from, maxTime(firstDay, formatDay(Date.parse(request.until) - 1))) };
  });
}

/** Erases on those of the request's days that are clean. Returns the day from which it resumes, or null if it is done. */
async function advanceErasure(
  context: JobContext,
  writer: AmendmentWriter,
  { request, days }: PendingErasure,
  cleanDays: Set<Day>,
): Promise<Day | null> {
  const { copies } = context;
  const report = getStoredReport(context);
  const erasedDays = new Set<Day>();
  const findRemainingDay = (): Day | undefined => days.find((day) => !erasedDays.has(day));
  const result = await context.errorLog.attemptStep(async () => {
    // A purge that failed may have left these.
    if (report.expiredBefore !== null) await deleteCopiesBefore(copies, report.expiredBefore);
    for (const batch of batchDays(days.filter((day) => cleanDays.has(day)))) {
      if (context.isOverBudget()) break;
      const finished = await eraseDays(context, writer, request, batch);
      await deleteReplacedCopies(copies, writer.chain, finished);
      for (const day of finished) erasedDays.add(day);
    }
    // A row that was moved back has a second copy on the day that it was moved to, until that day is sealed.
    const duplicateDay = report.acknowledged.find(({ kind, unsealed }) => kind === "deleted" && unsealed)?.day;
    return { resumeDay: findRemainingDay() ?? duplicateDay ?? (await findDayWithMatch(context, request, report)) };
  });
  return result ? result.resumeDay : (findRemainingDay() ?? days.at(-1) ?? request.until.slice(0, 10));
}

/** Returns the day from which to resume if any row in the request's window still matches, as after a restore, or else null. */
async function findDayWithMatch(
  { db, scope }: LogAccess,
  request: ErasureRequest,
  report: Report,
): Promise<Day | null> {
  const { filters, since, until } = request;
  for await (const candidates of splitScanRanges(db, scope, { range: { since, until }, filters, maxRows: 1 })) {
    for await (const [match] of readMatches(db, candidates, { firstLimit: 1 })) {
      if (!match) continue;
      const [firstDay, day] = [report.firstDay as Day, String(match.row[1]).slice(0, 10)];
      // A malformed `at` can sort into the day before the one that it names.
      return isDay(day) ? maxTime(firstDay, addDays(day, -1)) : firstDay;
    }
  }
  return null;
}
