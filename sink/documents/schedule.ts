import { DAY_MS, HOUR_MS } from "../encoding/days.ts";

const MINUTE_MS = 60_000;
const DAILY_RUN_HOUR = 3;
const HOURLY_RUN_MINUTE = 30;

/** The witness's runs and their crons, as wrangler.toml registers them. */
export const CRONS = {
  daily: `0 ${DAILY_RUN_HOUR} * * *`,
  hourly: `${HOURLY_RUN_MINUTE} * * * *`,
  checkpoint: "* * * * *",
} as const;
export type RunKind = keyof typeof CRONS;

const INTERVALS: Record<RunKind, { everyMs: number; offsetMs: number }> = {
  daily: { everyMs: DAY_MS, offsetMs: DAILY_RUN_HOUR * HOUR_MS },
  hourly: { everyMs: HOUR_MS, offsetMs: HOURLY_RUN_MINUTE * MINUTE_MS },
  checkpoint: { everyMs: MINUTE_MS, offsetMs: 0 },
};

/** The time of the daily run, for messages. */
export const DAILY_RUN_TIME = `0${DAILY_RUN_HOUR}:00 UTC`;

/** Returns when a run was last due, at or before `nowMs`. */
export const getLastDueMs = (kind: RunKind, nowMs: number): number =>
  nowMs - ((nowMs - INTERVALS[kind].offsetMs) % INTERVALS[kind].everyMs);

export const getNextDailyRunMs = (nowMs: number): number => getLastDueMs("daily", nowMs) + DAY_MS;
