export interface SinkObject {
  key: string;
  size: number;
  uploaded: string;
}

export interface ListRequest {
  prefix: string;
  /** List the keys that sort after this one. */
  after?: string | null;
  limit: number;
}

export interface Listing {
  objects: SinkObject[];
  /** The `after` of the next page; null at the end. */
  next: string | null;
}

/** No valid object approaches this size. A larger one is truncated when read, and so is invalid. */
export const OBJECT_MAX_BYTES = 16 * 1024 * 1024;

/**
 * Read access to a sink: the bucket, the witness's RPC entrypoint, the HTTP API or a directory.
 * An absent object is null. An unreadable store throws, which is never treated as absence.
 */
export interface SinkReader {
  /** In ascending order. A page may be short and still have a `next`. */
  list(request: ListRequest): Promise<Listing>;
  /** Returns the objects of a prefix of `keys`, in order: as many as fit one call, and at least one. */
  read(keys: string[]): Promise<(Uint8Array | null)[]>;
}

/** Longer than R2's own pages, which saves calls across a service binding. */
const PAGE_OBJECTS = 20_000;

/** Yields the objects under `prefix` whose keys sort after `after`, until `isPastEnd` returns true. */
export async function* iterateObjects(
  sink: SinkReader,
  { prefix = "", after = null, limit = PAGE_OBJECTS }: Partial<ListRequest>,
  isPastEnd: (key: string) => boolean = () => false,
): AsyncGenerator<SinkObject> {
  let page = await sink.list({ prefix, after, limit });
  for (;;) {
    for (const object of page.objects) {
      if (isPastEnd(object.key)) return;
      yield object;
    }
    if (page.next === null) return;
    page = await sink.list({ prefix, after: page.next, limit: Math.max(limit, 1000) });
  }
}

export const listObjects = (...request: Parameters<typeof iterateObjects>): Promise<SinkObject[]> =>
  Array.fromAsync(iterateObjects(...request));

/** Yields each key with its object, and buffers only one call's results. */
export async function* readObjects(sink: SinkReader, keys: string[]): AsyncGenerator<[string, Uint8Array | null]> {
  for (let readCount = 0; readCount < keys.length;) {
    for (const bytes of await sink.read(keys.slice(readCount))) yield [keys[readCount++] as string, bytes];
  }
}

/** For a search that nearly always ends at the first key: reads that key alone, and the rest in growing batches. */
export async function* readObjectsLazily(
  sink: SinkReader,
  keys: string[],
): AsyncGenerator<[string, Uint8Array | null]> {
  for (let start = 0, count = 1; start < keys.length; start += count, count *= 64)
    yield* readObjects(sink, keys.slice(start, start + count));
}

export async function readObject(sink: SinkReader, key: string): Promise<Uint8Array | null> {
  return (await sink.read([key]))[0] ?? null;
}

/** The memory that a Worker can spare for a cache. The amendments of a large erasure may be many times this. */
const CACHE_MAX_BYTES = 6_000_000;

/**
 * Returns a reader that fetches each object under `prefixes` once, and caches up to `maxBytes`. That saves
 * calls, and every check sees the same bytes.
 */
export function withCache(sink: SinkReader, prefixes: string[], maxBytes = CACHE_MAX_BYTES): SinkReader {
  const cache = new Map<string, Uint8Array>();
  let freeBytes = maxBytes;
  return {
    list: (request) => sink.list(request),
    async read(keys) {
      const uncachedKeys = keys.filter((key) => !cache.has(key));
      const fetched = uncachedKeys[0] === keys[0] ? await sink.read(uncachedKeys) : [];
      const fetchedByKey = new Map(fetched.map((bytes, index) => [uncachedKeys[index], bytes]));
      const end = keys.findIndex((key) => !cache.has(key) && !fetchedByKey.has(key));
      return keys.slice(0, end < 0 ? undefined : end).map((key) => {
        const bytes = cache.get(key) ?? fetchedByKey.get(key) ?? null;
        if (
          bytes &&
          bytes.length <= freeBytes &&
          !cache.has(key) &&
          prefixes.some((prefix) => key.startsWith(prefix))
        ) {
          cache.set(key, bytes);
          freeBytes -= bytes.length;
        }
        return bytes;
      });
    },
  };
}

/** Returns a reader for a caller that will read `keys` in order: reading one also fetches those that follow. */
export function withReadAhead(sink: SinkReader, keys: string[]): SinkReader {
  let fetched = new Map<string | undefined, Uint8Array | null>();
  return {
    list: (request) => sink.list(request),
    async read(requestedKeys) {
      const [key = ""] = requestedKeys;
      if (!fetched.has(key)) {
        const index = keys.indexOf(key);
        if (index < 0) return sink.read(requestedKeys);
        const objects = await sink.read(keys.slice(index));
        fetched = new Map(objects.map((bytes, offset) => [keys[index + offset], bytes]));
      }
      return [fetched.get(key) ?? null];
    },
  };
}
