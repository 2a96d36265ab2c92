import sql, { join, raw, type Sql } from "sql-template-tag";
import { escapeKeyBytes, FIELD_MAX_BYTES, type RowKey, type Window } from "../../../sink/encoding/line.ts";
import { type CheckedFilters, listFilters, listFilterValues } from "../../contract/filters.ts";
import { type Database, select } from "../database.ts";
import { ASCENDING, buildRangeConditions, DESCENDING, joinConditions, type Range } from "../range.ts";
import {
  ceilingForPerson,
  fromVisibleRows,
  isWholeLog,
  narrowScope,
  type ReadScope,
  selectByFolder,
} from "../read-scope.ts";
import { compileFilters, type IndexedColumn, isAnyOf } from "./filters.ts";
import type { Candidates } from "./matches.ts";

// D1 runs one query at a time, so a long scan would block the host's writes. A search therefore reads the log in
// scan ranges with a bounded number of rows, or through an index if that index has few candidates.
//
// A hidden row takes as long to scan as a visible one, so the ranges are measured over all rows. Only their
// boundary keys are read without the caller's scope. They never leave the server, and do not affect the response.

const SCAN_RANGE_ROWS = 50_000;
/** The maximum length increases after this many ranges, so that the largest database takes under 1,000 queries. */
const RANGES_PER_LENGTH = 100;
/** The growth factor of successive ranges. The first is short, since the matches may be near its start. */
const RANGE_GROWTH = 5;
const WHOLE_LOG = ceilingForPerson("owner");

export interface Search {
  range: Range;
  filters: CheckedFilters;
  isDescending?: boolean;
  /**
   * The number of rows after which the caller stops, or infinity if it reads all rows in queries with a LIMIT.
   * If undefined, the caller reads each scan range in one query.
   */
  maxRows?: number;
  /** The result of `isSmallScope`, if the caller also counts `range`. A short first range would then save nothing. */
  isSmallScope?: boolean | undefined;
  /** Whether `range` probably has few rows, as a poller's does. */
  isShortRange?: boolean;
}

/** Yields the scan ranges of `search.range` in order. Finding a range's boundary costs one query. */
export async function* splitScanRanges(db: Database, scope: ReadScope, search: Search): AsyncGenerator<Candidates> {
  const { filters, isDescending = false, maxRows } = search;
  const orderedColumn = findTimeOrderedIndex(filters);
  const { conditions, isMatch } = compileFilters(filters, orderedColumn);
  const buildFromClause = (range: Range): Sql =>
    fromVisibleRows(scope, [...buildRangeConditions(range), ...conditions]);
  const scanRange = (range: Range): Candidates => ({ range, buildFromClause, isMatch });
  // Sorting the keys first lets a page look up only its own rows. The LIMIT stops SQLite from removing that sort.
  const lookUpRange = (range: Range, { selectKeys }: IndexLookup): Candidates => ({
    range,
    isMatch,
    buildFromClause: (subrange) =>
      sql`(SELECT * FROM (${selectKeys(subrange)}) ${isDescending ? DESCENDING : ASCENDING} LIMIT -1)
          NATURAL CROSS JOIN ${fromVisibleRows(scope, conditions)}`,
  });

  let { range } = search;
  const matchesAll = isWholeLog(scope) && listFilters(filters).every(([name]) => name === orderedColumn);
  if (orderedColumn === "id" || (matchesAll && maxRows !== undefined)) return yield scanRange(range);
  if (search.isSmallScope && !orderedColumn) return yield lookUpRange(range, createFolderLookup(scope));

  const indexConditions = orderedColumn ? [isAnyOf(raw(orderedColumn), listFilterValues(filters[orderedColumn]))] : [];
  let lookup = orderedColumn ? null : findIndexLookup(scope, search);
  let rowCount = getFirstRangeLength(search, orderedColumn !== null);
  for (let rangeIndex = 0; ; rangeIndex++) {
    const lookupLimit = Math.min(2 * rowCount, SCAN_RANGE_ROWS);
    const testedLookup = search.isShortRange && rangeIndex === 0 ? null : lookup;
    const boundary = await readBoundary(
      db,
      selectBoundary([...buildRangeConditions(range), ...indexConditions], isDescending, rowCount),
      testedLookup?.hasFewerThan(lookupLimit, range),
    );
    if (boundary === null) return yield scanRange(range);
    if (boundary === USE_INDEX) return yield lookUpRange(range, testedLookup as IndexLookup);
    const lowerRange = { ...range, through: boundary, before: null };
    const upperRange = { ...range, after: boundary };
    yield scanRange(isDescending ? upperRange : lowerRange);
    range = isDescending ? lowerRange : upperRange;
    // An index that exceeds the largest limit is not counted again.
    if (testedLookup && lookupLimit === SCAN_RANGE_ROWS) lookup = null;
    rowCount = Math.min(rowCount * RANGE_GROWTH, SCAN_RANGE_ROWS * Math.ceil((rangeIndex + 1) / RANGES_PER_LENGTH));
  }
}

/** Returns the most selective column that is filtered by one value, so that its index has the rows in time order. */
const findTimeOrderedIndex = (filters: CheckedFilters): IndexedColumn | null =>
  (["id", "target", "actor"] as const).find((column) => listFilterValues(filters[column]).length === 1) ?? null;

