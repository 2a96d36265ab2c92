import type { KeyRange, RowKey } from "../../../sink/encoding/line.ts";
import { type PageOptions, readPages } from "../../audit/query/pages.ts";
import type { LogAccess } from "../core/services.ts";
import { PartBuilder, type StoredPart } from "./builder.ts";
import type { PartOutput } from "./outputs.ts";

export interface Chunk {
  lines: Uint8Array;
  /** If known, a key that no row of `lines` exceeds, and that every later row does. */
  endKey?: RowKey | undefined;
}

export async function* readLiveChunks(
  { db, scope }: LogAccess,
  range: KeyRange,
  options?: PageOptions,
): AsyncGenerator<Chunk> {
  for await (const { chunks, last } of readPages(db, scope, range, options))
    yield* chunks.map((lines, index) => ({ lines, endKey: index === chunks.length - 1 ? last : undefined }));
}

export interface SplitOptions<Fields> {
  createOutput(): PartOutput<Fields>;
  /** Each full part is appended here once it is stored, so the caller can resume from it after a stop or an error. */
  fullParts?: StoredPart<Fields>[];
  /** Called after each full part. */
  shouldStop?(endKey: RowKey, partBytes: number): boolean;
}

/** Splits `chunks` into parts, and stores each. Returns all the parts, or null if `shouldStop` ended it. */
export async function storeParts<Fields>(
  chunks: AsyncIterable<Chunk>,
  { createOutput, fullParts = [], shouldStop }: SplitOptions<Fields>,
): Promise<StoredPart<Fields>[] | null> {
  let builder = new PartBuilder(createOutput());
  let pendingStore: Promise<unknown> = Promise.resolve();
  try {
    for await (const chunk of chunks) {
      for (let { lines } = chunk; lines.length > 0;) {
        const filled = await builder.fillPart(lines);
        lines = lines.subarray(filled.byteCount);
        const endKey = filled.endKey ?? builder.acceptEndKey(chunk.endKey);
        if (!endKey) continue;
        await pendingStore;
        // One part is uploaded while the next is hashed.
        pendingStore = builder.storePart(endKey).then((part) => fullParts.push(part));
        pendingStore.catch(() => {}); // Rethrown where it is next awaited.
        if (shouldStop?.(endKey, builder.bytes)) return null;
        builder = new PartBuilder(createOutput());
      }
    }
  } finally {
    await pendingStore;
  }
  return builder.rows > 0 || fullParts.length === 0 ? [...fullParts, await builder.storePart()] : fullParts;
}
