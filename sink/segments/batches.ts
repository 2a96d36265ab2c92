import { createLinesReader } from "./readers.ts";
import type { RowSource } from "./row-source.ts";
import type { Segment, SegmentReader } from "./segment.ts";

const BATCH_MAX_BYTES = 1_500_000;
const BATCH_MAX_SEGMENTS = 100;

/** Segments that are read in one round trip. */
export interface Batch {
  segments: Segment[];
  bytes: number;
}

/** Groups consecutive small segments. If `source` cannot read batches, each segment is a batch of one. */
export function batchSegments(segments: Segment[], source: RowSource): Batch[] {
  const batches: Batch[] = [];
  for (const segment of segments) {
    const batch = source.readBatch && batches.at(-1);
    if (batch && batch.segments.length < BATCH_MAX_SEGMENTS && batch.bytes + segment.size.bytes <= BATCH_MAX_BYTES) {
      batch.segments.push(segment);
      batch.bytes += segment.size.bytes;
    } else batches.push({ segments: [segment], bytes: segment.size.bytes });
  }
  return batches;
}

/** Returns the lines of a batch's segments, by index. A segment with no entry must be read on its own. */
export const readBatch = async (source: RowSource, segments: Segment[]): Promise<(Uint8Array | null)[]> =>
  (segments.length > 1 && (await source.readBatch?.(segments))) || [];

/** Yields each segment with a reader of its lines. Small segments share a round trip. */
export async function* prefetchSegments(
  source: RowSource,
  segments: Segment[],
): AsyncGenerator<[Segment, SegmentReader]> {
  for (const batch of batchSegments(segments, source)) {
    const buffers = await readBatch(source, batch.segments);
    for (const [index, segment] of batch.segments.entries()) {
      const buffer = buffers[index];
      yield [segment, buffer ? createLinesReader([buffer]) : source];
    }
  }
}
