import * as z from "zod/mini";
import { type Finding, isOpen } from "../documents/finding.ts";
import { getCheckTimes, getDailyRun, type Head } from "../documents/report.ts";
import { NEXT_STEPS, type ReasonCode } from "../documents/runbook.ts";
import { type Day, getLastDueDay, HOUR_MS } from "../encoding/days.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { type Chain, getExpectedFirstDay, listChainDays } from "../trust/chain.ts";
import type { DayCounts } from "./day-verdict.ts";

// The only code that decides whether a log is ok. The witness, the API, the command and the console
// collect evidence and show this verdict, and add no rule of their own.

const ReasonSchema = z.object({ code: z.enum(Object.keys(NEXT_STEPS) as ReasonCode[]), text: z.string() });
export type Reason = z.infer<typeof ReasonSchema>;

export const LogVerdictSchema = z.object({
  outcome: z.enum(["ok", "failed", "could-not-check"]),
  /** Why it is not ok, the most severe first. */
  reasons: z.array(ReasonSchema),
  /** What the outcome does not cover, even if it is ok. */
  unchecked: z.array(z.string()),
});
export type LogVerdict = z.infer<typeof LogVerdictSchema>;

/** What was asked, with the evidence that is specific to it. */
export type Question =
  /** Are a period's rows as they were witnessed? */
  | { of: "rows"; dayCounts: DayCounts }
  /** Are a period's seals signed and linked? */
  | { of: "seals"; dayCounts: DayCounts }
  /** Is the witness running, and is the sink complete? The rows are as its last report says. */
  | { of: "witness"; isStarted: boolean; problems: string[]; witnessedUntil: string | null };

export interface Evidence {
  chain: Chain;
  question: Question;
  /** The findings that are on none of the counted days. */
  findings: Finding[];
  /** How many open findings those days have, where they were counted. */
  openOnDays?: number;
  /** What only the caller can know, such as a store that stopped responding. */
  callerReasons?: Reason[];
}

/** These reasons give `could-not-check`. Any other gives `failed`. */
const INCONCLUSIVE: ReasonCode[] = [
  "stopped",
  "rows-absent",
  "nothing-checked",
  "unreported",
  "unfinished",
  "not-started",
];

type Check = (evidence: Evidence) => Reason | Reason[] | false;

const CHECKS: Check[] = [
  checkOpenFindings,
  checkPinnedKey,
  ({ callerReasons = [] }) => callerReasons,
  checkRowAvailability,
  checkCoverage,
  checkWitnessSettings,
  checkSealSchedule,
  checkHeadIsReported,
  checkLastRunAlerts,
  checkPostDelivery,
  checkDailyRunProgress,
];

export const evaluateLog = (evidence: Evidence): LogVerdict =>
  createVerdict(
    CHECKS.flatMap((check) => check(evidence) || []),
    listCaveats(evidence),
  );

export function createVerdict(allReasons: Reason[], unchecked: string[]): LogVerdict {
  const reasons = [...new Map(allReasons.map((reason) => [reason.text, reason])).values()];
  const failures = reasons.filter(({ code }) => !INCONCLUSIVE.includes(code));
  const inconclusive = reasons.filter(({ code }) => INCONCLUSIVE.includes(code));
  const outcome = failures.length > 0 ? "failed" : inconclusive.length > 0 ? "could-not-check" : "ok";
  return { outcome, reasons: [...failures, ...inconclusive], unchecked };
}

function checkOpenFindings({ question, findings, openOnDays }: Evidence): Reason | false {
  const days = question.of === "witness" ? 0 : question.dayCounts.failing;
  const others = findings.filter(isOpen).length;
  if (others === 0 && days === 0) return false;
  const count =
    openOnDays === undefined && days > 0
      ? "Findings are open"
      : formatQuantity(others + (openOnDays ?? 0), "open finding");
  return { code: "findings", text: `${count}${others === 0 ? ` on ${formatQuantity(days, "day")}` : ""}.` };
}

export const WRONG_KEY_MESSAGE =
  "Nothing in the sink is signed by the pinned key: either it is not this log's key, or the sink was replaced.";

export const isWrongKey = ({ head, report, sealKeys }: Chain): boolean => !head && !report && sealKeys.length > 0;

function checkPinnedKey({ chain }: Evidence): Reason | false {
  const text = `${WRONG_KEY_MESSAGE}${chain.isMirror ? " A copy from before a rotation needs the key of its time." : ""}`;
  return isWrongKey(chain) && { code: "wrong-key", text };
}

function checkRowAvailability({ question }: Evidence): Reason | false {
  const lacking = question.of === "rows" ? question.dayCounts.lacking : 0;
  return (
    lacking > 0 && { code: "rows-absent", text: `The rows of ${formatQuantity(lacking, "day")} are not available.` }
  );
}

