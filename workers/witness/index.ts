import type { ScheduledController } from "@cloudflare/workers-types";
import { CRONS } from "../../sink/documents/schedule.ts";
import { createClock } from "./core/clock.ts";
import type { WitnessEnv } from "./core/env.ts";
import { runCheckpointCron, runReportingCron } from "./runner/entry-points.ts";

export { SinkReader } from "./sink-reader.ts";

export default {
  scheduled({ cron, scheduledTime }: ScheduledController, env: WitnessEnv): Promise<void> {
    const clock = createClock(scheduledTime);
    if (cron === CRONS.checkpoint) return runCheckpointCron(env, clock);
    return runReportingCron(env, cron === CRONS.hourly ? "hourly" : "daily", clock);
  },
};
