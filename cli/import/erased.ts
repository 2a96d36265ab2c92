import { AMENDMENTS_PREFIX } from "../../sink/documents/object-keys.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { listAmendmentKeys, readAmendments } from "../../sink/trust/amendments.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { getActiveKey } from "../sources/active-key.ts";
import { openServerChain } from "../sources/server-sink.ts";
import { ignoreNotConfigured } from "./forged.ts";
import { getIdKey } from "./ids.ts";

/** Returns the id keys of the rows that the witness has erased, so that an old file does not restore them. */
export async function readErasedIdKeys(client: AuditClient): Promise<Set<string>> {
  const listed = await client.sinkPage({ prefix: AMENDMENTS_PREFIX, limit: 1 }).catch(ignoreNotConfigured);
  if (!listed?.objects.length) return new Set();
  const key = await parseVerifierKey(await getActiveKey(client, await client.witness()));
  const chain = await openServerChain(client, key);
  const ids = new Set<string>();
  for await (const { amendment } of readAmendments(chain, listAmendmentKeys(chain)))
    for (const { id } of amendment?.body.erasure?.rows ?? []) ids.add(getIdKey(id));
  return ids;
}
