import type { Signed } from "../documents/document.ts";
import { formatTimestampKey, parseTimestampKey, TIMESTAMPS_PREFIX } from "../documents/object-keys.ts";
import type { Seal } from "../documents/seal.ts";
import { readObjects } from "../storage/reader.ts";
import { type Chain, isPastDay } from "../trust/chain.ts";
import { getObjects, type ObjectKind } from "./object-kind.ts";

/** A reply need only be about its seal here. `verify --timestamp-ca` decides whether its authority is trusted. */
export const timestampKind: ObjectKind = {
  prefixes: [TIMESTAMPS_PREFIX],
  isValidKey(key, chain) {
    const day = parseTimestampKey(key);
    return isPastDay(chain, day) && day >= (chain.firstDay ?? "");
  },
  parseDay: parseTimestampKey,

  async checkDays(chain, plans) {
    const seals = plans.flatMap(({ seal, finding }) => (seal && !finding ? seal : []));
    const invalidKeys: string[] = [];
    // Searching the bytes for the hash avoids loading the ASN.1 parser in a Worker.
    for await (const { key, bytes, sealHash } of readReplies(chain, seals))
      if (!bytes?.toHex().includes(sealHash)) invalidKeys.push(key);
    return { foreign: getObjects(chain, invalidKeys) };
  },

  async *readForMirror({ chain, seals, lacksKey }) {
    const unmirrored = seals.filter(({ body }) => lacksKey(formatTimestampKey(body.day)));
    for await (const { key, bytes, sealHash } of readReplies(chain, unmirrored)) {
      const { readTimestamp } = await import("../timestamps/reply.ts");
      const isValid = bytes && readTimestamp(bytes)?.hash === sealHash;
      yield isValid ? { key, bytes, counter: "timestamps" } : { key, problem: "foreign" };
    }
  },
};

async function* readReplies(
  { sink, objects }: Chain,
  seals: Signed<Seal>[],
): AsyncGenerator<{ key: string; bytes: Uint8Array | null; sealHash: string }> {
  const hashesByKey = new Map(seals.map(({ body, hash }) => [formatTimestampKey(body.day), hash]));
  const keys = [...hashesByKey.keys()].filter((key) => objects.has(key));
  for await (const [key, bytes] of readObjects(sink, keys))
    yield { key, bytes, sealHash: hashesByKey.get(key) as string };
}
