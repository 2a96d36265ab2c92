import { getCheckTimes, type Report } from "../../../../sink/documents/report.ts";
import { addDays, type Day } from "../../../../sink/encoding/days.ts";
import { listChainDays } from "../../../../sink/trust/chain.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import { listDaysUncheckedSince } from "../../../../sink/verify/verdict.ts";
import type { CheckDemand, JobContext } from "../../core/job.ts";
import { listUnsealedDays } from "../../core/plan.ts";

export const RECENT_DAYS = 7;

/** Returns the days that a cron run verifies, the most important first. It may not have the budget for all. */
export function selectDays(context: JobContext, resumeDay: Day | undefined, demands: CheckDemand[]): Day[] {
  const { chain } = context;
  const { dailyRun } = context.plan;
  const report = chain.report?.body;
  const checkTimes = getCheckTimes(report);
  const getSortKey = (day: Day): string => `${checkTimes.get(day) ?? ""} ${day}`;
  const sortByLastCheck = (days: Day[]): Day[] => days.toSorted((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));

  const sealedDays = listChainDays(chain);
  const dueDays = sortByLastCheck(
    !dailyRun ? [] : dailyRun.isNew ? sealedDays : listDaysUncheckedSince(chain, dailyRun.at),
  );
  const dueDaySet = new Set(dueDays);
  const failingDays = sortByLastCheck([...new Set(report?.findings.flatMap(({ day }) => day ?? []))]);
  const recentSince = chain.tip ? addDays(chain.tip.day, 1 - RECENT_DAYS) : "";
  const groups = [
    resumeDay ? [resumeDay] : [],
    listUnsealedDays(context, chain),
    // The next report names a new head, so this is the last chance to compare the sink with the old one.
    dailyRun?.isNew && report?.head ? [report.head.day] : [],
    demands.flatMap(({ days, isUrgent }) => (isUrgent ? days : [])),
    failingDays.filter((day) => dueDaySet.has(day) || (dailyRun?.isNew && !sealedDays.includes(day))),
    dueDays.filter((day) => day >= recentSince),
    demands.flatMap(({ days }) => days),
    dueDays,
  ];
  return [...new Set(groups.flat())];
}

/** Returns the checks of sealed days with no open finding. A `future` finding counts against the day of its row. */
export function filterCleanChecks(
  checks: DayCheck[],
  { findings, head }: Pick<Report, "findings" | "head">,
): DayCheck[] {
  const failingDays = new Set(findings.map(({ day, rows }) => day ?? rows[0]?.at.slice(0, 10)));
  return checks.filter(({ result }) => result.day <= (head?.day ?? "") && !failingDays.has(result.day));
}
