import { ApiError, type AuditClient } from "../../workers/client/client.ts";
import { isJsonObject } from "../../workers/contract/json.ts";

const FORGING_KINDS = ["inserted", "altered", "flooded", "future"];

/** Tests whether tampering inserted or changed a row with this `id` at this `at`. */
export type ForgedRowTest = (id: string, at: string) => boolean;

/** Returns null in place of the error that a log without a witness responds with. */
export function ignoreNotConfigured(error: unknown): null {
  if (error instanceof ApiError && error.code === "not_configured") return null;
  throw error;
}

/**
 * Collects the rows that were inserted, altered or moved by tampering since `since`. A signed report names only some rows of a
 * large finding, and `repair` records each row that it removes but none that SQL removed, so both are read.
 */
export async function readForgedRows(client: AuditClient, since: string): Promise<ForgedRowTest> {
  const keys = new Set<string>();
  const getKey = (id: unknown, at: unknown): string => JSON.stringify([id, at]);
  const status = await client.witness().catch(ignoreNotConfigured);
  const history = status && (await client.witnessHistory({ since }));
  for (const { kind, rows } of [...(status?.findings ?? []), ...(history?.mended ?? [])])
    for (const { id, at, movedTo } of rows)
      if (movedTo || FORGING_KINDS.includes(kind)) keys.add(getKey(id, movedTo ?? at));
  for await (const { target, detail } of client.rows({ action: "audit.repair", since })) {
    if (!isJsonObject(detail)) continue;
    // A large record is split into pieces of JSON text, and the first has the row's time.
    const text = detail.piece === 1 ? String(detail.text) : JSON.stringify(detail.falseValues ?? null);
    const at = /(?<!\\)"at":"([^"]*)"/.exec(text)?.[1];
    if (at !== undefined) keys.add(getKey(target, at));
  }
  return (id, at) => keys.has(getKey(id, at));
}
