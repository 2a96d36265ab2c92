import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export type Extent = [start: number, length: number];

/** An append-only temporary file. It is unlinked once open, so it is removed however the process exits. */
export class ScratchFile {
  readonly #descriptor: number;
  #size = 0;

  constructor() {
    const path = join(tmpdir(), `signpost-audit-${randomUUID()}`);
    this.#descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
  }

  append(text: string): Extent {
    const bytes = Buffer.from(text);
    writeFileSync(this.#descriptor, bytes);
    this.#size += bytes.length;
    return [this.#size - bytes.length, bytes.length];
  }

  *readEach(extents: Extent[]): Generator<string> {
    for (const [start, length] of extents) {
      const bytes = Buffer.allocUnsafe(length);
      if (readSync(this.#descriptor, bytes, 0, length, start) < length)
        throw new Error("The scratch file is truncated.");
      yield bytes.toString();
    }
  }

  [Symbol.dispose](): void {
    closeSync(this.#descriptor);
  }
}