function checkCoverage({ question, callerReasons = [] }: Evidence): Reason | false {
  if (question.of === "witness" || callerReasons.some(({ code }) => code === "stopped")) return false;
  const { sealed, compared, lacking, failing } = question.dayCounts;
  if (lacking + failing + (question.of === "rows" ? compared : sealed) > 0) return false;
  const problem =
    sealed > 0
      ? "The period holds no sealed day whose rows are still kept"
      : "No day of the period is sealed or checkpointed";
  return { code: "nothing-checked", text: `${problem}, so nothing was verified.` };
}

function checkWitnessSettings({ question }: Evidence): Reason[] {
  if (question.of !== "witness") return [];
  const problems = question.problems.map((text): Reason => ({ code: "settings", text }));
  const text = "The witness is not started, so nothing is being sealed.";
  return question.isStarted ? problems : [{ code: "not-started", text }, ...problems];
}

/** Whether a seal should be in the sink by now, and is not. */
export function isSealOverdue(chain: Chain): boolean {
  const day = getLastDueDay(chain.nowMs);
  const firstDay = getExpectedFirstDay(chain);
  return firstDay !== null && firstDay <= day && (chain.tip?.day ?? "") < day;
}

export const createOverdueReason = (tip: Head | null): Reason & { code: "overdue" } => ({
  code: "overdue",
  text: `A seal is overdue: ${tip ? `the newest is for ${tip.day}` : "there is none"}.`,
});

/** For the other questions, the day's own verdict is `missing`. */
function checkSealSchedule({ chain, question }: Evidence): Reason | false {
  return question.of === "witness" && isSealOverdue(chain) && createOverdueReason(chain.tip);
}

/** A run writes its report after its seals, and ends within an hour. */
function checkHeadIsReported({ chain: { head, report, nowMs } }: Evidence): Reason | false {
  if (!head || head.body.day <= (report?.body.head?.day ?? "")) return false;
  const problem = `No run report covers the seal of ${head.body.day}, so the witness's own findings are unknown.`;
  const text = `${problem} Either that run stopped early, or its report was removed or withheld.`;
  return nowMs - Date.parse(head.body.sealedAt) > HOUR_MS && { code: "unreported", text };
}

function checkLastRunAlerts({ chain, question }: Evidence): Reason[] {
  return question.of === "witness" ? (chain.report?.body.notices.filter(({ code }) => code !== "findings") ?? []) : [];
}

function checkPostDelivery({ chain, question }: Evidence): Reason | false {
  const undelivered = question.of === "witness" && chain.report?.body.undelivered;
  if (!undelivered) return false;
  return { code: "undelivered", text: `The witness's last post was not delivered: ${undelivered.text}` };
}

function checkDailyRunProgress({ chain, question }: Evidence): Reason | false {
  const dailyRun = getDailyRun(chain.report?.body);
  if (question.of !== "witness" || !dailyRun || dailyRun.isDone) return false;
  const remaining = formatQuantity(listDaysUncheckedSince(chain, dailyRun.at).length, "sealed day");
  return {
    code: "unfinished",
    text: `The daily run of ${dailyRun.at} is not finished, with ${remaining} still to check.`,
  };
}

/** Returns the sealed days whose rows no report says were checked at or after `time`. */
export function listDaysUncheckedSince(chain: Chain, time: string): Day[] {
  const checked = getCheckTimes(chain.report?.body);
  return listChainDays(chain).filter((day) => (checked.get(day) ?? "") < time);
}

function listCaveats({ chain, question }: Evidence): string[] {
  if (question.of === "witness") {
    const [oldest] = (chain.report?.body.checked ?? []).map(({ at }) => at).sort();
    const sealedUntil = chain.tip && `${chain.tip.day} ended`;
    return [
      oldest
        ? `Sealed rows are as the witness last found them, at ${oldest} or later.`
        : "No sealed rows have been checked yet.",
      `Rows ${question.witnessedUntil || sealedUntil ? `written after ${question.witnessedUntil ?? sealedUntil} ` : ""}are not witnessed yet.`,
    ];
  }
  const { expired, late, witnessedUntil } = question.dayCounts;
  return [
    question.of === "seals" && "No row was checked.",
    question.of === "rows" && expired > 0 && `Retention excuses absent rows on ${formatQuantity(expired, "day")}.`,
    late > 0 && `${formatQuantity(late, "day")} sealed late, after the due time.`,
    witnessedUntil !== null && `Unsealed rows were checked up to ${witnessedUntil}.`,
  ].filter((text) => text !== false);
}
