import { gunzipSync, gzipSync } from "node:zlib";
import { concatBytes } from "@noble/hashes/utils.js";
import { formatChunkListKey, formatCopyKey } from "../documents/object-keys.ts";
import type { Content } from "../documents/seal.ts";
import { fromUtf8, toUtf8, tryOrNull } from "../encoding/bytes.ts";
import type { Day } from "../encoding/days.ts";
import { createHasher, hashBytes } from "../encoding/hash.ts";
import type { Lines } from "../encoding/line.ts";
import type { CopiesStore } from "./bucket.ts";
import { createObject } from "./create-object.ts";
import { OBJECT_MAX_BYTES, readObject, type SinkReader } from "./reader.ts";

// The copy of a part's lines. It is named by their digest, so a seal, a checkpoint and an amendment all find it the same way.

/** A larger part is copied in chunks, so that neither writing nor reading it buffers more than this. */
const CHUNK_BYTES = 8_000_000;

/** The gzipped bytes to request per call. A request to the API Worker has too few calls to read chunks singly. */
const READ_TARGET_BYTES = 12_000_000;

/** The fastest level takes under half the time of the usual one, and its output is about a sixth larger. */
const GZIP = { level: 1, chunkSize: 256 * 1024 };

const isChunked = ({ bytes }: Pick<Content, "bytes">): boolean => bytes > CHUNK_BYTES;

/** Returns the first key to read for a part's copy. */
export const getFirstCopyKey = (day: Day, content: Pick<Content, "bytes" | "digest">): string =>
  (isChunked(content) ? formatChunkListKey : formatCopyKey)(day, content.digest);

/** Returns every key of a part's copy, according to its stored chunk list. */
export async function listCopyKeys(copies: SinkReader, day: Day, content: Content): Promise<string[]> {
  const chunks = isChunked(content) ? await readChunkHashes(copies, day, content) : [];
  return [getFirstCopyKey(day, content), ...chunks.map((hash) => formatCopyKey(day, hash))];
}

/** Yields the readable chunks of a copy. The caller must check the lines against a fingerprint or a digest. */
export async function* readUnverifiedCopy(copies: SinkReader, day: Day, content: Content): AsyncGenerator<Uint8Array> {
  const keys = (await readChunkHashes(copies, day, content)).map((hash) => formatCopyKey(day, hash));
  // A store may return 30 MB per call, so the largest chunk so far determines how many keys the next call gets.
  for (let start = 0, maxChunkBytes = 0; start < keys.length;) {
    const keyCount = Math.max(2, Math.floor(READ_TARGET_BYTES / (maxChunkBytes || CHUNK_BYTES)));
    const chunks = await copies.read(keys.slice(start, start + keyCount));
    start += chunks.length;
    maxChunkBytes = Math.max(maxChunkBytes, ...chunks.map((bytes) => bytes?.length ?? 0));
    while (chunks.length > 0) {
      const lines = tryGunzip(chunks.shift() ?? null);
      if (lines) yield lines;
    }
  }
}

/** Returns the copy's lines if they have the part's digest, and otherwise null. */
export async function readVerifiedCopy(copies: SinkReader, day: Day, content: Content): Promise<Lines | null> {
  if (content.rows === 0) return [];
  const chunks = await readChunkHashes(copies, day, content);
  const readChunk = async (hash: string): Promise<Uint8Array | null> => {
    const lines = tryGunzip(await readObject(copies, formatCopyKey(day, hash)));
    return lines && (await hashBytes(lines)) === hash ? lines : null;
  };
  if (!isChunked(content)) return readChunk(content.digest).then((lines) => lines && [lines]);

  const hasher = createHasher();
  for (const hash of chunks) {
    const lines = await readChunk(hash);
    if (!lines) return null;
    await hasher.update(lines);
  }
  if ((await hasher.digestHex()) !== content.digest) return null;
  return (async function* () {
    for (const hash of chunks) {
      const lines = await readChunk(hash);
      if (!lines) throw new Error(`${formatCopyKey(day, hash)} changed while it was being read.`);
      yield lines;
    }
  })();
}

async function readChunkHashes(copies: SinkReader, day: Day, content: Content): Promise<string[]> {
  if (!isChunked(content)) return content.rows > 0 ? [content.digest] : [];
  const list = await readObject(copies, formatChunkListKey(day, content.digest));
  // No two adjacent chunks fit in one, which bounds the length of a valid list.
  const maxChunkCount = 2 * Math.ceil(content.bytes / CHUNK_BYTES) + 1;
  return (
    (list &&
      fromUtf8(list)
        .match(/^[0-9a-f]{64}$/gm)
        ?.slice(0, maxChunkCount)) ??
    []
  );
}

/** Writes the copy of one part, as its lines arrive. */
export class CopyWriter {
  readonly #copies: CopiesStore;
  readonly #day: Day;
  readonly #chunkHashes: string[] = [];
  #buffer: Uint8Array[] = [];
  #bufferBytes = 0;

  constructor(copies: CopiesStore, day: Day) {
    this.#copies = copies;
    this.#day = day;
  }

  /** `lines` must end at the end of a line. */
  async add(lines: Uint8Array): Promise<void> {
    if (this.#bufferBytes > 0 && this.#bufferBytes + lines.length > CHUNK_BYTES) await this.#storeChunk();
    this.#buffer.push(lines);
    this.#bufferBytes += lines.length;
  }

  async finish(content: Content): Promise<void> {
    if (content.rows === 0) return;
    if (!isChunked(content)) return this.#storeChunk(content.digest);
    await this.#storeChunk();
    await this.#storeObject(formatChunkListKey(this.#day, content.digest), toUtf8(`${this.#chunkHashes.join("\n")}\n`));
  }

  async #storeChunk(knownHash?: string): Promise<void> {
    const lines = concatBytes(...this.#buffer.splice(0));
    this.#bufferBytes = 0;
    const hash = knownHash ?? (await hashBytes(lines));
    this.#chunkHashes.push(hash);
    await this.#storeObject(formatCopyKey(this.#day, hash), gzipSync(lines, GZIP));
  }

  /** A key is the hash of its lines, so an existing object with other bytes is corrupt, and is replaced. */
  async #storeObject(key: string, bytes: Uint8Array): Promise<void> {
    if (!(await createObject(this.#copies, key, bytes))) return;
    await this.#copies.remove([key]);
    await createObject(this.#copies, key, bytes);
  }
}

/** Returns null if `bytes` is not gzip, or decompresses to more than any chunk. */
const tryGunzip = (bytes: Uint8Array | null): Uint8Array | null =>
  bytes && tryOrNull(() => gunzipSync(bytes, { ...GZIP, maxOutputLength: OBJECT_MAX_BYTES }));
