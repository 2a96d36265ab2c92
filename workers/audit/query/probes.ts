import sql, { raw } from "sql-template-tag";
import type { RowName } from "../../../sink/documents/finding.ts";
import { FIELD_MAX_BYTES, type RowContent, type StoredRow, toStoredRow } from "../../../sink/encoding/line.ts";
import { type Database, select } from "../database.ts";
import { isInList, splitIntoJsonLists } from "../json-lists.ts";
import { ASCENDING, COLUMNS, DESCENDING } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";

// Small queries on the log for the witness and for repair.

/** A table that was recreated without its types can have a BLOB or a NULL here, and a report stores only text. */
const ROW_NAME = raw(
  ["id", "at"]
    .map((column) => `substr(CAST(ifnull(${column}, '') AS TEXT), 1, ${FIELD_MAX_BYTES}) AS ${column}`)
    .join(", "),
);
const IS_TIME = raw("at IS strftime('%Y-%m-%dT%H:%M:%fZ', at, '+0 seconds')");
/** One minute exceeds any plausible clock skew between D1 machines. */
const IS_FUTURE = raw("at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+1 minute')");

/** Returns the oldest `at` that is a valid timestamp. */
export async function findOldestTime(db: Database, scope: ReadScope): Promise<string | null> {
  const [[row]] = await select<[{ at: string }]>(
    db,
    sql`SELECT at FROM ${fromVisibleRows(scope, [IS_TIME])} ${ASCENDING} LIMIT 1`,
  );
  return row?.at ?? null;
}

export async function findLastRowBefore(db: Database, scope: ReadScope, until: string): Promise<RowName | null> {
  const [[row]] = await select<[RowName]>(
    db,
    sql`SELECT ${ROW_NAME} FROM (SELECT id, at FROM ${fromVisibleRows(scope, [sql`at < ${until}`])} ${DESCENDING} LIMIT 1)`,
  );
  return row ?? null;
}

/**
 * Returns the first `limit` rows that are dated after D1's clock, and the total count of such rows. `remaining` lists
 * the rows of `previousRows` that still exist, whether or not they are still in the future.
 */
export async function queryFutureRows(
  db: Database,
  scope: ReadScope,
  limit: number,
  previousRows: RowName[],
): Promise<{ rows: RowName[]; count: number; remaining: RowName[] }> {
  const isPreviousRow = isInList(
    raw("id"),
    previousRows.map((row) => row.id),
  );
  const [rows, [total], remaining] = await select<[RowName, { count: number }, RowName]>(
    db,
    sql`SELECT ${ROW_NAME} FROM (SELECT id, at FROM ${fromVisibleRows(scope, [IS_FUTURE])} ${ASCENDING} LIMIT ${limit})`,
    sql`SELECT count(*) AS count FROM ${fromVisibleRows(scope, [IS_FUTURE])}`,
    sql`SELECT ${ROW_NAME} FROM ${fromVisibleRows(scope, [isPreviousRow])}`,
  );
  return { rows, count: total?.count ?? 0, remaining };
}

const MAX_BYTES_PER_QUERY = 4_000_000;

/** Yields the rows that have `ids`, in pages of bounded size. */
export async function* readRowsByIds(
  db: Database,
  scope: ReadScope,
  ids: string[],
): AsyncGenerator<StoredRow[], undefined> {
  for (let remainingIds = ids; remainingIds.length > 0;) {
    const batchIds = splitIntoJsonLists(remainingIds)[0]?.items ?? [];
    const matchingRows = fromVisibleRows(scope, [isInList(raw("id"), batchIds)]);
    const [rows] = await select<[RowContent & { total: number }]>(
      db,
      sql`SELECT * FROM (
            SELECT *, sum(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS before, count(*) OVER () AS total
            FROM (SELECT ${COLUMNS}, octet_length(concat(${COLUMNS})) AS size FROM ${matchingRows}))
          WHERE before < ${MAX_BYTES_PER_QUERY}`,
    );
    if (rows.length > 0) yield rows.map(toStoredRow);
    const readIds = new Set(rows.map(({ id }) => id));
    const unreadIds = rows.length < (rows[0]?.total ?? 0) ? batchIds.filter((id) => !readIds.has(id)) : [];
    remainingIds = [...unreadIds, ...remainingIds.slice(batchIds.length)];
  }
}
