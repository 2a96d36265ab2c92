import sql, { type Sql } from "sql-template-tag";
import { toUtf8 } from "../../../sink/encoding/bytes.ts";
import { AUDIT_DIGEST_MAX_ROWS, getRowKey, type RowKey, type StoredRow } from "../../../sink/encoding/line.ts";
import type { RowPredicate } from "../../contract/match/row.ts";
import type { Database } from "../database.ts";
import { ASCENDING, DESCENDING, type Range, readExactKey } from "../range.ts";
import { ESTIMATED_ROW_BYTES, fetchLines } from "./pages.ts";

// Reads the candidates that SQL has selected, and keeps those that match the filters.

/** The factor by which each query may read more candidates than the one before. */
const LIMIT_GROWTH = 5;

export interface Candidates {
  range: Range;
  /** Returns the FROM clause for the visible candidates in `range`, which may be a subrange. */
  buildFromClause(range: Range): Sql;
  /** Null if every candidate matches. */
  isMatch: RowPredicate | null;
}

export interface Match {
  row: StoredRow;
  /** Its canonical line, without the newline. */
  line: string;
  /** Returns its exact key, which takes a query if the stored key is not valid UTF-8. */
  readKey(): Promise<RowKey>;
}

export interface MatchOptions {
  isDescending?: boolean;
  /** How many candidates the first query reads. */
  firstLimit?: number;
  /** A SELECT of one row to send in the first query. */
  extraQuery?: { statement: Sql; onResult(row: unknown): void } | undefined;
}

/** Yields the matches of each query in key order, possibly none. It reads no further than the caller does. */
export async function* readMatches(
  db: Database,
  { range: fullRange, buildFromClause, isMatch }: Candidates,
  { isDescending = false, firstLimit = AUDIT_DIGEST_MAX_ROWS, extraQuery }: MatchOptions = {},
): AsyncGenerator<Match[]> {
  let [range, limit, rowBytes] = [fullRange, firstLimit, ESTIMATED_ROW_BYTES];
  for (let previousKey: RowKey | null = null; ;) {
    const orderedRows = sql`${buildFromClause(range)} ${isDescending ? DESCENDING : ASCENDING}`;
    const fetched = await fetchLines(db, orderedRows, limit, rowBytes, previousKey ? undefined : extraQuery?.statement);
    if (!previousKey) extraQuery?.onResult(fetched.extraRow);
    const candidates = fetched.texts
      .flatMap((text) => text.split("\n").slice(0, -1))
      .map((line, offset): Match => {
        const row: StoredRow = JSON.parse(line);
        return {
          row,
          line,
          readKey: () => readExactKey(db, getRowKey(row).map(String) as RowKey, orderedRows, offset),
        };
      });
    yield isMatch ? candidates.filter(({ row }) => isMatch(row)) : candidates;

    const key = fetched.isEnd ? undefined : await candidates.at(-1)?.readKey();
    // In a table that was recreated without its types, a BLOB id sorts after any key, and would be read forever.
    if (!key || String(key) === String(previousKey)) return;
    range = isDescending ? { ...range, through: null, before: key } : { ...range, after: key };
    previousKey = key;
    limit = Math.min(limit * LIMIT_GROWTH, AUDIT_DIGEST_MAX_ROWS);
    rowBytes = fetched.texts.reduce((sum, text) => sum + toUtf8(text).length, 0) / candidates.length;
  }
}
