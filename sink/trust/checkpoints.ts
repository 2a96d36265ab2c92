import { type Checkpoint, CheckpointSchema, getHour, listSpans, type Span } from "../documents/checkpoint.ts";
import { openDocument, type Signed } from "../documents/document.ts";
import {
  CHECKPOINTS_PREFIX,
  formatCheckpointKey,
  formatStartMarkerKey,
  KEYS_PER_SPAN,
  parseCheckpointKey,
  START_MARKERS_PREFIX,
} from "../documents/object-keys.ts";
import type { Report } from "../documents/report.ts";
import { listVerifierKeys, type Period } from "../documents/seal.ts";
import {
  type Day,
  formatDay,
  formatTime,
  getDayEnd,
  getDayStart,
  HOUR_MS,
  listDays,
  maxTime,
  minTime,
} from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import type { VerifierKey } from "../encoding/keys.ts";
import {
  iterateObjects,
  listObjects,
  readObject,
  readObjectsLazily,
  type SinkObject,
  type SinkReader,
  withReadAhead,
} from "../storage/reader.ts";
import type { Chain } from "./chain.ts";
import { isTrusted } from "./signers.ts";

/** What the checkpoints say of one unsealed day. */
export interface DayCheckpoints {
  spans: Span[];
  /** Periods that had checkpoints, and have no trusted one now. */
  missing: Period[];
  /** Objects among its checkpoints that the witness did not write. */
  foreign: SinkObject[];
}

export interface Checkpoints {
  days: ReadonlyMap<Day, DayCheckpoints>;
  /** When each checkpoint was stored, by the start of its span. */
  storedAt: ReadonlyMap<string, string>;
}

/** Returns null unless one of `signers` signed `bytes` as the checkpoint for `key`. */
export async function openCheckpoint(
  key: string,
  bytes: Uint8Array | null,
  signers: readonly VerifierKey[],
): Promise<Signed<Checkpoint> | null> {
  const opened = bytes && (await openDocument(bytes, signers, CheckpointSchema));
  return opened && "body" in opened && opened.body.since === parseCheckpointKey(key) ? opened : null;
}

/** Yields the keys of checkpoints, newest first. It skips any that is dated more than an hour after `nowMs`. */
export async function* iterateCheckpointKeys(copies: SinkReader, nowMs: number): AsyncGenerator<string> {
  const after = formatCheckpointKey(formatTime(nowMs + HOUR_MS));
  for await (const { key } of iterateObjects(copies, { prefix: CHECKPOINTS_PREFIX, after, limit: 4 }))
    if (parseCheckpointKey(key)) yield key;
}

export const hasStartMarker = ({ objects }: Chain): boolean =>
  objects.keys().some((key) => key.startsWith(START_MARKERS_PREFIX));

/** A retired key's checkpoint can be the newest only until a later key has signed one. */
export async function readNewestCheckpoint(chain: Chain): Promise<Signed<Checkpoint> | null> {
  const { copies, keyring, objects, nowMs } = chain;
  if (!copies) return null;
  const keys = [...keyring.retired.map(({ verifier }) => verifier), keyring.current];
  const activeIndex = keys.findLastIndex(({ id }) => objects.has(formatStartMarkerKey(id)));
  const signers = keys.slice(Math.max(0, activeIndex));
  for await (const key of iterateCheckpointKeys(copies, nowMs)) {
    const opened = await openCheckpoint(key, await readObject(copies, key), signers);
    if (opened) return opened;
  }
  return null;
}

