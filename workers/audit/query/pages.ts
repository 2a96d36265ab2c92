import sql, { raw, type Sql } from "sql-template-tag";
import { toUtf8 } from "../../../sink/encoding/bytes.ts";
import {
  AUDIT_DIGEST_MAX_ROWS,
  COLUMN_NAMES,
  formatCanonicalLine,
  getRowKey,
  type KeyRange,
  PART_MAX_BYTES,
  type RowContent,
  type RowKey,
  toStoredRow,
} from "../../../sink/encoding/line.ts";
import type { Size } from "../../../sink/segments/segment.ts";
import { type Database, isD1Error, select } from "../database.ts";
import { ASCENDING, buildRangeConditions, COLUMNS, readExactKey, SELECT_CLOCK } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";

// Reads canonical lines in pages of bounded size. For speed, SQLite builds and concatenates the lines, so D1 returns a
// few long strings and the Worker does no work per row.

/** D1 rejects a value over 2,000,000 bytes. The margin allows for rows that are larger than the previous ones. */
const STATEMENT_BYTES = 1_500_000;
const STATEMENTS_PER_QUERY = 3;
export const ESTIMATED_ROW_BYTES = 300;
export const RESULT_TOO_LARGE = /TOOBIG|too big|cannot hold BLOB|overloaded|exceeded (timeout|its \w+( time)? limit)/i;

const ROW_BYTES = raw(COLUMN_NAMES.map((column) => `ifnull(octet_length(${column}), 0)`).join(" + "));

export interface Page {
  /** Each chunk ends with a newline. */
  chunks: Uint8Array[];
  rows: number;
  bytes: number;
  last: RowKey;
  /** Whether this page completes a part, which is the maximum input of one digest. */
  endsPart: boolean;
}

interface FetchedLines {
  texts: string[];
  rows: number;
  /** Whether the range has no more rows. */
  isEnd: boolean;
  /** The row of `extraStatement`, if one was given. */
  extraRow: unknown;
}

interface PendingFetch {
  after: RowKey | null;
  orderedRows: Sql;
  result: Promise<FetchedLines>;
}

export interface PageOptions {
  /** The expected size of the range, which sizes the first query. */
  expected?: Size;
  /** Stops after the page that completes a part. */
  stopsAtPartEnd?: boolean;
  /** The size of the current part. It is updated in place, so that a part can span several calls. */
  part?: Size;
  /** Returns the FROM clause for a subrange. Defaults to every visible row. */
  buildFromClause?: (range: KeyRange) => Sql;
  /** Called with D1's clock, which is read in the first query. Returns the range's `until`, which it may lower. */
  limitByClock?: (now: string) => string;
}

/** Yields the canonical lines of `range` in non-empty pages, and prefetches one page. */
export async function* readPages(
  db: Database,
  scope: ReadScope,
  range: KeyRange,
  options: PageOptions = {},
): AsyncGenerator<Page> {
  const { limitByClock, ...otherOptions } = options;
  const { expected, stopsAtPartEnd = false, part = { rows: 0, bytes: 0 } } = options;
  const { buildFromClause = (subrange) => fromVisibleRows(scope, buildRangeConditions(subrange)) } = options;
  let expectedRowCount = expected?.rows || Number.POSITIVE_INFINITY;

  function startFetch(after: RowKey | null, rowBytes: number, extraStatement?: Sql): PendingFetch {
    const orderedRows = sql`${buildFromClause({ ...range, after })} ${ASCENDING}`;
    // Requesting one extra row detects the end of the range without another query.
    const expectedLimit = expectedRowCount < 0 ? Number.POSITIVE_INFINITY : expectedRowCount + 1;
    const maxRows = Math.min(AUDIT_DIGEST_MAX_ROWS - part.rows, expectedLimit);
    const result = fetchLines(db, orderedRows, maxRows, rowBytes, extraStatement);
    result.catch(() => {}); // The caller may stop before it is awaited.
    return { after, orderedRows, result };
  }

  const firstRowBytes = expected?.rows ? expected.bytes / expected.rows : ESTIMATED_ROW_BYTES;
  let pending: PendingFetch | null = startFetch(range.after ?? null, firstRowBytes, limitByClock && SELECT_CLOCK);
  if (limitByClock) {
    const until = limitByClock(((await pending.result).extraRow as { now: string }).now);
    if (until !== range.until) return yield* readPages(db, scope, { ...range, until }, otherOptions);
  }
  while (pending) {
    const { texts, rows, isEnd }: FetchedLines = await pending.result;
    if (rows === 0) return;
    const chunks = texts.map(toUtf8);
    const bytes = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const last: RowKey = await readExactKey(db, parseLastKey(texts.at(-1) as string), pending.orderedRows, rows - 1);
    // In a table that was recreated without its types, a BLOB id sorts after any key, and would be read forever.
    if (isSameKey(last, pending.after)) return;
    expectedRowCount -= rows;
    const endsPart = addToPart(part, { rows, bytes });
    const isLastPage: boolean = isEnd || isSameKey(last, range.through) || (endsPart && stopsAtPartEnd);
    pending = isLastPage ? null : startFetch(last, bytes / rows);
    yield { chunks, rows, bytes, last, endsPart };
  }
}

