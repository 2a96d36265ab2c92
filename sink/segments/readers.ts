import { computeFingerprints, parseFingerprintName } from "../documents/fingerprints.ts";
import { formatFingerprintsKey } from "../documents/object-keys.ts";
import type { Content } from "../documents/seal.ts";
import { fromUtf8, NEWLINE } from "../encoding/bytes.ts";
import type { Day } from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import { iterateLines, joinLines, type Lines, parseLine, type StoredRow, splitLines } from "../encoding/line.ts";
import { getFirstCopyKey, readUnverifiedCopy } from "../storage/copies.ts";
import { readObject, type SinkReader, withReadAhead } from "../storage/reader.ts";
import type { Stores } from "../trust/chain.ts";
import type { Segment, SegmentReader } from "./segment.ts";

/** Returns a reader of lines that are already in memory. */
export const createLinesReader = (lines: Uint8Array[]): SegmentReader => ({ readSegment: () => lines });

/** Returns a reader of the copies bucket. It yields nothing if `copies` is null. */
export const createCopyReader = (copies: SinkReader | null): SegmentReader => ({
  readSegment: ({ day, content }) => (copies ? readUnverifiedCopy(copies, day, content) : []),
});

/** Returns `stores` with read-ahead over the fingerprints and copies of `segments`, which saves calls to the buckets. */
export function withSegmentReadAhead({ sink, copies }: Stores, segments: Segment[]): Stores {
  const nonEmpty = segments.filter(({ content }) => content.rows > 0);
  const fingerprintKeys = nonEmpty.flatMap(({ day, content }) =>
    content.fingerprints ? formatFingerprintsKey(day, content.fingerprints) : [],
  );
  const copyKeys = nonEmpty.map(({ day, content }) => getFirstCopyKey(day, content));
  return { sink: withReadAhead(sink, fingerprintKeys), copies: copies && withReadAhead(copies, copyKeys) };
}

/** Returns the stored fingerprints of `content`, or null unless they have its signed hash. */
export async function readStoredFingerprints(sink: SinkReader, day: Day, content: Content): Promise<string[] | null> {
  const bytes = content.fingerprints && (await readObject(sink, formatFingerprintsKey(day, content.fingerprints)));
  return bytes && (await hashBytes(bytes)) === content.fingerprints ? splitLines(bytes) : null;
}

export interface FoundRow {
  fingerprint: string;
  row: StoredRow;
  byteCount: number;
}

/**
 * Searches `readers` in order for the rows whose fingerprints are in `missing`, and deletes each one that it
 * yields from that set. The fingerprint proves the row, so no reader has to be trusted.
 */
export async function* findRowsByFingerprint(
  readers: SegmentReader[],
  segment: Segment,
  missing: Set<string>,
): AsyncGenerator<FoundRow> {
  for (const reader of readers) if (missing.size > 0) yield* matchFingerprints(reader.readSegment(segment), missing);
}

/** `findRowsByFingerprint` for one sequence of lines. It stops reading once `missing` is empty. */
export async function* matchFingerprints(lines: Lines, missing: Set<string>): AsyncGenerator<FoundRow> {
  if (missing.size === 0) return;
  const idPrefixes = new Set(
    missing.values().map((fingerprint) => getIdPrefix(JSON.stringify([parseFingerprintName(fingerprint).id]))),
  );
  for await (const slice of sliceLines(lines)) {
    // Hashing is the expensive step, so only lines with a matching id prefix are hashed.
    const candidates = joinLines(
      fromUtf8(slice)
        .split("\n")
        .filter((line) => idPrefixes.has(getIdPrefix(line))),
    );
    const fingerprints = await computeFingerprints([candidates]);
    for (const [index, line] of [...iterateLines(candidates)].entries()) {
      const fingerprint = fingerprints[index] as string;
      const row = missing.has(fingerprint) && parseLine(line);
      if (!row) continue;
      missing.delete(fingerprint);
      yield { fingerprint, row, byteCount: line.length };
      if (missing.size === 0) return;
    }
  }
}

/** Lines are decoded and hashed in slices of about this size, which bounds the memory of a search. */
const SLICE_BYTES = 1_000_000;

async function* sliceLines(lines: Lines): AsyncGenerator<Uint8Array> {
  for await (const chunk of lines) {
    for (let start = 0, end = 0; start < chunk.length; start = end) {
      end = chunk.indexOf(NEWLINE, start + SLICE_BYTES) + 1 || chunk.length;
      yield chunk.subarray(start, end);
    }
  }
}

/** Returns the part of a line's id that even a truncated fingerprint has, up to any escape sequence. */
const getIdPrefix = (line: string): string | undefined => /^\["[^"\\]{0,40}/.exec(line)?.[0];
