import { type AmendmentSummary, countErasedRows } from "../documents/amendment.ts";
import type { Signed } from "../documents/document.ts";
import { createAcknowledger, dedupeFindings, type Finding, isOpen, isRowChangeFinding } from "../documents/finding.ts";
import { isExpired, listAllFindings } from "../documents/report.ts";
import type { Seal } from "../documents/seal.ts";
import { type Day, formatDay, listDays, maxTime, minTime } from "../encoding/days.ts";
import type { Window } from "../encoding/line.ts";
import { batchDays, type DayPlan, planDays, planSealedDay } from "../segments/day-plan.ts";
import { NO_ROWS, type RowSource } from "../segments/row-source.ts";
import type { Segment } from "../segments/segment.ts";
import { type Chain, getExpectedFirstDay, listSealDays } from "../trust/chain.ts";
import { readReports, sortReportKeys } from "../trust/reports.ts";
import { SegmentChecker, type SegmentCheckOptions, type Usage } from "./check-segments.ts";
import { type DayVerdict, evaluateDay, type RowState } from "./day-verdict.ts";
import { findFalseErasures } from "./false-erasures.ts";
import { createPassedCheck, type SegmentCheck } from "./segment-check.ts";

// The verification driver. The witness, the API and the command all check days through `verifyDays`.

export interface VerifyOptions extends SegmentCheckOptions {
  /** The part of the first day to start from. */
  firstPart?: number;
  /** Called between steps. At least one step always runs. */
  shouldStop?: (usage: Usage) => boolean;
  /** Seal hashes that are known from outside the sink, such as a mirror's. */
  recordedSeals?: ReadonlyMap<Day, string>;
  /** Checks a seal's timestamp. With this or `recordedSeals`, erasures are checked against the seal too. */
  checkTimestamp?: ((seal: Signed<Seal>) => Promise<Finding | null>) | undefined;
  onSegment?: (check: SegmentCheck) => void;
}

export interface DayCheck {
  /** Covers the seal, and the parts from `firstPart` up to `nextPart`. */
  result: DayVerdict;
  /** The findings of `result`, without those that amendments record. */
  observed: Finding[];
  seal: Signed<Seal> | null;
  segmentChecks: SegmentCheck[];
  /** All of the day's amendments, including those of parts that were not compared. */
  amendments: AmendmentSummary[];
  firstPart: number;
  /** Null if the day is finished. Otherwise the verification stopped before this part. */
  nextPart: number | null;
  /** The day is sealed, and the source lacks its rows. A finding would hide that in `result.verdict`. */
  lacksRows: boolean;
}

export const ALL_TIME: Window = { since: null, until: null };

/** Returns the days in `window` from the first seal to today, and any other that has a seal or is in `recordedDays`. */
export function listDaysToVerify(chain: Chain, window = ALL_TIME, recordedDays: Iterable<Day> = []): Day[] {
  const from = window.since?.slice(0, 10) ?? "0000-01-01";
  const to = window.until === null ? "9999-12-31" : formatDay(Date.parse(window.until) - 1);
  const firstDay = getExpectedFirstDay(chain);
  const expected = firstDay === null ? [] : listDays(maxTime(from, firstDay), minTime(to, formatDay(chain.nowMs)));
  const others = [...listSealDays(chain), ...recordedDays].filter((day) => day >= from && day <= to);
  return [...new Set([...expected, ...others])].sort();
}

/** Checks `days` in the given order. If a store cannot be read it throws, and never returns a verdict for that. */
export async function* verifyDays(
  chain: Chain,
  source: RowSource,
  days: Day[],
  options: VerifyOptions = {},
): AsyncGenerator<DayCheck> {
  const { firstPart = 0, shouldStop, recordedSeals, onSegment } = options;
  const checker = new SegmentChecker(chain, source, options);
  const concludeDay = createDayConcluder(chain, source, options);
  for (const [batchIndex, batch] of batchDays(days).entries()) {
    if (batchIndex > 0 && shouldStop?.(checker.usage)) return;
    const plans = await planDays(chain, batch, recordedSeals);
    const tasks = await Promise.all(
      plans.map((plan, index) => createDayTask(chain, source, plan, batchIndex + index === 0 ? firstPart : 0)),
    );
    const pendingChecks = checker.checkSegments(
      tasks.flatMap(({ segments }) => segments),
      shouldStop,
    );
    try {
      for (const task of tasks) {
        const checks: SegmentCheck[] = [];
        try {
          while (checks.length < task.segments.length) {
            const next = await pendingChecks.next();
            if (next.done) return;
            checks.push(next.value);
            onSegment?.(next.value);
          }
        } finally {
          // This also runs after a stop or an error, so that finished segments are not lost.
          if (checks.length > 0 || task.segments.length === 0) yield await concludeDay(task, checks);
        }
      }
      // An error that followed the last check is thrown here.
      await pendingChecks.next();
    } finally {
      await pendingChecks.return(undefined);
    }
  }
}

