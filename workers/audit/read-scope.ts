import sql, { empty, join, raw, type Sql } from "sql-template-tag";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import { RESERVED_SUBJECTS } from "../contract/access.ts";
import { AuditError, quoteText } from "../contract/errors.ts";
import { FolderPath } from "../contract/fields.ts";
import { validate } from "../contract/validate.ts";
import { type Database, select } from "./database.ts";
import { isInList } from "./json-lists.ts";

/** Which rows a caller may read. Every read of the log requires one. */
export type ReadScope = { readonly ceiling: "private" } | MemberScope;

interface MemberScope {
  readonly ceiling: "sealed";
  /** The actor whose rows with no folder are visible. Null in a narrowed scope, where none is. */
  readonly subject: string | null;
  /** The outermost folders that may be read. */
  readonly allowed: readonly Boundary[];
  /** The outermost folders within those that may not. */
  readonly denied: readonly Boundary[];
}

/** A folder at which visibility changes. Cursors use its nonce, since a hash of its path could be guessed. */
interface Boundary {
  readonly path: string;
  readonly nonce: string;
}

/** Returns an owner's or auditor's scope, in which every row is visible. */
export function ceilingForPerson(role: "owner" | "auditor"): ReadScope {
  if (role === "owner" || role === "auditor") return { ceiling: "private" };
  throw new TypeError("ceilingForPerson takes owner or auditor; use scopeForMember for a member");
}

/** Returns a member's scope under the current folder rules. Call it again for each request. */
export async function scopeForMember(db: Database, subject: string): Promise<ReadScope> {
  if (typeof subject !== "string" || subject === "") throw new TypeError("scopeForMember needs the member's subject");
  if (RESERVED_SUBJECTS.includes(subject)) {
    const message = `The log's own rows have the actor ${quoteText(subject)}, so no member may read under that name.`;
    throw new AuditError("forbidden", message, { field: "subject" });
  }
  // This order puts a folder's subfolders directly after it, with no sibling such as hr-old in between.
  const [rules] = await select<[{ path: string; nonce: string; isAllowed: number }]>(
    db,
    sql`SELECT path, nonce,
          posture = 'open' OR (posture = 'sealed' AND ${subject} IN (SELECT value FROM json_each(readers))) AS isAllowed
        FROM audit_folders ORDER BY path || '/'`,
  );
  const allowed: Boundary[] = [];
  const denied: Boundary[] = [];
  let deniedPath: string | undefined;
  for (const { path, nonce, isAllowed } of rules) {
    if (isWithin(path, deniedPath)) continue;
    if (!isAllowed) deniedPath = path;
    if (Boolean(isAllowed) === isWithin(path, allowed.at(-1)?.path)) continue;
    (isAllowed ? allowed : denied).push({ path, nonce });
  }
  return { ceiling: "sealed", subject, allowed, denied };
}

/** Restricts `scope` to `folder` and its subfolders, such as one tenant's. It never makes more rows visible. */
export function narrowScope(scope: ReadScope, folder: string): ReadScope {
  const path = validate(FolderPath, folder, "invalid_parameter", ["folder"]);
  const narrowed = { ceiling: "sealed", subject: null, allowed: [{ path, nonce: path }], denied: [] } as const;
  if (isWholeLog(scope)) return narrowed;
  const containsPath = (boundary: Boundary): boolean => boundary.path === path || isWithin(path, boundary.path);
  const isSubfolder = (boundary: Boundary): boolean => isWithin(boundary.path, path);
  if (scope.denied.some(containsPath)) return { ...narrowed, allowed: [] };
  const allowed = scope.allowed.some(containsPath) ? narrowed.allowed : scope.allowed.filter(isSubfolder);
  return { ...narrowed, allowed, denied: scope.denied.filter(isSubfolder) };
}

const isWithin = (path: string, folder: string | undefined): boolean =>
  folder !== undefined && path.startsWith(`${folder}/`);

/** Whether every row is visible in `scope`. Throws if `scope` is not a ReadScope. */
export function isWholeLog(scope: ReadScope): scope is { readonly ceiling: "private" } {
  if (scope?.ceiling === "private" || scope?.ceiling === "sealed") return scope.ceiling === "private";
  throw new TypeError("A read needs a ReadScope, from ceilingForPerson or scopeForMember");
}

