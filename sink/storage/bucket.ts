import type { R2Bucket, R2ListOptions } from "@cloudflare/workers-types";
import { type Listing, type ListRequest, OBJECT_MAX_BYTES, type SinkObject, type SinkReader } from "./reader.ts";
import { withRetries } from "./retry.ts";

/** Workers wait on six connections at a time. */
const PARALLEL_READS = 6;
/** With six objects in flight, this keeps one response under the 32 MiB that an RPC call carries. */
const READ_TARGET_BYTES = 8 * 1024 * 1024;
const R2_PAGE = 1000;
const READ_MAX_BYTES = 30 * 1024 * 1024;

/** The sink in its R2 bucket. `onCall` runs before each R2 call, so that a run can count its subrequests. */
export class SinkStore implements SinkReader {
  readonly #bucket: R2Bucket;
  readonly #onCall: () => void;

  constructor(bucket: R2Bucket, onCall: () => void = () => {}) {
    this.#bucket = bucket;
    this.#onCall = onCall;
  }

  /** R2's pages may be short. They are filled here, because an API request may make only 30 calls to the witness. */
  async list({ prefix, after, limit }: ListRequest): Promise<Listing> {
    const objects: SinkObject[] = [];
    for (let from: R2ListOptions = after ? { startAfter: after } : {}; ;) {
      const page = await this.callBucket(() =>
        this.#bucket.list({ prefix, limit: Math.min(R2_PAGE, limit - objects.length), ...from }),
      );
      objects.push(...page.objects.map(({ key, size, uploaded }) => ({ key, size, uploaded: uploaded.toISOString() })));
      if (!page.truncated) return { objects, next: null };
      if (objects.length >= limit) return { objects, next: objects.at(-1)?.key ?? null };
      from = { cursor: page.cursor };
    }
  }

  async read(keys: string[]): Promise<(Uint8Array | null)[]> {
    const objects: (Uint8Array | null)[] = [];
    let nextIndex = 0;
    let bytes = 0;
    const readRemaining = async (): Promise<void> => {
      while (nextIndex < keys.length && bytes < READ_TARGET_BYTES) {
        const index = nextIndex++;
        const object = await this.#readObject(keys[index] as string);
        objects[index] = object;
        bytes += object?.length ?? 0;
      }
    };
    await Promise.all(Array.from({ length: PARALLEL_READS }, readRemaining));
    while (bytes > READ_MAX_BYTES) bytes -= objects.pop()?.length ?? 0;
    return objects;
  }

  /** Opens an object of any size as a stream. */
  async open(key: string): Promise<{ size: number; body: ReadableStream } | null> {
    const object = await this.callBucket(() => this.#bucket.get(key));
    return object && { size: object.size, body: object.body as unknown as ReadableStream };
  }

  /** The only way that an object is written. It never replaces an object: false means that the key exists. */
  async create(key: string, bytes: Uint8Array): Promise<boolean> {
    this.#onCall();
    return (await this.#bucket.put(key, bytes, { onlyIf: { etagDoesNotMatch: "*" } })) !== null;
  }

  #readObject(key: string): Promise<Uint8Array | null> {
    return this.callBucket(async () => {
      let object = await this.#bucket.get(key);
      if (object && object.size > OBJECT_MAX_BYTES) {
        await object.body.cancel();
        this.#onCall();
        object = await this.#bucket.get(key, { range: { offset: 0, length: OBJECT_MAX_BYTES } });
      }
      return object && new Uint8Array(await object.arrayBuffer());
    });
  }

  protected callBucket<T>(call: () => Promise<T>): Promise<T> {
    return withRetries(() => {
      this.#onCall();
      return call();
    });
  }
}

export class CopiesBucketError extends Error {}

const throwCopiesError = (error: unknown): never => {
  throw new CopiesBucketError(`The copies bucket failed: ${error instanceof Error ? error.message : String(error)}`);
};

/** The copies bucket. Unlike the sink, it allows the deletions that retention and erasure need. */
export class CopiesStore extends SinkStore {
  readonly #bucket: R2Bucket;

  constructor(bucket: R2Bucket, onCall?: () => void) {
    super(bucket, onCall);
    this.#bucket = bucket;
  }

  override create(key: string, bytes: Uint8Array): Promise<boolean> {
    return super.create(key, bytes).catch(throwCopiesError);
  }

  protected override callBucket<T>(call: () => Promise<T>): Promise<T> {
    return super.callBucket(call).catch(throwCopiesError);
  }

  async remove(keys: string[]): Promise<void> {
    for (let start = 0; start < keys.length; start += R2_PAGE)
      await this.callBucket(() => this.#bucket.delete(keys.slice(start, start + R2_PAGE)));
  }
}
