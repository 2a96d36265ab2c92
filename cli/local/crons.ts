import { getLastDueMs, type RunKind } from "../../sink/documents/schedule.ts";

const POLL_INTERVAL_MS = 2000;

/** Calls `runCron` whenever a cron is due. It polls the clock, because a long timer pauses during system sleep. */
export function scheduleCrons(runCron: (kind: RunKind) => void): void {
  let lastPollMs = Date.now();
  setInterval(() => {
    const nowMs = Date.now();
    for (const kind of ["checkpoint", "daily", "hourly"] as const)
      if (getLastDueMs(kind, nowMs) > lastPollMs) runCron(kind);
    lastPollMs = nowMs;
  }, POLL_INTERVAL_MS);
}