/** Returns a passed check, with no second read, for a day that has just been sealed from the live rows. */
export function createNewSealCheck(chain: Chain, seal: Signed<Seal>): Promise<DayCheck> {
  const plan = planSealedDay(chain, { day: seal.body.day, seal, finding: null }, []);
  const { segments } = plan;
  const checks = segments.map((segment) => createPassedCheck(segment, 0));
  return createDayConcluder(chain, NO_ROWS, {})({ plan, firstPart: 0, segments, rowState: "compared" }, checks);
}

/** The segments of one day that a verification reads. */
interface DayTask {
  plan: DayPlan;
  firstPart: number;
  segments: Segment[];
  /** The state of the day's rows, unless a segment's check finds that they have expired. */
  rowState: RowState;
}

async function createDayTask(chain: Chain, source: RowSource, plan: DayPlan, requestedPart: number): Promise<DayTask> {
  const hasExpired = isExpired(chain.report?.body, plan.day);
  const availability = plan.segments.length > 0 ? await source.getAvailability(plan.day) : "never-copied";
  if (availability !== "available") {
    const rowState = hasExpired && availability === "never-copied" ? "expired" : "unchecked";
    return { plan, firstPart: 0, segments: [], rowState };
  }
  const firstPart = requestedPart < plan.segments.length ? requestedPart : 0;
  const isPurged = hasExpired && source.kind === "live";
  const segments = plan.segments
    .slice(firstPart)
    .map((segment) => (isPurged ? { ...segment, size: { rows: 0, bytes: 0 } } : segment));
  return { plan, firstPart, segments, rowState: "compared" };
}

/** Returns the function that combines a day's segment checks into its `DayCheck`. */
function createDayConcluder(
  chain: Chain,
  source: RowSource,
  { recordedSeals, checkTimestamp }: VerifyOptions,
): (task: DayTask, checks: SegmentCheck[]) => Promise<DayCheck> {
  const report = chain.report?.body;
  const acknowledge = createAcknowledger(report?.acknowledged ?? []);
  let pastAcknowledger: Promise<typeof acknowledge> | undefined;
  const isSealAttested = Boolean(checkTimestamp || recordedSeals?.size);

  /** A report drops an acknowledgement once its day expires or changes again, but a file keeps its old rows. */
  async function acknowledgeRowFindings(found: Finding[]): Promise<Finding[]> {
    const findings = found.map(acknowledge);
    if (source.kind === "live" || !findings.some(isOpen)) return findings;
    pastAcknowledger ??= readPastAcknowledgements(chain).then(createAcknowledger);
    const acknowledgePast = await pastAcknowledger;
    return findings.map((finding) => (isOpen(finding) ? acknowledgePast(finding) : finding));
  }

  return async ({ plan, firstPart, segments, rowState }, checks) => {
    const { day, seal } = plan;
    const state = checks.some((check) => check.isExpired) ? "expired" : rowState;
    const nextPart = checks.length < segments.length ? firstPart + checks.length : null;
    // If no row was compared, the last report's findings on the rows stand.
    const reported = segments.length > 0 ? [] : listAllFindings(report).filter((finding) => finding.day === day);
    const observed = dedupeFindings([
      ...(plan.finding ? [plan.finding] : []),
      ...(await acknowledgeRowFindings(checks.flatMap(({ findings }) => findings))),
      ...[...reported.filter(isRowChangeFinding), ...(firstPart === 0 ? plan.findings : [])].map(acknowledge),
    ]);
    if (isSealAttested && nextPart === null) {
      const unstamped = seal && (await checkTimestamp?.(seal));
      observed.push(...(await findFalseErasures(chain, source, checks)), ...(unstamped ? [unstamped] : []));
    }
    const amendments = plan.segments.flatMap((segment) => segment.amendments);
    const applied =
      segments.length > 0 ? checks.flatMap(({ segment, version }) => segment.amendments.slice(0, version)) : amendments;
    const rows = checks.reduce((sum, check) => sum + check.rows, 0);
    return {
      result: evaluateDay(plan, { state, rows, observed, amendments: state === "expired" ? [] : applied }),
      observed,
      seal,
      segmentChecks: checks,
      amendments,
      firstPart,
      nextPart,
      lacksRows: seal !== null && state === "unchecked",
    };
  };
}

async function readPastAcknowledgements({ sink, keyring, objects }: Chain): Promise<Finding[]> {
  const findings: Finding[] = [];
  for await (const { report } of readReports(sink, keyring, sortReportKeys(objects.keys())))
    findings.push(...(report?.body.acknowledged.filter(isRowChangeFinding) ?? []));
  return findings;
}

/** Returns the amendments that are newer than the rows that were checked, as they can be for a file. */
export const listNewerAmendments = ({ segmentChecks }: DayCheck): AmendmentSummary[] =>
  segmentChecks.flatMap(({ segment, version }) => segment.amendments.slice(version));

/** Returns how many erased rows the checked file still contains. */
export const countRetainedErasedRows = (check: DayCheck): number => countErasedRows(listNewerAmendments(check));
