import * as z from "zod/mini";
import { CountSchema, DaySchema } from "../../../../sink/documents/document.ts";
import {
  createAcknowledger,
  type Finding,
  isRowChangeFinding,
  isSealFinding,
} from "../../../../sink/documents/finding.ts";
import {
  getCheckTimes,
  listAllFindings,
  MAX_ROWS_PER_FINDING,
  type Report,
  ReportFieldsSchema,
  toCheckedSpans,
} from "../../../../sink/documents/report.ts";
import { type Day, maxTime } from "../../../../sink/encoding/days.ts";
import { isMoveHalf, markMoves } from "../../../../sink/findings/moves.ts";
import type { ChangeSet } from "../../../../sink/findings/row-change.ts";
import { createNewSealCheck, type DayCheck, verifyDays } from "../../../../sink/verify/check-days.ts";
import type { SegmentCheckOptions } from "../../../../sink/verify/check-segments.ts";
import { verifyCounterpartDays } from "../../../../sink/verify/counterparts.ts";
import { updateFindings } from "../../../../sink/verify/day-verdict.ts";
import { createBudgetError } from "../../core/errors.ts";
import { defineJob, type JobContext, type Observation, type ReportDraft } from "../../core/job.ts";
import { openLiveSource } from "../../core/services.ts";
import { sealJob } from "../seal/job.ts";
import { carryOverAcknowledgements, createCarryOverFilter, listChangeSets } from "./carry-over.ts";
import { acknowledgeRevertedMoves } from "./reverted-moves.ts";
import { createSealAlerts } from "./seal-alerts.ts";
import { selectDays } from "./select-days.ts";

const BUDGET_SHARE = 0.92;
/** With a smaller query budget, concurrent reads could exhaust it before any one of them finished. */
const CONCURRENCY_MIN_QUERIES = 200;
/** How many rows a run names beyond a report's limit, to pair the halves of large moves. */
const MAX_EXTRA_ROWS = 50_000;

const PositionSchema = z.object({ day: DaySchema, part: CountSchema });
type Position = z.infer<typeof PositionSchema>;

export interface Verification {
  /** Every day that the run checked, completely or in part. */
  checks: DayCheck[];
  /** The acknowledged changes of newly sealed findings that also have open ones. */
  partlyAcknowledged: ChangeSet[];
}

/** Compares the live rows with their seals and checkpoints, on as many days as the budget allows. */
export const verifyJob = defineJob({
  dependencies: { sealing: sealJob },
  stateSchema: z.object({
    /** Where the next cron run resumes a day that was too large for one run. */
    resume: z._default(z.nullable(PositionSchema), null),
    checked: ReportFieldsSchema.shape.checked,
  }),
  listRoutineFields: ({ dailyRun }) => (dailyRun ? [] : ["checked"]),

  async run(context, state, { sealing }) {
    const { chain, plan, errorLog } = context;
    const found = await Promise.all((sealing?.liveSeals ?? []).map((seal) => createNewSealCheck(chain, seal)));
    const resume = await appendChecks(context, plan.isCron ? state.resume : null, found);

    const carried = await errorLog.attemptStep(() => carryOverAcknowledgements(context, found));
    // Without the carry-over, a change that is already acknowledged would be reported as open.
    const usable = found.filter((check) => carried || listChangeSets(check).length === 0);
    const acknowledged = [...acknowledgeRevertedMoves(context, usable), ...(carried?.acknowledged ?? [])];
    const checks = markAndTruncate(usable, acknowledged, chain.report?.body);
    const output: Verification = { checks, partlyAcknowledged: carried?.partlyAcknowledged ?? [] };
    return {
      output,
      observation: {
        findings: checks.flatMap(({ observed }) => observed),
        covers: createCoverage(checks),
        acknowledged,
      },
      update(draft, latest) {
        const checked = recordCheckTimes(draft, checks);
        if (!plan.isCron) return { checked };
        return { checked, resume, alerts: createSealAlerts({ ...draft, checked }, latest, checks) };
      },
    };
  },
});

