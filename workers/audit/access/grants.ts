import sql from "sql-template-tag";
import { type Database, select } from "../database.ts";
import { NOW, SELECT_CLOCK } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";

// Reads the current tokens and folder rules, and the audit rows that should account for them.

export interface LiveToken {
  id: string;
  hash: string;
  subject: string;
  role: string;
  createdAt: string;
  expiresAt: string | null;
}

export interface StoredRule {
  path: string;
  posture: string;
  readers: string;
}

export interface AccessEvent {
  at: string;
  action: string;
  target: string | null;
  detail: string | null;
}

export interface Grants {
  now: string;
  tokens: LiveToken[];
  rules: StoredRule[];
  /** The last rows about each token and folder, the last `token.revoke_all` and the last `audit.import`. */
  events: AccessEvent[];
}

/**
 * Reads everything in one transaction. `events` excludes two other kinds of row that can have the same actions: a
 * writer's rows, and old rows that were imported as new, which have an `occurred_at`.
 */
export async function readGrants(db: Database, scope: ReadScope, since: string): Promise<Grants> {
  const ownRows = fromVisibleRows(scope, [
    sql`action IN ('token.create', 'token.revoke', 'token.revoke_all', 'folder.set', 'folder.remove', 'audit.import')`,
    sql`at >= ${since}`,
    sql`folder IS NULL AND occurred_at IS NULL`,
    sql`ifnull(via, '') NOT IN (SELECT id FROM audit_tokens WHERE role = 'writer')`,
  ]);
  const [[clock], tokens, rules, events] = await select<[{ now: string }, LiveToken, StoredRule, AccessEvent]>(
    db,
    SELECT_CLOCK,
    sql`SELECT id, hash, subject, role, created_at AS createdAt, expires_at AS expiresAt FROM audit_tokens
        WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > ${NOW})`,
    sql`SELECT path, posture, readers FROM audit_folders`,
    sql`SELECT at, action, target, detail FROM (
          SELECT at, action, substr(target, 1, 512) AS target, substr(detail, 1, 17000) AS detail,
            rank() OVER (PARTITION BY substr(action, 1, 5), target ORDER BY at DESC) AS recency
          FROM ${ownRows})
        WHERE recency = 1`,
  );
  return { now: clock?.now as string, tokens, rules, events };
}
