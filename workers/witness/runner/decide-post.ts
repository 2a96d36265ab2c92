import { getDailyRun, type Report } from "../../../sink/documents/report.ts";
import type { ReasonCode } from "../../../sink/documents/runbook.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import { evaluateLog } from "../../../sink/verify/verdict.ts";
import type { RunPlan } from "../core/plan.ts";

/**
 * Returns the reasons for an alert, an empty list for a heartbeat, or null for no post. `previous` is the report before
 * the run, and `chain` is the chain after it. A lasting problem is posted when it is new, and then once a day.
 */
export function decidePost(
  plan: RunPlan,
  previous: Report | undefined,
  chain: Chain,
  runTimeMs: number,
): ReasonCode[] | null {
  const report = chain.report?.body;
  const question = { of: "witness" as const, isStarted: true, problems: [], witnessedUntil: null };
  const { reasons } = evaluateLog({
    chain: { ...chain, nowMs: runTimeMs },
    question,
    findings: report?.findings ?? [],
  });
  const codes = reasons.map(({ code }) => code).filter((code) => code !== "undelivered");
  const alertCodes = codes.filter((code) => code !== "unfinished");
  const isRetry = plan.request.kind === "hourly" && Boolean(previous?.undelivered);

  if (alertCodes.length === 0) {
    const hasFinishedDailyRun = plan.dailyRun !== null && getDailyRun(report)?.isDone;
    if (isRetry && !hasFinishedDailyRun && previous?.undelivered?.wasAlert) return ["undelivered"];
    return codes.length === 0 && (hasFinishedDailyRun || isRetry) ? [] : null;
  }
  const knownIds = new Set(previous?.findings.map(({ id }) => id));
  const hasNews =
    report?.findings.some(({ id }) => !knownIds.has(id)) ||
    report?.notices.some(({ code }) => !previous?.notices.some((alert) => alert.code === code));
  return plan.dailyRun?.isNew || hasNews || isRetry ? alertCodes : null;
}