/** Verifies the run's days, and appends each check to `checks` as it finishes. Returns where the next run resumes. */
async function appendChecks(context: JobContext, saved: Position | null, checks: DayCheck[]): Promise<Position | null> {
  const { chain, plan, errorLog, budget } = context;
  const { request } = plan;
  const listCheckedDays = (): Day[] => checks.map(({ result }) => result.day);
  let position = saved;
  const wasExhausted = await errorLog.attemptUntilExhausted(async () => {
    const demands = (await context.listCheckDemands()).filter(({ days }) => days.length > 0);
    const share = Math.min(BUDGET_SHARE, ...demands.map(({ maxVerifyShare }) => maxVerifyShare));
    const selected = request.kind === "check" ? request.days : selectDays(context, saved?.day, demands);
    const newlySealed = new Set(listCheckedDays());
    const days = selected.filter((day) => !newlySealed.has(day));
    const firstPart = request.kind === "check" ? request.firstPart : saved && saved.day === days[0] ? saved.part : 0;
    const options = { ...createCheckOptions(chain.report?.body), shouldStop: () => budget.isExhausted(share) };
    const source = openLiveSource(context);
    const limited = context.settings.queryBudget < CONCURRENCY_MIN_QUERIES ? { ...source, concurrency: 1 } : source;

    const getDayPosition = (index: number): Position | null => (days[index] ? { day: days[index], part: 0 } : null);
    position ??= getDayPosition(0);
    for await (const check of verifyDays(chain, limited, days, { ...options, firstPart })) {
      const checkedCount = checks.push(check) - newlySealed.size;
      position =
        check.nextPart === null ? getDayPosition(checkedCount) : { day: check.result.day, part: check.nextPart };
    }
    if (position !== null || options.shouldStop()) return;
    const scope = { findings: checks.flatMap(({ observed }) => observed), checkedDays: listCheckedDays() };
    for await (const check of verifyCounterpartDays(chain, limited, scope, options)) checks.push(check);
  });

  const isSealingDone = (chain.tip?.day ?? "") >= (plan.sealThrough ?? "");
  if (wasExhausted && saved && position === saved && isSealingDone)
    errorLog.addError(createBudgetError("check one part of a sealed day, so checking is stuck"));
  // A day that was not begun needs no position, unless the budget ran out in its first part.
  return position?.part || wasExhausted ? position : null;
}

const createCheckOptions = (report: Report | undefined): SegmentCheckOptions => ({
  maxRowsPerFinding: MAX_ROWS_PER_FINDING,
  maxExtraRows: MAX_EXTRA_ROWS,
  retainChanges: createCarryOverFilter(report),
});

/** Marks moves while findings still name all their rows, and then truncates them to what a report stores. */
function markAndTruncate(checks: DayCheck[], acknowledged: Finding[], report: Report | undefined): DayCheck[] {
  const checkedDays = new Set<Day | null>(checks.map(({ result }) => result.day));
  const marked = markMoves([
    ...listAllFindings(report).filter(({ day }) => !checkedDays.has(day)),
    ...checks.flatMap(({ observed }) => observed).map(createAcknowledger(acknowledged)),
  ]);
  const markedById = new Map(marked.filter(isMoveHalf).map((finding) => [finding.id, finding]));
  const applyMarks = (finding: Finding): Finding => {
    const { acknowledged: _, ...marks } = markedById.get(finding.id) ?? finding;
    return { ...finding, ...marks, rows: marks.rows.slice(0, MAX_ROWS_PER_FINDING) };
  };
  return checks.map((check) => ({
    ...check,
    result: updateFindings(check.result, applyMarks),
    observed: check.observed.map(applyMarks),
    segmentChecks: check.segmentChecks.map((each) => ({ ...each, findings: each.findings.map(applyMarks) })),
  }));
}

function createCoverage(checks: DayCheck[]): Observation["covers"] {
  const checksByDay = new Map<Day | null, DayCheck>(checks.map((check) => [check.result.day, check]));
  return (finding) => {
    const check = checksByDay.get(finding.day);
    if (!check) return false;
    if (isSealFinding(finding)) return true;
    if (!isRowChangeFinding(finding)) return check.firstPart === 0;
    // A seal's parts differ from the checkpoints', so all of them must have been compared.
    if (finding.unsealed && check.seal) return check.nextPart === null;
    return check.segmentChecks.some(({ segment }) => segment.index === finding.part);
  };
}

function recordCheckTimes({ checked, firstDay, head, ranAt }: ReportDraft, checks: DayCheck[]): Report["checked"] {
  const times = getCheckTimes({ checked });
  for (const { result, nextPart } of checks) {
    const isSealed = firstDay && head && result.day >= firstDay && result.day <= head.day;
    if (isSealed && nextPart === null) times.set(result.day, maxTime(ranAt, times.get(result.day) ?? ""));
  }
  return toCheckedSpans(times);
}
