import sql, { join, raw, type Sql } from "sql-template-tag";
import { encodeKeyBytes, escapeKeyBytes, type KeyRange, type RowKey } from "../../sink/encoding/line.ts";
import { type Database, select } from "./database.ts";

// Ranges of the log's key, (at, id), in SQL.

export const COLUMNS = raw("id, at, actor, action, folder, target, occurred_at, via, detail");
export const ASCENDING = raw("ORDER BY at, id");
export const DESCENDING = raw("ORDER BY at DESC, id DESC");
/** D1's clock, in the form of `at`. */
export const NOW = raw("strftime('%Y-%m-%dT%H:%M:%fZ', 'now')");
export const SELECT_CLOCK = sql`SELECT ${NOW} AS now`;

/** A key range that may also have an exclusive upper bound, `before`, for pages in descending order. */
export type Range = KeyRange & { before?: RowKey | null };

/** Returns only the tighter bound on each side, since SQLite may seek by the looser one if it has both. */
export function buildRangeConditions({ since, until, after, through, before }: Range): Sql[] {
  const conditions: Sql[] = [];
  if (after && (since === null || after[0] >= since)) conditions.push(sql`(at, id) > ${bindKey(after)}`);
  else if (since !== null) conditions.push(sql`at >= ${since}`);
  const end = through ?? before;
  if (end && (until === null || end[0] < until))
    conditions.push(sql`(at, id) ${raw(through ? "<=" : "<")} ${bindKey(end)}`);
  else if (until !== null) conditions.push(sql`at < ${until}`);
  return conditions;
}

export const joinConditions = (conditions: Sql[]): Sql => join([sql`true`, ...conditions], " AND ");

const bindKey = ([at, id]: RowKey): Sql => sql`(${bindKeyText(at)}, ${bindKeyText(id)})`;
export const bindKeyText = (text: string): Sql =>
  text.isWellFormed() ? sql`${text}` : sql`CAST(${encodeKeyBytes(text).buffer} AS TEXT)`;

/**
 * Returns the exact key of a row that was read, for resuming after it. D1 returns invalid UTF-8 as U+FFFD, and paging
 * by that text would repeat or skip rows, so such a key is read again as bytes. `orderedRows` is the FROM and ORDER BY
 * clause that returned the row at `offset`.
 */
export async function readExactKey(db: Database, key: RowKey, orderedRows: Sql, offset: number): Promise<RowKey> {
  if (!key.join().includes("\ufffd")) return key;
  const [[row]] = await select<[{ atBytes: number[]; idBytes: number[] }]>(
    db,
    sql`SELECT CAST(at AS BLOB) AS atBytes, CAST(id AS BLOB) AS idBytes FROM ${orderedRows} LIMIT 1 OFFSET ${offset}`,
  );
  return row ? [escapeKeyBytes(row.atBytes), escapeKeyBytes(row.idBytes)] : key;
}
