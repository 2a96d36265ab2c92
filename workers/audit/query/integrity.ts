import sql, { raw, type Sql } from "sql-template-tag";
import type { Integrity } from "../../../sink/documents/seal.ts";
import { FIELD_MAX_BYTES, type Window } from "../../../sink/encoding/line.ts";
import { REDACTED } from "../../contract/redact.ts";
import { type Database, select } from "../database.ts";
import { buildRangeConditions, DESCENDING, joinConditions } from "../range.ts";
import { fromVisibleGroups, fromVisibleRows, isWholeLog, type ReadScope, selectByFolder } from "../read-scope.ts";
import { isSmallScope } from "./scan-ranges.ts";
import { checkWindow, type WindowInput } from "./window.ts";

/** Counts the rows that are visible in `scope` and `window`. An `unattributed` row has a redacted actor. */
export async function auditIntegrity(db: Database, scope: ReadScope, window: WindowInput = {}): Promise<Integrity> {
  const checkedWindow = checkWindow(window);
  const [[integrity]] = await select<[Integrity]>(
    db,
    selectIntegrity(scope, checkedWindow, await isSmallScope(db, scope, checkedWindow)),
  );
  return integrity as Integrity;
}

/** Returns the statement that reads the fewest rows for `window` and `scope`. `isSmall` is from `isSmallScope`. */
export function selectIntegrity(scope: ReadScope, window: Window, isSmall: boolean): Sql {
  const isUnbounded = window.since === null && window.until === null;
  let counts: Sql;
  if (isSmall) counts = countByFolderIndex(scope, window);
  else if (!isUnbounded) counts = countByScan(scope, window);
  else counts = isWholeLog(scope) ? countByIndexSeeks(scope) : countByGroups(scope);
  // A malformed row's `at` can have any length, and the result is embedded in cursors and seals.
  const maxLength = raw(String(FIELD_MAX_BYTES));
  return sql`SELECT entries, substr(oldest, 1, ${maxLength}) AS oldest, substr(newest, 1, ${maxLength}) AS newest,
               actors, unattributed FROM (${counts})`;
}

/** Seeks the newest `at` from the end, since `max` over ascending rows would update its value at every row. */
const selectNewestTime = (rows: Sql): Sql =>
  sql`iif(count(*) > 0, (SELECT at FROM ${rows} ${DESCENDING} LIMIT 1), NULL)`;

/** The unary plus makes SQLite scan the window's range, and not the entire actor index. */
const countByScan = (scope: ReadScope, window: Window): Sql =>
  sql`SELECT count(*) AS entries, min(at) AS oldest, ${selectNewestTime(fromVisibleRows(scope, buildRangeConditions(window)))} AS newest,
        count(DISTINCT +actor) AS actors, count(*) FILTER (WHERE actor = ${REDACTED}) AS unattributed
      FROM ${fromVisibleRows(scope, buildRangeConditions(window))}`;

/** The unary plus makes SQLite use the folder index, and not scan the window's range. */
const countByFolderIndex = (scope: ReadScope, window: Window): Sql =>
  sql`SELECT count(*) AS entries, min(at) AS oldest, max(at) AS newest,
        count(DISTINCT actor) AS actors, count(*) FILTER (WHERE actor = ${REDACTED}) AS unattributed
      FROM (${selectByFolder(scope, scope, raw("+at AS at, actor"))}) WHERE ${joinConditions(buildRangeConditions(window))}`;

/** Counts distinct actors with a skip scan of the actor index. */
const countByIndexSeeks = (scope: ReadScope): Sql =>
  sql`SELECT (SELECT count(*) FROM ${fromVisibleRows(scope)}) AS entries,
        (SELECT min(at) FROM ${fromVisibleRows(scope)}) AS oldest,
        (SELECT max(at) FROM ${fromVisibleRows(scope)}) AS newest,
        (WITH RECURSIVE seen(name) AS (
           SELECT min(actor) FROM ${fromVisibleRows(scope)}
           UNION ALL
           SELECT (SELECT min(actor) FROM ${fromVisibleRows(scope, [sql`actor > name`])}) FROM seen WHERE name IS NOT NULL)
         SELECT count(name) FROM seen) AS actors,
        (SELECT count(*) FROM ${fromVisibleRows(scope, [sql`actor = ${REDACTED}`])}) AS unattributed`;

const countByGroups = (scope: ReadScope): Sql =>
  sql`SELECT ifnull(sum(size), 0) AS entries, min(first) AS oldest, ${selectNewestTime(fromVisibleRows(scope))} AS newest,
        count(DISTINCT actor) AS actors, ifnull(sum(size) FILTER (WHERE actor = ${REDACTED}), 0) AS unattributed
      FROM (SELECT actor, count(*) AS size, min(at) AS first FROM ${fromVisibleGroups(scope)})`;
