import { sha256 } from "./ids.ts";
import type { CheckedRow } from "./row.ts";
import type { Extent, ScratchFile } from "./scratch-file.ts";

// Finds duplicate rows without keeping every key in memory. Keys are partitioned into 256 buckets on disk, and equal
// keys share a bucket, so only one bucket is loaded at a time.

const BLOCK_ENTRIES = 256;
type Entry = [key: string, content: string, rowIndex: number, location: number];

export class DuplicateCounter {
  readonly #buckets: Record<string, { blocks: Extent[]; buffered: Entry[] }> = {};
  #rowCount = 0;

  /** A row's key is its id, or its content hash if it has none. `location` is its line or record number. */
  add(file: ScratchFile, { inputId, hash }: CheckedRow, location: number): void {
    const key = inputId === null ? hash : sha256(`id ${inputId}`);
    const bucket = this.#buckets[key.slice(0, 2)] ?? { blocks: [], buffered: [] };
    this.#buckets[key.slice(0, 2)] = bucket;
    bucket.buffered.push([key.slice(0, 32), hash.slice(0, 16), this.#rowCount++, location]);
    if (bucket.buffered.length === BLOCK_ENTRIES)
      bucket.blocks.push(file.append(JSON.stringify(bucket.buffered.splice(0))));
  }

  /**
   * Returns, for each row, the number of earlier rows with its key, or the negated `location` of the first if its
   * content differs.
   */
  count(file: ScratchFile): Int32Array {
    const occurrences = new Int32Array(this.#rowCount);
    for (const { blocks, buffered } of Object.values(this.#buckets)) {
      const seen = new Map<string, { content: string; location: number; count: number }>();
      for (const block of file.readEach([...blocks, file.append(JSON.stringify(buffered))])) {
        for (const [key, content, rowIndex, location] of JSON.parse(block) as Entry[]) {
          const first = seen.get(key);
          if (first) occurrences[rowIndex] = first.content === content ? ++first.count : -first.location;
          else seen.set(key, { content, location, count: 0 });
        }
      }
    }
    return occurrences;
  }
}
