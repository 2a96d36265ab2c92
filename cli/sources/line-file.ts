import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { NEWLINE } from "../../sink/encoding/bytes.ts";
import { encodeKeyBytes, getRowKey, parseLine, type RowKey } from "../../sink/encoding/line.ts";
import { CliError } from "../errors.ts";

const CHUNK_BYTES = 256 * 1024;
const PROBE_BYTES = 1024;
/** More than the widest row that D1 stores, with every byte escaped. */
const LINE_MAX_BYTES = 16 * 1024 * 1024;
const BYTE_ORDER_MARK = Buffer.from("\ufeff");
const CARRIAGE_RETURN = 0x0d;

export interface Line {
  start: number;
  end: number;
  /** Null if the line is not a row. */
  key: RowKey | null;
}

/**
 * A file of canonical lines in key order, read in flat memory. An editor's byte order mark, CRLF and
 * last newline make no difference: none of them can be part of a row.
 */
export class LineFile {
  readonly start: number;
  readonly end: number;
  readonly #fd: number;

  constructor(path: string) {
    this.#fd = openSync(path, "r");
    const stats = fstatSync(this.#fd);
    if (!stats.isFile()) throw new CliError(`${path} is not a file. Rows cannot be read from a pipe or a directory.`);
    this.start = this.#readBytes(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0;
    const tailStart = Math.max(this.start, stats.size - PROBE_BYTES);
    const tail = this.#readBytes(tailStart, PROBE_BYTES);
    this.end = tailStart + tail.findLastIndex((byte) => byte !== NEWLINE && byte !== CARRIAGE_RETURN) + 1;
  }

  [Symbol.dispose](): void {
    closeSync(this.#fd);
  }

  /** Yields the lines between two offsets, as they were exported. Each chunk overwrites the previous one. */
  *readCanonical(from: number, to: number): Generator<Uint8Array> {
    let offset = from;
    for (const chunk of this.#readChunks(from, to, CHUNK_BYTES)) {
      offset += chunk.length;
      const lines = offset === this.end ? Buffer.concat([chunk, Buffer.of(NEWLINE)]) : chunk;
      yield lines.includes(CARRIAGE_RETURN)
        ? Buffer.from(lines.toString("latin1").replaceAll("\r\n", "\n"), "latin1")
        : lines;
    }
  }

  /** Yields the lines that start at or after `from`, and before `to`. */
  *readLines(from: number, to: number, chunkBytes = CHUNK_BYTES): Generator<Line> {
    // Reading from one byte earlier shows whether `from` is the start of a line.
    let offset = Math.max(this.start, from - 1);
    for (const chunk of this.#readChunks(offset, this.end, chunkBytes)) {
      for (let index = 0; index < chunk.length;) {
        if (offset >= to) return;
        const line = chunk.subarray(index, chunk.indexOf(NEWLINE, index) + 1 || chunk.length);
        if (offset >= from) {
          const row = parseLine(line);
          yield { start: offset, end: offset + line.length, key: row && getRowKey(row) };
        }
        index += line.length;
        offset += line.length;
      }
    }
  }

  /** Returns the offset of the first row after `key`. */
  findOffsetAfter([at, id]: RowKey): number {
    const [atBytes, idBytes] = [toExportedBytes(at), toExportedBytes(id)];
    return this.#searchOffset(
      (key) => (atBytes.compare(Buffer.from(key[0])) || idBytes.compare(Buffer.from(key[1]))) >= 0,
    );
  }

  /** Returns the offset of the first row at or after `time`. */
  findOffsetAtTime(time: string): number {
    return this.#searchOffset(([at]) => at < time);
  }

  /** Returns the last line, which may not be a row. */
  readLastLine(): Line | undefined {
    for (let tailBytes = PROBE_BYTES; ; tailBytes *= 2) {
      const last = [...this.readLines(Math.max(this.start, this.end - tailBytes), this.end)].at(-1);
      if (last || tailBytes >= Math.min(this.end, LINE_MAX_BYTES)) return last;
    }
  }

  /**
   * Always searches the whole file. A later bound then never gives an earlier offset, even among lines
   * that are out of order, so neighbouring ranges leave no byte between them.
   */
  #searchOffset(isBefore: (key: RowKey) => boolean): number {
    let [low, high] = [this.start, this.end];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const row = this.#readFirstRow(middle, high);
      if (row?.key && isBefore(row.key)) low = row.end;
      else high = middle;
    }
    return low;
  }

  #readFirstRow(from: number, to: number): Line | null {
    for (const line of this.readLines(from, to, PROBE_BYTES)) if (line.key) return line;
    return null;
  }

  /** Each ends at a line's end, unless the line is too long to be a row. They share one buffer, which halves the time. */
  *#readChunks(from: number, to: number, chunkBytes: number): Generator<Buffer> {
    for (let offset = from, buffer = Buffer.allocUnsafe(chunkBytes); offset < to;) {
      const byteCount = Math.min(buffer.length, to - offset);
      const chunk = this.#readBytes(offset, byteCount, buffer);
      if (chunk.length < byteCount) throw new CliError("A file of rows was truncated while it was being read.");
      const length = offset + byteCount === to ? byteCount : chunk.lastIndexOf(NEWLINE) + 1;
      if (length === 0 && buffer.length < LINE_MAX_BYTES) buffer = Buffer.allocUnsafe(2 * buffer.length);
      else {
        yield chunk.subarray(0, length || byteCount);
        offset += length || byteCount;
      }
    }
  }

  #readBytes(offset: number, length: number, buffer = Buffer.allocUnsafe(length)): Buffer {
    return buffer.subarray(0, readSync(this.#fd, buffer, 0, length, offset));
  }
}

/** Returns one field of a key as an export shows it, with U+FFFD for bytes that are not UTF-8. */
const toExportedBytes = (text: string): Buffer => Buffer.from(Buffer.from(encodeKeyBytes(text)).toString());
