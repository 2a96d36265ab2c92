import { getDailyRun } from "../../../sink/documents/report.ts";
import { getLastDueMs } from "../../../sink/documents/schedule.ts";
import {
  addDays,
  type Day,
  formatDay,
  formatTime,
  getLastSealableDay,
  listDays,
  maxTime,
} from "../../../sink/encoding/days.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import type { CheckRequest } from "../../contract/witness.ts";
import type { Services } from "./services.ts";

/** A request to check `days` now. With `EMPTY_DAY` among them, it checks the sink too. */
export interface CheckRunRequest extends Required<CheckRequest> {
  kind: "check";
}

export type RunRequest = { kind: "daily" | "hourly" } | CheckRunRequest;

/** What one run has to do. */
export interface RunPlan {
  request: RunRequest;
  /** Only a cron run may apply an acknowledgement, an erasure or a retention setting. */
  isCron: boolean;
  /** The daily run whose work this run does: sealing, checking every sealed day and expiring rows. */
  dailyRun: { at: string; isNew: boolean } | null;
  /** The last day that it seals. */
  sealThrough: Day | null;
}

/** An hourly run replaces a daily run that never reported, and resumes one that did not finish. */
export function planRun(
  request: RunRequest,
  { runTimeMs, startDay }: Pick<Services, "runTimeMs" | "startDay">,
  { report, head }: Pick<Chain, "report" | "head">,
): RunPlan {
  const plan: RunPlan = { request, isCron: request.kind !== "check", dailyRun: null, sealThrough: null };
  const newRun = { at: formatTime(runTimeMs), isNew: true };
  if (request.kind === "check") return plan;
  if (request.kind === "daily") return { ...plan, dailyRun: newRun, sealThrough: getLastSealableDay(runTimeMs) };

  const dueMs = getLastDueMs("daily", runTimeMs);
  const sealThrough = getLastSealableDay(dueMs);
  const lastRun = getDailyRun(report?.body);
  const wasMissed = lastRun ? lastRun.at < formatTime(dueMs) : formatDay(dueMs) > startDay || head !== null;
  if (wasMissed) return { ...plan, dailyRun: newRun, sealThrough };
  return lastRun?.isDone === false ? { ...plan, dailyRun: { at: lastRun.at, isNew: false }, sealThrough } : plan;
}

/** Returns the days that only checkpoints cover. */
export const listUnsealedDays = (
  { startDay, runTimeMs }: Pick<Services, "startDay" | "runTimeMs">,
  { tip }: Chain,
): Day[] => listDays(maxTime(startDay, tip ? addDays(tip.day, 1) : startDay), formatDay(runTimeMs));
