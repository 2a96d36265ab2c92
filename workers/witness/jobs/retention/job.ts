import * as z from "zod/mini";
import {
  type Alert,
  isExpired,
  NO_RETENTION,
  type Report,
  ReportFieldsSchema,
  type Retention,
} from "../../../../sink/documents/report.ts";
import {
  addDays,
  DAY_MS,
  type Day,
  formatDay,
  formatTime,
  listDays,
  maxTime,
  minTime,
} from "../../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../../sink/encoding/quantities.ts";
import { findOldestTime } from "../../../audit/query/probes.ts";
import { defineJob, type JobContext } from "../../core/job.ts";
import { type LogAccess, readEarliestTimeMs, type Services } from "../../core/services.ts";
import { verifyJob } from "../verify/job.ts";
import { filterCleanChecks } from "../verify/select-days.ts";

/** The time between the alert about a shorter retention and its first deletion. */
const NOTICE_DAYS = 7;

type RetentionInputs = Pick<Services, "settings" | "runTimeMs">;

/** Applies the retention setting, and advances `expiredBefore`. `purgeJob` deletes the rows once that is signed. */
export const retentionJob = defineJob({
  dependencies: { verification: verifyJob },
  stateSchema: z.pick(ReportFieldsSchema, { retention: true, expiredBefore: true }),
  isDue: ({ isCron }) => isCron,

  async requestChecks(context) {
    const report = context.chain.report?.body;
    // Outside the daily run, only the days that an interrupted purge left are checked.
    const days = (await listDaysToExpire(context)).filter((day) => context.plan.dailyRun || isExpired(report, day));
    return { days, isUrgent: false, maxVerifyShare: 0.85 };
  },

  async run(context, state, { verification }) {
    const readKeptDay = (): Promise<Day | null> =>
      readFirstKeptDay(context, getNextRetention(context, state.retention));
    const keptDayByD1 = context.plan.dailyRun && (await context.errorLog.attemptStep(readKeptDay));
    const finishedChecks = verification?.checks.filter(({ nextPart }) => nextPart === null) ?? [];
    return {
      update(draft) {
        const retention = getNextRetention(context, draft.retention);
        const keptDay = keptDayByD1 && minTime(keptDayByD1, getFirstKeptDay(context, retention) ?? "");
        const cleanDays = new Set(filterCleanChecks(finishedChecks, draft).map(({ result }) => result.day));
        const { announced } = retention;
        const alerts: Alert[] = [];
        if (announced && announced.from !== draft.retention.announced?.from) {
          const text = `From ${announced.from}, rows older than ${formatQuantity(announced.days, "day")} will be deleted.`;
          alerts.push({ code: "retention", text });
        }
        return { retention, expiredBefore: advanceExpiry(draft, keptDay, cleanDays), alerts };
      },
    };
  },
});

/** A longer retention applies at once. A shorter one is announced first. */
export function getNextRetention({ settings, runTimeMs }: RetentionInputs, previous: Retention): Retention {
  const days = settings.retentionDays;
  if (days === "invalid") return previous;
  if (days === null || (previous.days !== null && days >= previous.days)) return { days, announced: null };
  if (previous.announced === null || days < previous.announced.days)
    return { days: previous.days, announced: { days, from: formatTime(runTimeMs + NOTICE_DAYS * DAY_MS) } };
  const announced = { days, from: previous.announced.from };
  return formatTime(runTimeMs) >= announced.from ? { days, announced: null } : { days: previous.days, announced };
}

/** Returns the first day that `retention` keeps, or null if nothing may be deleted. */
function getFirstKeptDay({ settings, runTimeMs }: RetentionInputs, retention: Retention): Day | null {
  if (retention.days === null || settings.retentionDays === "invalid") return null;
  return addDays(formatDay(runTimeMs), -retention.days);
}

/** `getFirstKeptDay` by the earlier of the run's time and D1's clock, for the steps that excuse or delete rows. */
export async function readFirstKeptDay(services: Services, retention: Retention): Promise<Day | null> {
  if (!getFirstKeptDay(services, retention)) return null;
  return getFirstKeptDay({ settings: services.settings, runTimeMs: await readEarliestTimeMs(services) }, retention);
}

/** Returns the first sealed day that may have rows in D1. An expired day has some after a failed purge or a restore. */
export async function findFirstStoredDay(
  { db, scope }: LogAccess,
  firstDay: Day,
  expiredBefore: Day | null,
): Promise<Day> {
  if (expiredBefore === null) return firstDay;
  const oldestDay = (await findOldestTime(db, scope))?.slice(0, 10) ?? expiredBefore;
  return maxTime(minTime(oldestDay, expiredBefore), firstDay);
}

async function listDaysToExpire(context: JobContext): Promise<Day[]> {
  const { report, firstDay, tip } = context.chain;
  const keptDay = getFirstKeptDay(context, getNextRetention(context, report?.body.retention ?? NO_RETENTION));
  if (keptDay === null || firstDay === null || tip === null) return [];
  const firstStoredDay = await findFirstStoredDay(context, firstDay, report?.body.expiredBefore ?? null);
  return listDays(firstStoredDay, minTime(addDays(keptDay, -1), tip.day));
}

/** Returns the next `expiredBefore`. It advances only across consecutive `cleanDays`, and never past `keptDay`. */
export function advanceExpiry(
  { expiredBefore, firstDay }: Pick<Report, "expiredBefore" | "firstDay">,
  keptDay: Day | null,
  cleanDays: ReadonlySet<Day>,
): Day | null {
  let day = expiredBefore ?? firstDay;
  if (keptDay === null || day === null) return expiredBefore;
  while (day < keptDay && cleanDays.has(day)) day = addDays(day, 1);
  return day === firstDay ? expiredBefore : day;
}