/** Adds a page's size to `part`. If that completes the part, it resets `part` and returns true. */
function addToPart(part: Size, { rows, bytes }: Size): boolean {
  part.rows += rows;
  part.bytes += bytes;
  const isComplete = part.rows === AUDIT_DIGEST_MAX_ROWS || part.bytes >= PART_MAX_BYTES;
  if (isComplete) Object.assign(part, { rows: 0, bytes: 0 });
  return isComplete;
}

/** A SELECT of one row: `lines`, null when there are none, and their `count`. */
export const selectLines = (orderedRows: Sql, limit: number, offset = 0): Sql =>
  sql`SELECT group_concat(line, char(10)) || char(10) AS lines, count(*) AS count
      FROM (SELECT json_array(${COLUMNS}) AS line FROM ${orderedRows} LIMIT ${limit} OFFSET ${offset})`;

/** Reads up to `maxRows` lines in one query of bounded size. `extraStatement` runs in the same query. */
export async function fetchLines(
  db: Database,
  orderedRows: Sql,
  maxRows: number,
  rowBytes: number,
  extraStatement?: Sql,
): Promise<FetchedLines> {
  const maxRowsPerStatement = Math.floor(STATEMENT_BYTES / rowBytes);
  if (maxRowsPerStatement === 0) return fetchMeasuredRows(db, orderedRows, maxRows, extraStatement);
  const rowLimit = Math.min(maxRows, maxRowsPerStatement * STATEMENTS_PER_QUERY);
  const rowsPerStatement = Math.ceil(rowLimit / Math.ceil(rowLimit / maxRowsPerStatement));
  const statements: Sql[] = [];
  for (let offset = 0; offset < rowLimit; offset += rowsPerStatement)
    statements.push(selectLines(orderedRows, Math.min(rowsPerStatement, rowLimit - offset), offset));
  try {
    const [extraRow, results] = await selectWithExtra<{ lines: string | null; count: number }>(
      db,
      statements,
      extraStatement,
    );
    const rows = results.reduce((sum, result) => sum + result.count, 0);
    return { texts: results.flatMap((result) => result.lines ?? []), rows, extraRow, isEnd: rows < rowLimit };
  } catch (error) {
    if (isD1Error(error, RESULT_TOO_LARGE)) return fetchMeasuredRows(db, orderedRows, rowLimit, extraStatement);
    throw error;
  }
}

/**
 * The fallback for rows that are much larger than estimated, or whose line exceeds SQLite's string limit. It measures
 * the rows in SQL and builds the lines in the Worker, which is slower but always reads at least one row.
 */
async function fetchMeasuredRows(
  db: Database,
  orderedRows: Sql,
  maxRows: number,
  extraStatement?: Sql,
): Promise<FetchedLines> {
  const statement = sql`SELECT ${COLUMNS} FROM ${orderedRows} LIMIT (
          SELECT count(*) FROM (
            SELECT sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before
            FROM (SELECT ${ROW_BYTES} AS size FROM ${orderedRows} LIMIT ${maxRows}))
          WHERE before < ${STATEMENT_BYTES})`;
  const [extraRow, rows] = await selectWithExtra<RowContent>(db, [statement], extraStatement);
  return {
    texts: [rows.map((row) => formatCanonicalLine(toStoredRow(row))).join("")],
    rows: rows.length,
    isEnd: rows.length === 0,
    extraRow,
  };
}

async function selectWithExtra<Row>(
  db: Database,
  statements: Sql[],
  extraStatement?: Sql,
): Promise<[extraRow: unknown, rows: Row[]]> {
  const results = await select<Row[]>(db, ...statements, ...(extraStatement ? [extraStatement] : []));
  return [extraStatement && results.pop()?.[0], results.flat()];
}

const isSameKey = (key: RowKey, other?: RowKey | null): boolean => key[0] === other?.[0] && key[1] === other[1];

function parseLastKey(lines: string): RowKey {
  const [at, id] = getRowKey(JSON.parse(lines.slice(lines.lastIndexOf("\n", lines.length - 2) + 1)));
  return [String(at), String(id)];
}
