import { type Checkpoint, getHour, listSpans, type Span } from "../../../sink/documents/checkpoint.ts";
import { FORMAT, type Signed, signDocument } from "../../../sink/documents/document.ts";
import { formatCheckpointKey, formatStartMarkerKey, KEYS_PER_SPAN } from "../../../sink/documents/object-keys.ts";
import { combinePartDigests, type Period } from "../../../sink/documents/seal.ts";
import {
  addDays,
  type Day,
  formatDay,
  formatTime,
  getDayEnd,
  getDayStart,
  HOUR_MS,
  isTime,
  maxTime,
  minTime,
} from "../../../sink/encoding/days.ts";
import { hashBytes } from "../../../sink/encoding/hash.ts";
import type { RowKey } from "../../../sink/encoding/line.ts";
import { CopyWriter } from "../../../sink/storage/copies.ts";
import { createObject } from "../../../sink/storage/create-object.ts";
import { readObject } from "../../../sink/storage/reader.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import {
  hasStartMarker,
  iterateCheckpointKeys,
  openCheckpoint,
  readNewestCheckpoint,
} from "../../../sink/trust/checkpoints.ts";
import type { Buckets, LogAccess, Services } from "../core/services.ts";
import type { StoredPart } from "../parts/builder.ts";
import type { PartOutput } from "../parts/outputs.ts";
import { type Chunk, readLiveChunks, storeParts } from "../parts/split.ts";

/** After this long, every write that has been given its `at` has committed. */
const COMMIT_LAG_MS = 10_000;
/** How much of a backlog one run covers, well inside its 30 seconds of CPU. The next run resumes. */
const RUN_LIMITS = { parts: 30, bytes: 150_000_000, checkpoints: 30, budgetShare: 0.5 };

/** Where the next checkpoint begins, and what it inherits from those before it. */
type CheckpointStart = Pick<Checkpoint, "since" | "prev" | "earlier" | "beforeHour" | "firstSince" | "restartedAt">;

/**
 * Takes checkpoints up to the run's time. An ordinary run reads the last checkpoint, makes one query, and stores a
 * copy and a checkpoint. `openChain` is called only for the first checkpoint, a new key or a gap of over an hour.
 */
export async function takeCheckpoints(services: Services, openChain: () => Promise<Chain>): Promise<void> {
  const { copies, runTimeMs, budget } = services;
  const end = formatTime(runTimeMs - COMMIT_LAG_MS);
  if (end <= getDayStart(services.startDay)) return;
  const { value: key } = await iterateCheckpointKeys(copies, services.getNowMs()).next();
  const last = key ? await openCheckpoint(key, await readObject(copies, key), [services.key.verifier]) : null;
  const chain = last && last.body.until > formatTime(runTimeMs - HOUR_MS) ? null : await openChain();
  let start = chain ? await findStart(chain, services.startDay, end) : getNextStart(last as Signed<Checkpoint>);

  const usage = { parts: 0, bytes: 0 };
  const isExhausted = (): boolean =>
    usage.parts >= RUN_LIMITS.parts || usage.bytes >= RUN_LIMITS.bytes || budget.isExhausted(RUN_LIMITS.budgetShare);
  const countPart = (partBytes: number): boolean => {
    usage.parts++;
    usage.bytes += partBytes;
    return isExhausted();
  };
  for (let count = 0; start.since < end && count < RUN_LIMITS.checkpoints && !isExhausted(); count++) {
    const until = minTime(end, getDayEnd(start.since.slice(0, 10)));
    const span = await copySpan(services, { since: start.since, until }, countPart);
    const stored = span && (await storeCheckpoint(services, start, span));
    // Either D1's clock is behind, or a concurrent run stored this span and will continue from it.
    if (!stored) return;
    if (chain && count === 0) await storeStartMarker(services, chain, stored.body);
    start = getNextStart(stored);
    // The span ended at D1's clock, or the budget is exhausted.
    if (span.until < until) return;
  }
}

/** Records in the sink that this key takes checkpoints, so that the loss of all of them is detected. */
export async function storeStartMarker(
  { sink, key }: Pick<Services, "sink" | "key">,
  chain: Chain,
  checkpoint: Checkpoint,
): Promise<void> {
  const markerKey = formatStartMarkerKey(key.verifier.id);
  if (!chain.objects.has(markerKey)) await createObject(sink, markerKey, await signDocument(checkpoint, key));
}

