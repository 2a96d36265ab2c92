import * as z from "zod/mini";
import type { Span } from "../../../../sink/documents/checkpoint.ts";
import { DaySchema, FORMAT } from "../../../../sink/documents/document.ts";
import {
  combinePartDigests,
  getSealWindow,
  PartSchema,
  PeriodSchema,
  type Seal,
} from "../../../../sink/documents/seal.ts";
import { formatTime } from "../../../../sink/encoding/days.ts";
import { listCheckpointSegments } from "../../../../sink/segments/segment.ts";
import { CopyWriter } from "../../../../sink/storage/copies.ts";
import { listRetiredKeys } from "../../../../sink/trust/chain.ts";
import type { JobContext } from "../../core/job.ts";
import {
  combineOutputs,
  createFingerprintOutput,
  type FingerprintFields,
  makeOutputOptional,
  type PartOutput,
} from "../../parts/outputs.ts";
import { storeParts } from "../../parts/split.ts";
import { IntegrityCounter } from "./counts.ts";
import { readFirstWitnessed } from "./first-witnessed.ts";

/** A day that is being sealed, with the parts that are already stored. */
export const SealProgressSchema = z.object({
  day: DaySchema,
  firstDay: DaySchema,
  parts: z.array(PartSchema),
  unproven: z._default(z.array(PeriodSchema), []),
});
export type SealProgress = z.infer<typeof SealProgressSchema>;

export interface BuiltSeal {
  body: Seal;
  /** This run read every row from D1, so the seal needs no verification. */
  isVerified: boolean;
}

/** Stores a day's remaining parts, and appends each to `progress`. Returns null if the budget stopped it. */
export async function buildSeal(
  context: JobContext,
  progress: SealProgress,
  prev: string | null,
  spans: Span[],
): Promise<BuiltSeal | null> {
  const { chain, copies, errorLog } = context;
  const { day, firstDay } = progress;
  const window = getSealWindow(day, firstDay);
  const isResumed = progress.parts.length > 0;
  const hasCheckpoints = spans.length > 0;
  const counter = new IntegrityCounter();
  const createOutput = (): PartOutput<FingerprintFields> => {
    const copy = new CopyWriter(copies, day);
    // `sealedCopiesJob` deletes the checkpoints' copies once the day is sealed, so it must have its own by then.
    const copyOutput = hasCheckpoints ? copy : makeOutputOptional(copy, errorLog);
    return combineOutputs(createFingerprintOutput(context, day, counter.addRow), copyOutput);
  };
  const range = { ...window, after: progress.parts.at(-1)?.last ?? null };
  const chunks = readFirstWitnessed(context, range, listCheckpointSegments(day, spans), progress.unproven);
  const parts = await storeParts(chunks, { createOutput, fullParts: progress.parts, shouldStop: context.isOverBudget });
  if (!parts) return null;

  const rowCount = parts.reduce((sum, part) => sum + part.rows, 0);
  const unproven = [...new Map(progress.unproven.map((period) => [JSON.stringify(period), period])).values()];
  const body: Seal = {
    type: "seal",
    format: FORMAT,
    origin: context.key.verifier.name,
    day,
    ...window,
    sealedAt: formatTime(context.runTimeMs),
    firstDay,
    witnessSince: chain.witnessSince ?? context.startDay,
    retiredKeys: listRetiredKeys(chain.keyring),
    prev,
    digest: combinePartDigests(parts),
    integrity: await counter.getIntegrity(context, window, { rowCount, isResumed }),
    parts,
    ...(unproven.length > 0 && { unproven }),
  };
  return { body, isVerified: !hasCheckpoints && !isResumed };
}
