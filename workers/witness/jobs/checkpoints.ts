import * as z from "zod/mini";
import { CHECKPOINTS_PREFIX, formatCheckpointKey } from "../../../sink/documents/object-keys.ts";
import { ReportFieldsSchema } from "../../../sink/documents/report.ts";
import { addDays, formatDay, formatTime, getDayEnd, getDayStart, minTime } from "../../../sink/encoding/days.ts";
import { iterateObjects } from "../../../sink/storage/reader.ts";
import { findMissingCheckpoints, readNewestCheckpoint } from "../../../sink/trust/checkpoints.ts";
import { storeStartMarker } from "../checkpoint/take.ts";
import { defineJob } from "../core/job.ts";

const STALLED_AFTER_MS = 15 * 60_000;
/** One day more than the bucket's lock lasts. */
const KEPT_DAYS = 8;
const MAX_DELETIONS_PER_RUN = 20_000;
const LOCKED_ERROR = /\(10069\)/;

/** Alerts if the checkpoints have stopped. */
export const checkpointMonitorJob = defineJob({
  isDue: ({ request }) => request.kind === "hourly",

  async run(context) {
    const { chain, runTimeMs } = context;
    const newest = await readNewestCheckpoint(chain);
    if (!newest) return {};
    // The checkpoint run may have crashed just before it stored this.
    if (newest.signer === chain.keyring.current) await storeStartMarker(context, chain, newest.body);
    const { until } = newest.body;
    if (until >= formatTime(runTimeMs - STALLED_AFTER_MS)) return {};
    const text = `Checkpoints have stopped: rows are witnessed only up to ${until}.`;
    return { update: () => ({ alerts: [{ code: "stalled", text }] }) };
  },
});

/** Records the newest checkpoint in the report, so that its deletion is detected. */
export const checkpointRecordJob = defineJob({
  stateSchema: z.pick(ReportFieldsSchema, { checkpoints: true }),
  listRoutineFields: () => ["checkpoints"],

  async run({ chain }) {
    const checkpoints = await findMissingCheckpoints(chain, chain.tip ? addDays(chain.tip.day, 1) : "");
    const newest = await readNewestCheckpoint(chain);
    if (newest) checkpoints.push({ since: newest.body.since, until: newest.body.until, hash: newest.hash });
    return { update: () => ({ checkpoints }) };
  },
});

/** Deletes the old checkpoints of sealed days. The newest always stays, since the next one continues from it. */
export const checkpointCleanupJob = defineJob({
  isDue: ({ dailyRun }) => dailyRun !== null,

  async run({ chain, copies, runTimeMs }) {
    const newest = await readNewestCheckpoint(chain);
    if (!chain.tip || !newest) return {};
    const keptSince = getDayStart(addDays(formatDay(runTimeMs), -KEPT_DAYS));
    const after = formatCheckpointKey(minTime(minTime(keptSince, getDayEnd(chain.tip.day)), newest.body.since));
    const keys: string[] = [];
    const isFull = (): boolean => keys.length === MAX_DELETIONS_PER_RUN;
    for await (const { key } of iterateObjects(copies, { prefix: CHECKPOINTS_PREFIX, after }, isFull)) keys.push(key);
    // A checkpoint that was stored late, after an outage, is still locked. A later run deletes it.
    await copies.remove(keys).catch((error) => {
      if (!LOCKED_ERROR.test(String(error))) throw error;
    });
    return {};
  },
});
