import { formatSealKey } from "../../sink/documents/object-keys.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { openNote } from "../../sink/encoding/note.ts";
import type { AuditClient, WitnessStatus } from "../../workers/client/client.ts";

/** Returns the public key that the sink verifies under: the witness's own, unless that is new and has yet to sign anything. */
export async function getActiveKey(client: AuditClient, { keys, head, lastRun }: WitnessStatus): Promise<string> {
  const replaced = keys.retired.at(-1);
  if (!replaced) return keys.current;
  const current = await parseVerifierKey(keys.current);
  for (const key of [lastRun?.key, head && formatSealKey(head.day)]) {
    const bytes = key && (await client.sinkObject(key));
    if (bytes && !("errorCode" in (await openNote(bytes, [current])))) return keys.current;
  }
  return replaced.key;
}