/** Returns what is witnessed of each day from `firstDay` on. It reads one checkpoint for each hour. */
export async function readCheckpoints(chain: Chain, firstDay: Day): Promise<Checkpoints> {
  const coverage = new Coverage(firstDay);
  const { copies, keyring } = chain;
  const newest = await readNewestCheckpoint(chain);
  if (!copies || !newest) {
    if (copies && hasStartMarker(chain)) coverage.addGap(getDayStart(firstDay), getDayEnd(formatDay(chain.nowMs)));
    return coverage;
  }

  const objectsByHour = await listOlderHours(copies, newest.body.since, coverage);
  const reader = withReadAhead(
    copies,
    [...objectsByHour.values()].map(([last]) => last?.key as string),
  );
  let coveredSince = newest.body.until;
  const attestedHashes = new Set<string | null>();
  const addCheckpoint = ({ body }: Signed<Checkpoint>): void => {
    const spans = listSpans(body);
    coverage.addGap(body.until, coveredSince);
    if (body.since >= firstDay) coverage.getDay(body.since).spans.unshift(...spans);
    coveredSince = (spans[0] as Span).since;
    attestedHashes.add(body.beforeHour);
  };
  addCheckpoint(newest);
  // An hour's last valid checkpoint lists all of that hour's spans.
  for (const [hour, objects] of objectsByHour) {
    for (const object of objects) {
      const opened = await openCheckpoint(object.key, await readObject(reader, object.key), listVerifierKeys(keyring));
      if (opened && isTrusted(opened, keyring, attestedHashes) && opened.body.until <= coveredSince) {
        addCheckpoint(opened);
        break;
      }
      coverage.getDay(hour).foreign.push(object);
    }
  }

  const { firstSince, restartedAt } = newest.body;
  coverage.addGap(firstSince, coveredSince);
  if (restartedAt) coverage.addGap(getDayStart(restartedAt.slice(0, 10)), restartedAt);
  for (const { since, until } of await findMissingCheckpoints(chain, firstDay)) {
    const isKnownGap = coverage.getDay(since).missing.some((gap) => gap.since <= since && until <= gap.until);
    if (!isKnownGap) coverage.addGap(getDayStart(firstDay), until);
  }
  return coverage;
}

/** Accumulates `Checkpoints`, from the newest period to the oldest. */
class Coverage implements Checkpoints {
  readonly days = new Map<Day, DayCheckpoints>();
  readonly storedAt = new Map<string, string>();
  readonly firstDay: Day;

  constructor(firstDay: Day) {
    this.firstDay = firstDay;
  }

  getDay(time: string): DayCheckpoints {
    return this.days.getOrInsert(time.slice(0, 10), { spans: [], missing: [], foreign: [] });
  }

  addGap(since: string, until: string): void {
    for (const day of listDays(maxTime(this.firstDay, since.slice(0, 10)), until.slice(0, 10))) {
      const period = { since: maxTime(since, getDayStart(day)), until: minTime(until, getDayEnd(day)) };
      if (period.since < period.until) this.getDay(day).missing.unshift(period);
    }
  }
}

/** Lists the checkpoints of each hour before that of `newestSince`, newest first, and records their upload times. */
async function listOlderHours(
  copies: SinkReader,
  newestSince: string,
  coverage: Coverage,
): Promise<Map<string, SinkObject[]>> {
  // Newer objects are left out, because they may be checkpoints that were stored a moment ago.
  const after = formatCheckpointKey(newestSince).split("-")[0] as string;
  const endKey = formatCheckpointKey(getDayStart(coverage.firstDay));
  const objects = await listObjects(copies, { prefix: CHECKPOINTS_PREFIX, after, limit: 2000 }, (key) => key > endKey);
  const objectsByHour = new Map<string, SinkObject[]>();
  let since = newestSince;
  for (const object of objects) {
    const parsedSince = parseCheckpointKey(object.key);
    // An object with an invalid key is attributed to the day of the checkpoint that is listed before it.
    since = parsedSince ?? since;
    if (!parsedSince) coverage.getDay(since).foreign.push(object);
    else {
      coverage.storedAt.set(since, object.uploaded);
      objectsByHour.getOrInsert(getHour(since), []).push(object);
    }
  }
  objectsByHour.delete(getHour(newestSince));
  return objectsByHour;
}

/**
 * Returns the checkpoints from `firstDay` on that the report names and the bucket lacks. If the newest checkpoints are
 * deleted, the witness covers their period again from the current rows. Only the report tells that from an outage.
 */
export async function findMissingCheckpoints({ copies, report }: Chain, firstDay: Day): Promise<Report["checkpoints"]> {
  const missing: Report["checkpoints"] = [];
  for (const reported of report?.body.checkpoints ?? []) {
    if (!copies || reported.since < firstDay) continue;
    const keys = Array.from({ length: KEYS_PER_SPAN }, (_, attempt) => formatCheckpointKey(reported.since, attempt));
    let isStored = false;
    for await (const [, bytes] of readObjectsLazily(copies, keys)) {
      isStored = bytes !== null && (await hashBytes(bytes)) === reported.hash;
      if (isStored) break;
    }
    if (!isStored) missing.push(reported);
  }
  return missing;
}
