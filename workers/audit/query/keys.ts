import sql from "sql-template-tag";
import { encodeKeyBytes, escapeKeyBytes, type RowKey } from "../../../sink/encoding/line.ts";
import { decodeCursor, hashKey, KEY_CURSOR, type ShortKey } from "../../contract/cursor.ts";
import { ShortKeySchema } from "../../contract/reads.ts";
import { type Database, select } from "../database.ts";
import { ASCENDING, buildRangeConditions, readExactKey } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";

/** Each candidate key costs a query, and may be megabytes long. */
const MAX_CANDIDATE_KEYS = 100;

/** Returns text that sorts after all text with `prefix`. It ends in 0xFF bytes, escaped as in `RowKey`. */
const getPrefixUpperBound = (prefix: string): string => escapeKeyBytes([...encodeKeyBytes(prefix), 0xff, 0xff]);

/**
 * Returns the full key that `shortKey` abbreviates. If that row is missing, it returns a key before all keys with the
 * same prefix for a range's start, or after them for its end, so that no row is skipped.
 */
export async function resolveShortKey(
  db: Database,
  scope: ReadScope,
  shortKey: ShortKey,
  side: "start" | "end",
): Promise<RowKey> {
  const [at, id, hash] = shortKey;
  if (hash === undefined) return [at, id];
  const through: RowKey = id === "" ? [getPrefixUpperBound(at), ""] : [at, getPrefixUpperBound(id)];
  for (let after: RowKey = [at, id], attempt = 0; attempt < MAX_CANDIDATE_KEYS; attempt++) {
    const rows = sql`${fromVisibleRows(scope, buildRangeConditions({ since: null, until: null, after, through }))} ${ASCENDING}`;
    const [[row]] = await select<[{ at: string; id: string }]>(db, sql`SELECT at, id FROM ${rows} LIMIT 1`);
    if (!row) break;
    after = await readExactKey(db, [row.at, row.id], rows, 0);
    if (hashKey(after) === hash) return after;
  }
  return side === "start" ? [at, id] : through;
}

/** Decodes the key in the parameter `field`. Returns null if `text` is undefined. */
export async function decodeKey(
  db: Database,
  scope: ReadScope,
  text: string | undefined,
  field: "after" | "digestAfter" | "through",
): Promise<RowKey | null> {
  if (text === undefined) return null;
  const shortKey = decodeCursor(KEY_CURSOR, text, ShortKeySchema, field);
  return resolveShortKey(db, scope, shortKey, field === "through" ? "end" : "start");
}
