import { toUtf8 } from "../../sink/encoding/bytes.ts";
import { formatCanonicalLine, joinLines, type StoredRow } from "../../sink/encoding/line.ts";
import {
  createCopyReader,
  createLinesReader,
  findRowsByFingerprint,
  matchFingerprints,
  withSegmentReadAhead,
} from "../../sink/segments/readers.ts";
import type { RowSource } from "../../sink/segments/row-source.ts";
import type { Stores } from "../../sink/trust/chain.ts";
import type { RowRepair } from "../audit/write/repair.ts";
import type { Repaired, RepairRow } from "../contract/witness.ts";
import type { ChangePair, SegmentChange } from "./repair-changes.ts";
import { WitnessCallLimitError } from "./sink.ts";

// The second step of a repair: streams the true and the false values of the changed rows. It reads each copy once,
// looks live rows up by id, and uses a line only if it has the fingerprint that the first step expects.

/** The witnessed rows that are buffered for one lookup of their live rows, in UTF-16 code units. */
const LOOKUP_MAX_LENGTH = 2_000_000;

export type SkipReason = Repaired["left"][number]["because"];

/** The repair for one id, or the reason that it has none. */
export interface Resolution {
  id: string;
  repair: RowRepair | SkipReason;
}

export interface ValueSources {
  stores: Stores;
  liveRows: RowSource;
  /** The request's rows. Their `line` values are searched before the copies. */
  requestedRows: RepairRow[];
}

/** An id with its witnessed values. `witnessed` is null for an inserted row, and undefined if no copy matches. */
interface Candidate extends ChangePair {
  id: string;
  witnessed: StoredRow | null | undefined;
}

/** Yields a resolution per id of `changesById`. It omits rows that changed again, or that the witness call limit left unread. */
export async function* resolveRepairs(
  changesById: Map<string, ChangePair>,
  sources: ValueSources,
): AsyncGenerator<Resolution> {
  const candidates = readWitnessedRows(changesById, sources);
  for await (const batch of batchBySize(candidates, ({ witnessed }) => getRowLength(witnessed), LOOKUP_MAX_LENGTH)) {
    for (const { id, witnessed } of batch) if (witnessed === undefined) yield { id, repair: "no-copy" };
    yield* pairWithLiveRows(
      batch.filter(({ witnessed }) => witnessed !== undefined),
      sources,
    );
  }
}

async function* readWitnessedRows(
  changesById: Map<string, ChangePair>,
  { stores, requestedRows }: ValueSources,
): AsyncGenerator<Candidate> {
  const witnessedChanges: SegmentChange[] = [];
  for (const [id, rowChanges] of changesById) {
    if (rowChanges.witnessedChange?.expected) witnessedChanges.push(rowChanges.witnessedChange);
    else yield { id, ...rowChanges, witnessed: rowChanges.witnessedChange ? undefined : null };
  }
  const changesBySegment = Map.groupBy(witnessedChanges, ({ segment }) => segment);
  const { copies } = withSegmentReadAhead(stores, [...changesBySegment.keys()]);
  let hasYieldedRow = witnessedChanges.length < changesById.size;
  try {
    for (const [segment, changes] of changesBySegment) {
      const missing = new Set(changes.map(({ expected }) => expected as string));
      const idsByFingerprint = new Map(changes.map(({ id, expected }) => [expected, id]));
      const toCandidate = (fingerprint: string, witnessed?: StoredRow): Candidate => {
        const id = idsByFingerprint.get(fingerprint) as string;
        hasYieldedRow = true;
        return { id, ...changesById.get(id), witnessed };
      };
      const { day } = segment;
      const requestLines = requestedRows.flatMap((row) => (row.line && row.day === day ? row.line.trimEnd() : []));
      const readers = [createLinesReader([joinLines(requestLines)]), createCopyReader(copies)];
      for await (const { fingerprint, row } of findRowsByFingerprint(readers, segment, missing))
        yield toCandidate(fingerprint, row);
      for (const fingerprint of missing) yield toCandidate(fingerprint);
    }
  } catch (error) {
    if (!(error instanceof WitnessCallLimitError) || !hasYieldedRow) throw error;
  }
}

async function* pairWithLiveRows(candidates: Candidate[], { liveRows }: ValueSources): AsyncGenerator<Resolution> {
  const deletedById = new Map<string, Candidate>();
  const changedByFingerprint = new Map<string, Candidate>();
  for (const candidate of candidates) {
    if (candidate.witnessedChange?.isDeleted) deletedById.set(candidate.id, candidate);
    else changedByFingerprint.set(getChange(candidate).actual as string, candidate);
  }
  const missing = new Set(changedByFingerprint.keys());
  const resolveChanged = (fingerprint: string, found: StoredRow): Resolution => {
    const candidate = changedByFingerprint.get(fingerprint) as Candidate;
    const { id, witnessedChange, insertion, witnessed = null } = candidate;
    const wasErased = !witnessedChange && Boolean(insertion?.wasErased);
    return { id, repair: { witnessed, found, range: getChange(candidate).segment.range, wasErased } };
  };

  for await (const page of liveRows.findRows?.(candidates.map(({ id }) => id)) ?? []) {
    for (const liveRow of page) {
      const candidate = deletedById.get(liveRow[0]);
      if (candidate && deletedById.delete(candidate.id)) yield resolveDeleted(candidate, liveRow);
    }
    const lines = page.values().map((row) => toUtf8(formatCanonicalLine(row)));
    for await (const { fingerprint, row } of matchFingerprints(lines, missing)) yield resolveChanged(fingerprint, row);
  }
  for (const candidate of deletedById.values()) yield resolveDeleted(candidate, null);

  // A finding truncates a malformed id, so the lookup misses such a row, and its part has to be scanned.
  const getSegment = (fingerprint: string): SegmentChange["segment"] =>
    getChange(changedByFingerprint.get(fingerprint) as Candidate).segment;
  for (const [segment, fingerprints] of Map.groupBy(missing, getSegment))
    for await (const { fingerprint, row } of findRowsByFingerprint([liveRows], segment, new Set(fingerprints)))
      yield resolveChanged(fingerprint, row);
}

const getChange = ({ witnessedChange, insertion }: ChangePair): SegmentChange =>
  (witnessedChange ?? insertion) as SegmentChange;

/** `liveRow` is the live row that has the deleted row's id now, if there is one. */
function resolveDeleted(candidate: Candidate, liveRow: StoredRow | null): Resolution {
  const { id, insertion, witnessed = null } = candidate;
  const witnessedChange = getChange(candidate);
  // A row that was moved ahead may have been witnessed there too. The first to be witnessed is the true one.
  if (liveRow && liveRow[1] <= witnessedChange.at && !insertion) return { id, repair: "id-taken" };
  return { id, repair: { witnessed, found: liveRow, range: (insertion ?? witnessedChange).segment.range } };
}

/** Returns the total length of the row's values, in UTF-16 code units. */
export const getRowLength = (row: StoredRow | null | undefined): number =>
  row?.reduce((sum, value) => sum + String(value).length, 0) ?? 0;

/** Groups `items` into batches, each of which ends with the item that takes its total size to `maxSize`. */
export async function* batchBySize<Item>(
  items: AsyncIterable<Item>,
  getSize: (item: Item) => number,
  maxSize: number,
): AsyncGenerator<Item[]> {
  let batch: Item[] = [];
  let size = 0;
  for await (const item of items) {
    batch.push(item);
    size += getSize(item);
    if (size < maxSize) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
