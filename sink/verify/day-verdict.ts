import * as z from "zod/mini";
import { type AmendmentSummary, countErasedRows } from "../documents/amendment.ts";
import { CountSchema, DaySchema, TimeSchema } from "../documents/document.ts";
import { dedupeFindings, type Finding, FindingSchema, isOpen } from "../documents/finding.ts";
import { VERDICTS } from "../documents/runbook.ts";
import { isBackfilled, isLate } from "../documents/seal.ts";
import type { DayPlan } from "../segments/day-plan.ts";

export type Verdict = keyof typeof VERDICTS;

export const DayVerdictSchema = z.object({
  day: DaySchema,
  verdict: z.enum(Object.keys(VERDICTS) as Verdict[]),
  findings: z.array(FindingSchema),
  /** The day has an open finding. */
  failing: z.boolean(),
  /** The rows that were compared with the seal, or with the checkpoints. */
  rows: CountSchema,
  /** The rows that the witness erased on request. */
  erased: CountSchema,
  /** For an unsealed day, the time up to which checkpoints cover it. */
  witnessedUntil: z.nullable(TimeSchema),
  backfilled: z.boolean(),
  late: z.boolean(),
});
export type DayVerdict = z.infer<typeof DayVerdictSchema>;

/** "expired": the rows that retention has left were compared. "unchecked": the source lacks the rows. */
export type RowState = "compared" | "expired" | "unchecked";

interface DayEvidence {
  state: RowState;
  rows: number;
  observed: Finding[];
  /** The amendments that the rows were found to follow. */
  amendments: AmendmentSummary[];
}

export function evaluateDay({ day, seal, finding, witnessedUntil }: DayPlan, evidence: DayEvidence): DayVerdict {
  const accepted = evidence.amendments.flatMap((amendment) => amendment.findings);
  // A change that was undone and repeated has the id of the accepted one. The observed one comes later, and wins.
  const findings = dedupeFindings([...(finding ? [finding] : []), ...accepted, ...evidence.observed]);
  return {
    day,
    verdict: selectVerdict(findings, seal ? evidence.state : null),
    findings,
    failing: findings.some(isOpen),
    rows: evidence.rows,
    erased: countErasedRows(evidence.amendments),
    witnessedUntil,
    backfilled: seal !== null && isBackfilled(seal.body),
    late: seal !== null && isLate(seal.body),
  };
}

/** `state` is null for a day with no seal. */
function selectVerdict(findings: Finding[], state: RowState | null): Verdict {
  const kind = findings[0]?.kind;
  if (kind === "missing" || kind === "broken") return kind;
  // A missing timestamp fails the day, but is no evidence that its rows changed.
  const isTampering = (finding: Finding): boolean =>
    finding.kind !== "unstamped" && (state !== "expired" || isOpen(finding));
  if (findings.some(isTampering)) return "tampered";
  if (state === null) return "pending";
  return state === "compared" ? "intact" : state;
}

/** For a view that reads no rows: a day with a valid seal is intact if the witness has compared its rows. */
export const applyLastReport = (day: DayVerdict, wasCompared: boolean): DayVerdict =>
  day.verdict === "unchecked" && wasCompared ? { ...day, verdict: "intact" } : day;

/** Returns `day` with each finding replaced by `update`'s result, which may acknowledge it. */
export function updateFindings(day: DayVerdict, update: (finding: Finding) => Finding): DayVerdict {
  const findings = day.findings.map(update);
  return { ...day, findings, failing: findings.some(isOpen) };
}

/** What the check of a day's first parts found. It is small enough for a cursor. */
export const PartialDaySchema = z.object({
  rows: CountSchema,
  erased: CountSchema,
  isTampered: z.boolean(),
  failing: z.boolean(),
});
export type PartialDay = z.infer<typeof PartialDaySchema>;

export const summarizePartialDay = ({ rows, erased, failing, verdict }: DayVerdict): PartialDay => ({
  rows,
  erased,
  failing,
  isTampered: verdict === "tampered",
});

/** Combines the verdict on a day's later parts with what an earlier check found in its first parts. */
export function mergePartialDay(day: DayVerdict, earlier: PartialDay): DayVerdict {
  const hasValidSeal = day.verdict !== "missing" && day.verdict !== "broken";
  return {
    ...day,
    verdict: earlier.isTampered && hasValidSeal ? "tampered" : day.verdict,
    rows: day.rows + earlier.rows,
    erased: day.erased + earlier.erased,
    failing: day.failing || earlier.failing,
  };
}

/** How many days of one verification are in each state. */
export const DayCountsSchema = z.object({
  sealed: CountSchema,
  /** Their rows were compared with a seal or with checkpoints. */
  compared: CountSchema,
  failing: CountSchema,
  /** They are sealed, and the source lacks their rows. */
  lacking: CountSchema,
  expired: CountSchema,
  late: CountSchema,
  /** The end of the last checkpoint that rows were compared with. */
  witnessedUntil: z.nullable(TimeSchema),
});
export type DayCounts = z.infer<typeof DayCountsSchema>;

export const EMPTY_DAY_COUNTS: DayCounts = {
  sealed: 0,
  compared: 0,
  failing: 0,
  lacking: 0,
  expired: 0,
  late: 0,
  witnessedUntil: null,
};

export function countDay(
  counts: DayCounts,
  day: DayVerdict,
  check: { seal: unknown; segmentChecks: unknown[]; lacksRows: boolean },
): DayCounts {
  const isCompared = day.rows > 0 || (check.segmentChecks.length > 0 && day.verdict !== "expired");
  return {
    sealed: counts.sealed + Number(check.seal !== null),
    compared: counts.compared + Number(isCompared),
    failing: counts.failing + Number(day.failing),
    lacking: counts.lacking + Number(check.lacksRows),
    expired: counts.expired + Number(day.verdict === "expired"),
    late: counts.late + Number(day.late),
    witnessedUntil: (isCompared && day.witnessedUntil) || counts.witnessedUntil,
  };
}
