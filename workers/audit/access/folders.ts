import type { D1Database, D1PreparedStatement } from "@cloudflare/workers-types";
import sql, { empty, type Sql } from "sql-template-tag";
import {
  FolderQuerySchema,
  type FolderRule,
  FolderRuleSchema,
  type NewFolderRule,
  type Posture,
} from "../../contract/access.ts";
import { validate } from "../../contract/validate.ts";
import { type Database, select } from "../database.ts";
import { type Author, type Change, withAuditRow } from "../write/commit-service.ts";
import { type AuditRowOptions, PREVIOUS_STATEMENT_CHANGED, prepareConditionalStatement } from "../write/rows.ts";

// A rule's audit row has no folder, so the members of a folder do not learn who else may read it.
//
// With `onlyIfChanged`, each statement runs only if the previous one changed a row. A rule is then written even if it
// is unchanged, because a no-op would skip all later rules and rows, which may include a revocation.

export function setFolderRule({ path, posture, readers }: FolderRule, onlyIfChanged = false): Change {
  return {
    statement: sql`INSERT INTO audit_folders (path, posture, readers)
                   SELECT ${path}, ${posture}, ${JSON.stringify(readers)} WHERE ${buildChangeCondition(onlyIfChanged)}
                   ON CONFLICT (path) DO UPDATE SET posture = excluded.posture, readers = excluded.readers
                   ${onlyIfChanged ? empty : sql`WHERE posture <> excluded.posture OR readers <> excluded.readers`}`,
    event: { action: "folder.set", target: path, detail: { posture, readers } },
    postcondition: sql`EXISTS (SELECT 1 FROM audit_folders
                  WHERE path = ${path} AND posture = ${posture} AND readers = ${JSON.stringify(readers)})`,
  };
}

export const removeFolderRule = (path: string, onlyIfChanged = false): Change => ({
  statement: sql`DELETE FROM audit_folders WHERE path = ${path} AND ${buildChangeCondition(onlyIfChanged)}`,
  event: { action: "folder.remove", target: path },
  postcondition: sql`NOT EXISTS (SELECT 1 FROM audit_folders WHERE path = ${path})`,
});

const buildChangeCondition = (onlyIfChanged: boolean): Sql => (onlyIfChanged ? PREVIOUS_STATEMENT_CHANGED : sql`true`);

/** The author of the change. With `onlyIfChanged`, the rule changes only if the previous statement changed a row. */
export type FolderRuleOptions = Author & AuditRowOptions;

/** The statements that set a folder's rule and record it. Spread them into the host's own `db.batch()`. */
export function prepareFolderRule(
  db: D1Database,
  rule: NewFolderRule,
  options: FolderRuleOptions,
): D1PreparedStatement[] {
  const change = setFolderRule(validate(FolderRuleSchema, rule), options.onlyIfChanged);
  return withAuditRow(change, options).map((query) => prepareConditionalStatement(db, query, options));
}

/** The statements that remove a folder's rule and record it. */
export function prepareFolderRuleRemoval(
  db: D1Database,
  path: string,
  options: FolderRuleOptions,
): D1PreparedStatement[] {
  const change = removeFolderRule(validate(FolderQuerySchema, { path }).path, options.onlyIfChanged);
  // Creates the rule first, so that the DELETE changes a row even if no rule existed.
  const setupStatements = options.onlyIfChanged
    ? [setFolderRule({ path, posture: "private", readers: [] }, true).statement]
    : [];
  return [...setupStatements, ...withAuditRow(change, options)].map((query) =>
    prepareConditionalStatement(db, query, options),
  );
}

export async function listFolderRules(db: Database): Promise<FolderRule[]> {
  const [rules] = await select<[{ path: string; posture: Posture; readers: string }]>(
    db,
    sql`SELECT path, posture, readers FROM audit_folders ORDER BY path`,
  );
  return rules.map((rule) => ({ ...rule, readers: JSON.parse(rule.readers) }));
}