function getNextStart({ body, hash }: Signed<Checkpoint>, since = body.until): CheckpointStart {
  const { firstSince, restartedAt } = body;
  const hour =
    getHour(since) === getHour(body.since)
      ? { earlier: listSpans(body), beforeHour: body.beforeHour }
      : { earlier: [], beforeHour: hash };
  return { since, prev: hash, ...hour, firstSince, restartedAt };
}

/** Days that were sealed during a gap need no checkpoints, so the start skips them. */
async function findStart(chain: Chain, witnessSince: Day, end: string): Promise<CheckpointStart> {
  const unsealedSince = getDayStart(chain.tip ? addDays(chain.tip.day, 1) : witnessSince);
  const last = await readNewestCheckpoint(chain);
  if (last) return getNextStart(last, maxTime(last.body.until, unsealedSince));
  const since = getDayStart(formatDay(Date.parse(end) - 1));
  const first = { since, prev: null, earlier: [], beforeHour: null };
  return hasStartMarker(chain)
    ? { ...first, firstSince: minTime(since, unsealedSince), restartedAt: end }
    : { ...first, firstSince: since, restartedAt: null };
}

/**
 * Copies the rows of `period`, but none later than D1's clock less `COMMIT_LAG_MS`. Returns null if that leaves an
 * empty period. Once `countPart` returns true, the span ends with the millisecond that it has reached.
 */
async function copySpan(
  services: LogAccess & Buckets,
  period: Period,
  countPart: (partBytes: number) => boolean,
): Promise<Span | null> {
  const { since } = period;
  let { until } = period;
  const fullParts: StoredPart<unknown>[] = [];
  const createOutput = (): PartOutput => new CopyWriter(services.copies, since.slice(0, 10));
  const limitByClock = (now: string): string => {
    until = minTime(until, formatTime(Date.parse(now) - COMMIT_LAG_MS));
    return until;
  };
  const shouldStop = ([at]: RowKey, partBytes: number): boolean => {
    if (!countPart(partBytes) || !isTime(at)) return false;
    until = minTime(until, formatTime(Date.parse(at) + 1));
    return true;
  };
  const readRemaining = (): AsyncIterable<Chunk> =>
    readLiveChunks(services, { since, until, after: fullParts.at(-1)?.last ?? null }, { limitByClock });
  // A stop lowers `until` to the end of the current millisecond, and the second call copies the rest of that.
  const parts =
    (await storeParts(readRemaining(), { createOutput, fullParts, shouldStop })) ??
    ((await storeParts(readRemaining(), { createOutput, fullParts })) as StoredPart<unknown>[]);
  if (until <= since) return null;
  return {
    since,
    until,
    parts: parts.map((part, index) => (index < parts.length - 1 ? part : { ...part, last: null })),
  };
}

/**
 * The put is the span's commit point. A crash before it leaves only copies, which are deleted when the day is sealed.
 * Returns null if a concurrent run stored a checkpoint with the same start.
 */
async function storeCheckpoint(
  { copies, key: signingKey, runTimeMs }: Services,
  start: CheckpointStart,
  span: Span,
): Promise<Signed<Checkpoint> | null> {
  const signer = signingKey.verifier;
  const body: Checkpoint = {
    type: "checkpoint",
    format: FORMAT,
    origin: signer.name,
    takenAt: formatTime(runTimeMs),
    ...span,
    rows: span.parts.reduce((sum, part) => sum + part.rows, 0),
    digest: combinePartDigests(span.parts),
    ...start,
  };
  const bytes = await signDocument(body, signingKey);
  for (let attempt = 0; attempt < KEYS_PER_SPAN; attempt++) {
    const key = formatCheckpointKey(span.since, attempt);
    const existing = await createObject(copies, key, bytes);
    if (!existing) return { body, hash: await hashBytes(bytes), signer };
    if (await openCheckpoint(key, existing, [signer])) return null;
  }
  throw new Error(
    `No checkpoint could be stored: foreign objects have ${formatCheckpointKey(span.since)} and its ${KEYS_PER_SPAN - 1} fallback keys.`,
  );
}