/** Returns an identifier that changes only when `scope` makes different rows visible. */
export function getScopeVersion(scope: ReadScope): string {
  if (isWholeLog(scope)) return "all";
  const nonces = [scope.allowed, scope.denied].map((boundaries) => boundaries.map(({ nonce }) => nonce));
  return sha256Hex(JSON.stringify([scope.subject, nonces])).slice(0, 16);
}

/** Returns the conditions on `actor` and `folder` that a visible row satisfies. An owner's scope has none. */
export function auditVisibleTo(scope: ReadScope): Sql[] {
  if (isWholeLog(scope)) return [];
  return [
    sql`CASE WHEN folder IS NULL THEN actor = ${scope.subject}
        ELSE ${isInAnyFolder(listPaths(scope.allowed))} AND NOT ${isInAnyFolder(listPaths(scope.denied))} END`,
  ];
}

const listPaths = (boundaries: readonly Boundary[]): string[] => boundaries.map(({ path }) => path);

/** Tests whether a row is in one of `folders` or their subfolders, with one lookup per distinct path length. */
export function isInAnyFolder(folders: readonly string[]): Sql {
  if (folders.length === 0) return sql`0`;
  const prefixes = folders.map((folder) => `${folder}/`);
  const lengths = [...new Set(prefixes.map((prefix) => [...prefix].length))];
  return sql`EXISTS (SELECT 1 FROM (VALUES ${raw(lengths.map((length) => `(${length})`).join())})
    WHERE ${isInList(raw("substr(folder || '/', 1, column1)"), prefixes)})`;
}

/** Returns the FROM clause of a read of the log: the rows that are visible in `scope` and satisfy `conditions`. */
export function fromVisibleRows(scope: ReadScope, conditions: Sql[] = []): Sql {
  return sql`audit_log ${buildClause("WHERE", [...conditions, ...auditVisibleTo(scope)])}`;
}

/**
 * Like `fromVisibleRows`, but grouped by folder and actor, so that the scope is tested once per group. A scope with one
 * folder reads only that folder's range of the index.
 */
export function fromVisibleGroups(scope: ReadScope): Sql {
  const [firstPath, secondPath] = isWholeLog(scope) || scope.subject !== null ? [] : listPaths(scope.allowed);
  const indexBounds =
    firstPath && !secondPath ? [sql`folder >= ${firstPath} AND folder < ${getSubfolderUpperBound(firstPath)}`] : [];
  return sql`audit_log ${buildClause("WHERE", indexBounds)} GROUP BY folder, actor ${buildClause("HAVING", auditVisibleTo(scope))}`;
}

/** Returns an exclusive upper bound for `path` and its subfolders: `0` is the character after `/`. */
const getSubfolderUpperBound = (path: string): string => `${path}0`;

/**
 * Selects `columns` through the folder index. It covers the allowed folders of `searchScope` and its subject's rows
 * with no folder, and returns the rows that are visible in `scope`.
 */
export function selectByFolder(scope: ReadScope, searchScope: ReadScope, columns: Sql): Sql {
  if (isWholeLog(searchScope)) return sql`SELECT ${columns} FROM ${fromVisibleRows(scope)}`;
  const roots = sql`(SELECT value AS root FROM json_each(${JSON.stringify(listPaths(searchScope.allowed))})) CROSS JOIN`;
  return sql`SELECT ${columns} FROM ${roots} ${fromVisibleRows(scope, [sql`folder = root`])}
    UNION ALL SELECT ${columns} FROM ${roots} ${fromVisibleRows(scope, [sql`folder >= root || '/' AND folder < root || '0'`])}
    UNION ALL SELECT ${columns} FROM ${fromVisibleRows(scope, [sql`folder IS NULL AND actor = ${searchScope.subject}`])}`;
}

const buildClause = (keyword: string, conditions: Sql[]): Sql =>
  conditions.length === 0 ? empty : sql`${raw(keyword)} ${join(conditions, " AND ")}`;
