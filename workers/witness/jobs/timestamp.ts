import * as z from "zod/mini";
import { TimeSchema } from "../../../sink/documents/document.ts";
import { formatTimestampKey } from "../../../sink/documents/object-keys.ts";
import type { Alert } from "../../../sink/documents/report.ts";
import { DAY_MS, formatTime } from "../../../sink/encoding/days.ts";
import { createObject } from "../../../sink/storage/create-object.ts";
import { readObject } from "../../../sink/storage/reader.ts";
import { describeError } from "../core/errors.ts";
import { defineJob, type JobContext } from "../core/job.ts";

/** Gets an outside timestamp on the newest seal, which covers every earlier seal too. It alerts after a day of failures. */
export const timestampJob = defineJob({
  stateSchema: z.object({
    /** Since when the newest seal has lacked a timestamp. */
    unstampedSince: z._default(z.nullable(TimeSchema), null),
  }),
  isDue: ({ isCron }) => isCron,

  async run(context, state) {
    try {
      await storeTimestamp(context);
      return { update: () => ({ unstampedSince: null }) };
    } catch (error) {
      const unstampedSince = state.unstampedSince ?? formatTime(context.runTimeMs);
      const text = `No seal has had an outside timestamp since ${unstampedSince}. ${describeError(error)}`;
      const alerts: Alert[] =
        Date.parse(unstampedSince) + DAY_MS <= context.runTimeMs ? [{ code: "unstamped", text }] : [];
      return { update: () => ({ unstampedSince, alerts }) };
    }
  },
});

async function storeTimestamp({ sink, settings, runTimeMs, chain: { tip, objects } }: JobContext): Promise<void> {
  if (!settings.timestampUrl || !tip) return;
  // These import a large library, which no other run or request should have to load.
  const [{ requestTimestamp }, { readTimestamp }] = await Promise.all([
    import("../../../sink/timestamps/request.ts"),
    import("../../../sink/timestamps/reply.ts"),
  ]);
  const key = formatTimestampKey(tip.day);
  const existing = objects.has(key)
    ? await readObject(sink, key)
    : await createObject(sink, key, await requestTimestamp(settings.timestampUrl, tip.seal, { sinceMs: runTimeMs }));
  if (existing && readTimestamp(existing)?.hash !== tip.seal)
    throw new Error(`${key} already exists and is not that seal's timestamp.`);
}
