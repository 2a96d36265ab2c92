import { getRowName } from "../../../sink/documents/fingerprints.ts";
import type { Part } from "../../../sink/documents/seal.ts";
import { NEWLINE } from "../../../sink/encoding/bytes.ts";
import { createHasher } from "../../../sink/encoding/hash.ts";
import {
  AUDIT_DIGEST_MAX_ROWS,
  getRowKey,
  PART_MAX_BYTES,
  parseLine,
  type RowKey,
} from "../../../sink/encoding/line.ts";
import type { Segment, SegmentReader } from "../../../sink/segments/segment.ts";
import type { PartOutput } from "./outputs.ts";

/** More than any well-formed key takes as JSON. */
const KEY_MAX_LENGTH = 1100;
/** A longer key ends a part only if the part is this many times its size, which keeps a seal small. */
const PART_BYTES_PER_KEY_BYTE = 5000;

export type StoredPart<Fields> = Pick<Part, "rows" | "bytes" | "digest" | "last"> & Fields;

/** Digests one part's lines, and passes them to an output. */
export class PartBuilder<Fields> {
  rows = 0;
  bytes = 0;
  readonly #output: PartOutput<Fields>;
  readonly #hasher = createHasher();
  #digest: string | undefined;
  #lastLine: Uint8Array = new Uint8Array();

  constructor(output: PartOutput<Fields>) {
    this.#output = output;
  }

  /** `lines` must end at the end of a line. */
  async addLines(lines: Uint8Array): Promise<void> {
    await this.#addUntil(lines, () => null);
  }

  /** Adds lines up to the row that fills the part. Returns the bytes that it took, and that row's key. */
  fillPart(lines: Uint8Array): Promise<{ byteCount: number; endKey: RowKey | null }> {
    return this.#addUntil(lines, (start, end) =>
      this.#isFull() ? this.acceptEndKey(parseExactKey(lines.subarray(start, end))) : null,
    );
  }

  /** Returns `key` if the part is full and may end there, or else null. */
  acceptEndKey(key: RowKey | null | undefined): RowKey | null {
    const maxLength = Math.max(KEY_MAX_LENGTH, this.bytes / PART_BYTES_PER_KEY_BYTE);
    return key && this.#isFull() && JSON.stringify(key).length <= maxLength ? key : null;
  }

  /** No line may be added after this. */
  async getDigest(): Promise<string> {
    this.#digest ??= await this.#hasher.digestHex();
    return this.#digest;
  }

  /** A part with no `endKey` runs to the end of its window, so its last key is informative, and may be truncated. */
  async storePart(endKey?: RowKey): Promise<StoredPart<Fields>> {
    const { rows, bytes } = this;
    const { at, id } = getRowName(parseLine(this.#lastLine));
    const last: RowKey | null = endKey ?? (rows > 0 ? [at, id] : null);
    const part = { rows, bytes, digest: await this.getDigest(), last };
    return { ...part, ...(await this.#output.finish(part)) };
  }

  async #addUntil(
    lines: Uint8Array,
    getEndKey: (start: number, end: number) => RowKey | null,
  ): Promise<{ byteCount: number; endKey: RowKey | null }> {
    let [start, end] = [0, 0];
    let endKey: RowKey | null = null;
    while (end < lines.length && !endKey) {
      [start, end] = [end, lines.indexOf(NEWLINE, end) + 1 || lines.length];
      this.rows++;
      this.bytes += end - start;
      endKey = getEndKey(start, end);
    }
    if (end > 0) {
      this.#lastLine = lines.subarray(start, end);
      await this.#hasher.update(lines.subarray(0, end));
      await this.#output.add(lines.subarray(0, end));
    }
    return { byteCount: end, endKey };
  }

  #isFull(): boolean {
    return this.rows >= AUDIT_DIGEST_MAX_ROWS || this.bytes >= PART_MAX_BYTES;
  }
}

/** A line has U+FFFD for bytes that are not UTF-8, so it cannot give such a key exactly. */
function parseExactKey(line: Uint8Array): RowKey | null {
  const row = parseLine(line);
  return row && !getRowKey(row).join().includes("\ufffd") ? getRowKey(row) : null;
}

/** Stores `segment` as one part, from the first of `readers` whose lines match `expected`. Returns null if none does. */
export async function storeMatchingPart<Fields>(
  readers: SegmentReader[],
  segment: Segment,
  createOutput: () => PartOutput<Fields>,
  expected: { digest: string | null; bytes?: number } = segment.content,
): Promise<StoredPart<Fields> | null> {
  for (const reader of readers) {
    const builder = new PartBuilder(createOutput());
    for await (const lines of reader.readSegment(segment)) {
      await builder.addLines(lines);
      if (builder.bytes > (expected.bytes ?? Number.POSITIVE_INFINITY)) break;
    }
    if ((await builder.getDigest()) === expected.digest) return builder.storePart();
  }
  return null;
}
