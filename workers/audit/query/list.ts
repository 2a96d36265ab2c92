import type { Sql } from "sql-template-tag";
import * as z from "zod/mini";
import { type Integrity, IntegritySchema } from "../../../sink/documents/seal.ts";
import { formatTime, maxTime } from "../../../sink/encoding/days.ts";
import type { Window } from "../../../sink/encoding/line.ts";
import { decodeCursor, encodeCursor, type ShortKey, shortenKey } from "../../contract/cursor.ts";
import { toWindow } from "../../contract/fields.ts";
import { COLUMN_FILTERS, listFilters, listFilterValues } from "../../contract/filters.ts";
import { checkQuery } from "../../contract/query.ts";
import {
  type AuditPage,
  type AuditQuery,
  AuditQuerySchema,
  type AuditRow,
  type CheckedRowsQuery,
  includesDigest,
  type RowsQuery,
  RowsQuerySchema,
  ShortKeySchema,
} from "../../contract/reads.ts";
import { type Database, select } from "../database.ts";
import { SELECT_CLOCK } from "../range.ts";
import { getScopeVersion, type ReadScope } from "../read-scope.ts";
import { auditDigest } from "./digest.ts";
import { selectIntegrity } from "./integrity.ts";
import { resolveShortKey } from "./keys.ts";
import { type Match, readMatches } from "./matches.ts";
import { presentRowLazily } from "./present.ts";
import { isSmallScope, splitScanRanges } from "./scan-ranges.ts";

/** A later commit can sort earlier within a millisecond, so a poller stays this far behind D1's clock. */
const FOLLOW_LAG_MS = 3000;

const PositionSchema = z.object({
  /** A poller's current window. If `until` is null, the next request sets it from D1's clock. */
  window: z.optional(z.object({ since: z.nullable(z.string()), until: z.nullable(z.string()) })),
  key: z.optional(ShortKeySchema),
  /** The first page's integrity block, and the version of the scope that it was counted in. */
  counted: z.optional(z.object({ integrity: IntegritySchema, scope: z.string() })),
});
type Position = z.infer<typeof PositionSchema>;

type PageQuery = CheckedRowsQuery & { follow?: boolean };

/** Returns one page of the rows that are visible in `scope`, with the parameters and response of `GET /api/audit`. */
export async function listAudit(
  db: Database,
  scope: ReadScope,
  input: AuditQuery | URLSearchParams = {},
): Promise<AuditPage> {
  const query = checkQuery(AuditQuerySchema, input);
  const position = decodePosition(query);
  const window = query.follow ? await resolveFollowWindow(db, position.window ?? toWindow(query)) : toWindow(query);
  const previousIntegrity = position.counted?.scope === getScopeVersion(scope) ? position.counted.integrity : null;
  const isSmall = !previousIntegrity && !isPolling(query) && (await isSmallScope(db, scope, window));
  const integrityQuery = previousIntegrity ? null : { statement: selectIntegrity(scope, window, isSmall), isSmall };
  const [{ rows, key, integrity: newIntegrity }, digest] = await Promise.all([
    readPage(db, scope, query, window, position.key, integrityQuery),
    includesDigest(query) ? auditDigest(db, scope, window, query.digestAfter) : null,
  ]);
  const integrity = previousIntegrity ?? (newIntegrity as Integrity);

  let next: Position | null = query.follow ? { window: { since: window.until, until: null } } : null;
  if (key) next = { ...(query.follow && { window }), key, counted: { integrity, scope: getScopeVersion(scope) } };
  return { rows, next: next && encodeCursor(getCursorRequest(query), next), integrity, ...(digest && { digest }) };
}

/** Like `listAudit`, but without the integrity block, which is costly because it counts the entire window. */
export async function listAuditRows(
  db: Database,
  scope: ReadScope,
  input: RowsQuery | URLSearchParams = {},
): Promise<Pick<AuditPage, "rows" | "next">> {
  const query = checkQuery(RowsQuerySchema, input);
  const { rows, key } = await readPage(db, scope, query, toWindow(query), decodePosition(query).key, null);
  return { rows, next: key && encodeCursor(getCursorRequest(query), { key }) };
}

const isAscending = (query: PageQuery): boolean => query.follow || query.order === "asc";
const isPolling = (query: PageQuery): boolean => query.follow === true && query.cursor !== undefined;

const decodePosition = (query: PageQuery): Position =>
  query.cursor === undefined ? {} : decodeCursor(getCursorRequest(query), query.cursor, PositionSchema);

/** Returns the parameters that a cursor's checksum covers. Pollers persist cursors, so only append to this format. */
function getCursorRequest(query: PageQuery): unknown[] {
  const columns = COLUMN_FILTERS.map((name) => listFilterValues(query[name]).sort());
  const otherFilters = listFilters(query).filter(([name]) => !COLUMN_FILTERS.some((column) => column === name));
  const filters = columns.map((values) => (values.length > 1 ? values : (values[0] ?? null)));
  return [toWindow(query), isAscending(query), query.follow ?? false, filters, ...otherFilters];
}

/**
 * Reads one page, which is full unless it is the last. `key` is the last row's key if more rows follow. The statement
 * of `integrityQuery` is sent in the first query for rows.
 */
async function readPage(
  db: Database,
  scope: ReadScope,
  query: PageQuery,
  window: Window,
  startKey: ShortKey | undefined,
  integrityQuery: { statement: Sql; isSmall: boolean } | null,
): Promise<{ rows: AuditRow[]; key: ShortKey | null; integrity: Integrity | undefined }> {
  const isDescending = !isAscending(query);
  const bound = startKey && (await resolveShortKey(db, scope, startKey, isDescending ? "end" : "start"));
  const maxRows = query.limit + 1;
  const range = { ...window, [isDescending ? "before" : "after"]: bound };
  const search = {
    range,
    filters: query,
    isDescending,
    maxRows,
    isShortRange: isPolling(query),
    isSmallScope: integrityQuery?.isSmall,
  };
  const pageMatches: Omit<Match, "line">[] = [];
  let integrity: Integrity | undefined;
  const onResult = (row: unknown): void => {
    integrity = row as Integrity;
  };
  scan: for await (const candidates of splitScanRanges(db, scope, search)) {
    const extraQuery = integrityQuery && !integrity ? { statement: integrityQuery.statement, onResult } : undefined;
    const options = { isDescending, firstLimit: maxRows - pageMatches.length, extraQuery };
    for await (const matches of readMatches(db, candidates, options)) {
      pageMatches.push(...matches.slice(0, maxRows - pageMatches.length).map(({ row, readKey }) => ({ row, readKey })));
      if (pageMatches.length === maxRows) break scan;
    }
  }
  const last = pageMatches.length === maxRows ? pageMatches.at(-2) : undefined;
  return {
    rows: pageMatches.slice(0, query.limit).map(({ row }) => presentRowLazily(row)),
    key: last ? shortenKey(await last.readKey()) : null,
    integrity,
  };
}

async function resolveFollowWindow(db: Database, { since, until }: Window): Promise<Window> {
  if (until !== null) return { since, until };
  const [[clock]] = await select<[{ now: string }]>(db, SELECT_CLOCK);
  return { since, until: maxTime(since ?? "", formatTime(Date.parse(clock?.now as string) - FOLLOW_LAG_MS)) };
}
