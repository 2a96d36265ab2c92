import type { SinkStore } from "./bucket.ts";
import { withRetries } from "./retry.ts";

/**
 * Creates `key`. Returns null if the key now has `bytes`, or else the conflicting object's bytes.
 *
 * After any result but success the key is read back, because a locked bucket throws if the key
 * exists, and a put that reported failure may have committed.
 */
export function createObject(store: SinkStore, key: string, bytes: Uint8Array): Promise<Uint8Array | null> {
  return withRetries(async () => {
    let failure: unknown = new Error(`R2 rejected the put of ${key}, but has no object with that key`);
    try {
      if (await store.create(key, bytes)) return null;
    } catch (error) {
      failure = error;
    }
    const [existing] = await store.read([key]);
    if (!existing) throw failure;
    return existing.length === bytes.length && existing.every((byte, index) => byte === bytes[index]) ? null : existing;
  });
}
