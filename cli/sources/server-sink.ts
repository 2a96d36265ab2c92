import pLimit from "p-limit";
import { AMENDMENTS_PREFIX, REPORTS_PREFIX, SEALS_PREFIX, SPARES_PREFIX } from "../../sink/documents/object-keys.ts";
import { isDay } from "../../sink/encoding/days.ts";
import type { VerifierKey } from "../../sink/encoding/keys.ts";
import { OBJECT_MAX_BYTES, type SinkReader, withCache } from "../../sink/storage/reader.ts";
import { type Chain, openChain } from "../../sink/trust/chain.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { encodeCursor } from "../../workers/contract/cursor.ts";
import { PAGE_MAX_ROWS } from "../../workers/contract/limits.ts";
import type { Bucket } from "../../workers/contract/witness.ts";
import { CliError } from "../errors.ts";

// A server's buckets, as a verification reads them. Nothing that the server says is trusted.

export const PARALLEL_REQUESTS = 6;
const OBJECTS_PER_READ = 32;

export async function openServerChain(client: AuditClient, key: VerifierKey): Promise<Chain> {
  // Each signed object is fetched once, so a server cannot show one version to one check and another to the next.
  const sink = withCache(
    openServerBucket(client, "sink"),
    [SEALS_PREFIX, AMENDMENTS_PREFIX, REPORTS_PREFIX, SPARES_PREFIX],
    Number.POSITIVE_INFINITY,
  );
  const stores = { sink, copies: openServerBucket(client, "copies") };
  let chain = await openChain(stores, { key }, Date.now());
  if (!chain.head && !chain.report) {
    const { witnessSince, keys } = await client.witness();
    const replaced = keys?.current === key.text && keys.retired.at(-1);
    if (replaced) {
      const advice =
        "so nothing can be checked with it yet. The witness signs with it at its next run; until then, pin the key that it replaces.";
      throw new CliError(`The server says that the pinned key is new and has signed nothing, ${advice}`);
    }
    // An emptied sink no longer says which days it should hold.
    if (witnessSince && isDay(witnessSince)) chain = await openChain(stores, { key, witnessSince }, chain.nowMs);
  }
  return chain;
}

function openServerBucket(client: AuditClient, bucket: Bucket): SinkReader {
  const connections = pLimit(PARALLEL_REQUESTS);
  const download = async (key: string): Promise<Uint8Array | null> =>
    (await client.sinkObject(key, bucket))?.subarray(0, OBJECT_MAX_BYTES) ?? null;
  return {
    async list({ prefix, after, limit }) {
      const query = {
        prefix,
        limit: Math.min(limit, PAGE_MAX_ROWS),
        cursor: after ? encodeCursor([bucket, prefix], after) : undefined,
      };
      const { objects, next } = await client.sinkPage(query, bucket);
      let last = after ?? "";
      for (const { key } of objects) {
        if (Buffer.compare(Buffer.from(key), Buffer.from(last)) <= 0)
          throw new CliError("The server lists the sink out of order, so nothing was checked.");
        last = key;
      }
      return { objects, next: next === null || objects.length === 0 ? null : last };
    },
    read: (keys) => connections.map(keys.slice(0, OBJECTS_PER_READ), download),
  };
}