const getFirstRangeLength = ({ maxRows, isSmallScope }: Search, usesIndex: boolean): number =>
  maxRows === undefined || isSmallScope !== undefined
    ? SCAN_RANGE_ROWS
    : Math.min(maxRows * (usesIndex ? 2 : 10), SCAN_RANGE_ROWS);

/** Selects the key at `offset`, in hex. It skips malformed keys, which may be too long to return. */
const selectBoundary = (conditions: Sql[], isDescending: boolean, offset: number): Sql =>
  sql`SELECT hex(at) || ' ' || hex(id) FROM (
        SELECT at, id FROM ${fromVisibleRows(WHOLE_LOG, conditions)}
        ${isDescending ? DESCENDING : ASCENDING} LIMIT -1 OFFSET ${offset})
      WHERE typeof(at) || typeof(id) = 'texttext' AND max(octet_length(at), octet_length(id)) <= ${FIELD_MAX_BYTES}`;

const USE_INDEX = "index";

/** Returns `USE_INDEX` if `isIndexSmall` is true, or else the key that `boundary` selects, if any. */
async function readBoundary(
  db: Database,
  boundary: Sql,
  isIndexSmall = sql`false`,
): Promise<RowKey | typeof USE_INDEX | null> {
  const [[row]] = await select<[{ result: string | null }]>(
    db,
    sql`SELECT CASE WHEN ${isIndexSmall} THEN ${USE_INDEX} ELSE (${boundary}) END AS result`,
  );
  if (!row?.result) return null;
  if (row.result === USE_INDEX) return USE_INDEX;
  return row.result.split(" ").map((hex) => escapeKeyBytes(Uint8Array.fromHex(hex))) as RowKey;
}

/** Finds candidates through an index that is not in time order. Each match is a candidate exactly once. */
interface IndexLookup {
  selectKeys(range: Range): Sql;
  hasFewerThan(limit: number, range: Range): Sql;
}

function findIndexLookup(scope: ReadScope, { filters, isSmallScope, isShortRange }: Search): IndexLookup | null {
  const column = (["target", "actor"] as const).find((name) => filters[name] !== undefined);
  if (column) return createColumnLookup(column, listFilterValues(filters[column]));
  if (filters.folder !== undefined) return createFolderLookup(narrowScope(scope, filters.folder));
  return isWholeLog(scope) || (isSmallScope === false && !isShortRange) ? null : createFolderLookup(scope);
}

function createColumnLookup(column: "target" | "actor", values: string[]): IndexLookup {
  const selectKeys = (range: Range): Sql =>
    sql`SELECT at, id FROM ${fromVisibleRows(WHOLE_LOG, [isAnyOf(raw(column), values), ...buildRangeConditions(range)])}`;
  return {
    selectKeys,
    hasFewerThan: (limit, range) => isCountBelow(limit, selectKeys(range), `audit_log_by_${column}`),
  };
}

const createFolderLookup = (scope: ReadScope): IndexLookup => ({
  // The unary plus makes SQLite use the folder index, and not scan the range.
  selectKeys: (range) =>
    sql`SELECT * FROM (${selectByFolder(WHOLE_LOG, scope, raw("+at AS at, id"))}) WHERE ${joinConditions(buildRangeConditions(range))}`,
  hasFewerThan: (limit, range) => isFolderIndexCheaper(scope, range, limit),
});

/** Whether the rows of `scope` are cheaper to read through the folder index than by scanning `window`. */
export async function isSmallScope(db: Database, scope: ReadScope, window: Window): Promise<boolean> {
  if (isWholeLog(scope)) return false;
  const isSmall = isFolderIndexCheaper(scope, window, SCAN_RANGE_ROWS);
  const [[row]] = await select<[{ isSmall: number }]>(db, sql`SELECT ${isSmall} AS isSmall`);
  return Boolean(row?.isSmall);
}

/**
 * Tests whether the folders of `scope` have fewer than `limit` rows, and not many more than `range` has. Both are
 * counted alternately up to increasing limits, so that the cost is proportional to the smaller count.
 */
function isFolderIndexCheaper(scope: ReadScope, range: Range, limit: number): Sql {
  const hasFewerThan = (rowCount: number): Sql =>
    isCountBelow(rowCount, selectByFolder(WHOLE_LOG, scope, raw("1")), "audit_log_by_folder");
  const bounds = buildRangeConditions(range);
  const cases = (bounds.length > 0 ? [2000, 10_000] : [])
    .filter((rowCount) => rowCount * 2 < limit)
    .map(
      (rowCount) => sql`WHEN ${hasFewerThan(rowCount)} THEN true
        WHEN (SELECT 1 FROM ${fromVisibleRows(WHOLE_LOG, bounds)} LIMIT 1 OFFSET ${rowCount}) IS NULL THEN false`,
    );
  return sql`CASE ${join([...cases, sql`WHEN ${hasFewerThan(limit)} THEN true`], " ")} ELSE false END`;
}

/** False if the index `indexName` does not exist, since counting would then scan the log. */
const isCountBelow = (limit: number, rows: Sql, indexName: string): Sql =>
  sql`CASE WHEN EXISTS (SELECT 1 FROM pragma_index_info(${indexName}))
      THEN (SELECT count(*) FROM (${rows} LIMIT ${limit})) < ${limit} ELSE false END`;
