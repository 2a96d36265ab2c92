import { computeFingerprints } from "../documents/fingerprints.ts";
import type { Content } from "../documents/seal.ts";
import { createHasher } from "../encoding/hash.ts";
import { createCopyReader, createLinesReader, readStoredFingerprints } from "../segments/readers.ts";
import type { RowSource } from "../segments/row-source.ts";
import type { Segment } from "../segments/segment.ts";
import { CopiesBucketError } from "../storage/bucket.ts";
import { readVerifiedCopy } from "../storage/copies.ts";
import type { Stores } from "../trust/chain.ts";
import { type Diff, diffWithCopy, diffWithFingerprints } from "./diff.ts";
import type { ValueReaders } from "./row-values.ts";

/** A live segment up to this size is buffered while it is digested, so that naming its rows needs no second read. */
export const BUFFER_MAX_BYTES = 8_000_000;

/** The result of a first pass over a segment's lines. Each field is null if the segment was too large for it. */
export interface SegmentRead {
  digest: string | null;
  buffer: Uint8Array[] | null;
}

export async function digestSegment(source: RowSource, segment: Segment): Promise<SegmentRead> {
  const maxBytes = Math.max(BUFFER_MAX_BYTES, ...segment.versions.map(({ bytes }) => bytes));
  const hasher = createHasher();
  let buffer: Uint8Array[] | null = source.kind === "live" ? [] : null;
  let byteCount = 0;
  for await (const chunk of source.readSegment(segment)) {
    byteCount += chunk.length;
    if (byteCount > BUFFER_MAX_BYTES) buffer = null;
    if (byteCount > maxBytes) break;
    buffer?.push(chunk);
    await hasher.update(chunk);
  }
  const digest = await hasher.digestHex();
  return { digest: byteCount > maxBytes ? null : digest, buffer };
}

/** Finds the rows by which a segment differs from what was signed. */
export class SegmentComparer {
  readonly #source: RowSource;
  #hasCopiesFailed = false;

  constructor(source: RowSource) {
    this.#source = source;
  }

  /** A file may predate an erasure, so it is compared with each such version, and the smallest difference wins. */
  async diffClosestVersion(
    segment: Segment,
    read: SegmentRead,
    stores: Stores,
  ): Promise<Diff & ValueReaders & { version: number }> {
    const countChanges = ({ changeSets }: Diff): number =>
      changeSets.reduce((sum, { changes }) => sum + (changes.length || Number.POSITIVE_INFINITY), 0);
    let closest = { ...(await this.#diffContent(segment, read, stores)), version: segment.amendments.length };
    for (const [version, { erasure }] of this.#source.kind === "file" ? segment.amendments.entries() : []) {
      if (!erasure) continue;
      const diff = await this.#diffContent({ ...segment, content: segment.versions[version] as Content }, read, stores);
      if (countChanges(diff) < countChanges(closest)) closest = { ...diff, version };
    }
    return closest;
  }

  /** A comparison with the copy is several times faster than fingerprinting every row, so it is tried first. */
  async #diffContent(segment: Segment, { digest, buffer }: SegmentRead, stores: Stores): Promise<Diff & ValueReaders> {
    const { copies } = stores;
    const { day, content } = segment;
    if (copies && buffer && digest && content.bytes <= BUFFER_MAX_BYTES && !this.#hasCopiesFailed) {
      // The fingerprints identify the same rows, so an outage of the copies bucket must not stop the check.
      const copy = await readVerifiedCopy(copies, day, content).catch((error) => {
        if (!(error instanceof CopiesBucketError && content.fingerprints)) throw error;
        this.#hasCopiesFailed = true;
      });
      const diff = copy && (await diffWithCopy(segment, copy, { digest, lines: buffer }));
      if (diff) return diff;
    }
    const after = buffer ? createLinesReader(buffer) : this.#source;
    const expected = await readExpectedFingerprints(stores, segment);
    const diff = await diffWithFingerprints(segment, after.readSegment(segment), expected);
    return { ...diff, before: createCopyReader(copies), after };
  }
}

/** Returns the stored fingerprints, or else those of the verified copy, or else null. */
async function readExpectedFingerprints({ sink, copies }: Stores, { day, content }: Segment): Promise<string[] | null> {
  if (content.rows === 0) return [];
  const stored = await readStoredFingerprints(sink, day, content);
  if (stored) return stored;
  const lines = copies && (await readVerifiedCopy(copies, day, content));
  return lines && computeFingerprints(lines);
}
