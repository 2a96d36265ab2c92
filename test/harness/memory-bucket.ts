import { setImmediate } from "node:timers/promises";

const MAX_KEY_BYTES = 1024;
const MAX_KEYS_PER_CALL = 1000;

const getMetadata = ({ key, bytes, uploaded }) => ({ key, size: bytes.length, uploaded });

/** Yields to the event loop, as a real call does, so that concurrent invocations interleave. Then validates `keys`. */
async function beginCall(operation, keys) {
  await setImmediate();
  if (keys.some((key) => Buffer.byteLength(key) > MAX_KEY_BYTES))
    throw new Error(`${operation}: The specified object name is not valid. (10020)`);
}

/** The subset of R2Bucket that the product uses. stores.test.ts compares it with workerd's. */
export class MemoryBucket {
  /** Sorted as R2 lists them: by the UTF-8 bytes of the key. */
  #objects = [];

  async get(key, { range = undefined } = {}) {
    await beginCall("get", [key]);
    const object = this.#objects[this.#findIndex(key)];
    if (object?.key !== key) return null;
    const bytes = range ? object.bytes.slice(range.offset, range.offset + range.length) : object.bytes.slice();
    return {
      ...getMetadata(object),
      get body() {
        return new Response(bytes).body;
      },
      arrayBuffer: async () => bytes.buffer,
    };
  }

  /** Returns null if `onlyIf` is given and the key exists. */
  async put(key, value, { onlyIf = undefined } = {}) {
    if (onlyIf && onlyIf.etagDoesNotMatch !== "*") throw new Error('onlyIf supports only etagDoesNotMatch: "*".');
    const bytes = new Uint8Array(Buffer.from(value));
    await beginCall("put", [key]);
    const index = this.#findIndex(key);
    const exists = this.#objects[index]?.key === key;
    if (exists && onlyIf) return null;
    const object = { key, encodedKey: Buffer.from(key), bytes, uploaded: new Date() };
    this.#objects.splice(index, Number(exists), object);
    return getMetadata(object);
  }

  async delete(keys) {
    await beginCall("delete", keys);
    if (keys.length > MAX_KEYS_PER_CALL) throw new Error(`delete: ${keys.length} keys exceed ${MAX_KEYS_PER_CALL}.`);
    const deletedKeys = new Set(keys);
    this.#objects = this.#objects.filter(({ key }) => !deletedKeys.has(key));
  }

  async list({ prefix = "", limit = MAX_KEYS_PER_CALL, cursor = undefined, startAfter = undefined } = {}) {
    await beginCall("list", []);
    if (!(limit >= 1 && limit <= MAX_KEYS_PER_CALL))
      throw new Error(`list: MaxKeys params must be positive integer <= ${MAX_KEYS_PER_CALL}. (10022)`);
    const lastKey = cursor === undefined ? startAfter : Buffer.from(cursor, "base64").toString();
    // Appending NUL gives the smallest key that sorts after `lastKey`.
    const start = Math.max(this.#findIndex(prefix), lastKey === undefined ? 0 : this.#findIndex(`${lastKey}\0`));
    const matches = this.#objects.slice(start, start + limit + 1).filter(({ key }) => key.startsWith(prefix));
    const objects = matches.slice(0, limit).map(getMetadata);
    if (matches.length <= limit) return { objects, truncated: false };
    return { objects, truncated: true, cursor: Buffer.from(objects.at(-1).key).toString("base64") };
  }

  /** Returns the index of the first object whose key does not sort before `key`. */
  #findIndex(key) {
    const encodedKey = Buffer.from(key);
    let [low, high] = [0, this.#objects.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#objects[middle].encodedKey.compare(encodedKey) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
