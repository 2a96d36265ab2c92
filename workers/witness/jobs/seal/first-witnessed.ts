import type { Period } from "../../../../sink/documents/seal.ts";
import { createHasher } from "../../../../sink/encoding/hash.ts";
import { filterLinesByKey, type KeyRange, type RowKey } from "../../../../sink/encoding/line.ts";
import { withSegmentReadAhead } from "../../../../sink/segments/readers.ts";
import type { Segment } from "../../../../sink/segments/segment.ts";
import { readVerifiedCopy } from "../../../../sink/storage/copies.ts";
import type { SinkReader } from "../../../../sink/storage/reader.ts";
import type { Buckets, LogAccess } from "../../core/services.ts";
import { type Chunk, readLiveChunks } from "../../parts/split.ts";

/**
 * Yields the rows of `range` as they were first witnessed: from the copies where checkpoint `segments` cover them,
 * and from D1 elsewhere. A segment whose copy is missing and whose live rows differ is added to `unproven`.
 */
export async function* readFirstWitnessed(
  services: LogAccess & Buckets,
  range: KeyRange & { until: string },
  segments: Segment[],
  unproven: Period[],
): AsyncGenerator<Chunk> {
  const after = range.after ?? null;
  const copies = withSegmentReadAhead(services, segments).copies as SinkReader;
  let readUntil = range.since;
  for (const segment of segments) {
    const { since, until } = segment.range as Period;
    if ((readUntil ?? "") < since) yield* readLiveChunks(services, { since: readUntil, until: since, after });
    readUntil = until;
    if (after && after[0] >= until) continue;
    const allLines =
      (await readVerifiedCopy(copies, segment.day, segment.content)) ?? readLiveFallback(services, segment, unproven);
    let previous: Uint8Array | undefined;
    for await (const lines of after && after[0] >= since ? filterLinesByKey(allLines, { after }) : allLines) {
      if (previous) yield { lines: previous };
      previous = lines;
    }
    if (previous) yield { lines: previous, endKey: segment.range.through ?? ([until, ""] satisfies RowKey) };
  }
  if ((readUntil ?? "") < range.until) yield* readLiveChunks(services, { since: readUntil, until: range.until, after });
}

async function* readLiveFallback(log: LogAccess, segment: Segment, unproven: Period[]): AsyncGenerator<Uint8Array> {
  const hasher = createHasher();
  for await (const { lines } of readLiveChunks(log, segment.range)) {
    await hasher.update(lines);
    yield lines;
  }
  const { since, until } = segment.range as Period;
  if ((await hasher.digestHex()) !== segment.content.digest) unproven.push({ since, until });
}
