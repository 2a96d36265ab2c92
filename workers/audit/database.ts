import type { D1Database, D1PreparedStatement } from "@cloudflare/workers-types";
import sql, { type Sql } from "sql-template-tag";
import { withRetries } from "../../sink/storage/retry.ts";
import { AuditError, type ErrorCode } from "../contract/errors.ts";

/** A D1 binding that calls `onQuery` before each query. `onQuery` may throw to reject the query. */
export class MeteredDatabase {
  readonly d1: D1Database;
  readonly onQuery: () => void;

  constructor(d1: D1Database, onQuery: () => void) {
    this.d1 = d1;
    this.onQuery = onQuery;
  }
}

export type Database = D1Database | MeteredDatabase;

/** Returns the D1 binding, and counts one query if `db` is metered. */
export function acquireBinding(db: Database): D1Database {
  if (db instanceof MeteredDatabase) db.onQuery();
  return requireBinding(db instanceof MeteredDatabase ? db.d1 : db);
}

function requireBinding(d1: D1Database | undefined): D1Database {
  if (d1) return d1;
  throw new AuditError(
    "not_configured",
    "The D1 binding DB is missing. Add it to the Worker's configuration and deploy again.",
  );
}

export const prepareStatement = (d1: D1Database, query: Sql): D1PreparedStatement =>
  requireBinding(d1)
    .prepare(query.sql)
    .bind(...query.values);

/**
 * The only function that reads D1. The statements run as one transaction, and count as one query. It cannot write,
 * because no single SELECT statement can modify a SQLite database.
 */
export async function select<Rows extends unknown[]>(
  db: Database,
  ...queries: { [Index in keyof Rows]: Sql }
): Promise<{ [Index in keyof Rows]: Rows[Index][] }> {
  for (const query of queries) {
    if (!/^\s*SELECT\b[^;]*$/.test(query.sql))
      throw new Error("select() takes single SELECT statements; writes go through CommitService");
  }
  return withRetries(async () => {
    const d1 = acquireBinding(db);
    const statements = queries.map((query) => prepareStatement(d1, query));
    try {
      return (await d1.batch(statements)).map(({ results }) => results) as never;
    } catch (error) {
      throw translateD1Error(error);
    }
  });
}

/** Returns a statement that fails, and so rolls back its batch, unless `condition` is true. */
export const createAssertion = (condition: Sql): Sql =>
  sql`SELECT json_extract('{}', iif(${condition}, '$', 'assertion_failed'))`;

/** D1 errors that a retry does not resolve. `$1` in a message is replaced with the pattern's first group. */
const PERMANENT_ERRORS: [RegExp, ErrorCode, string][] = [
  [
    /no such table: (?:main\.)?(audit_\w+)/,
    "not_configured",
    "The table $1 is missing. Apply the migrations with `signpost-audit deploy`. If the table existed before, it was dropped or renamed.",
  ],
  [
    /(?:no such column:|has no column named) ([\w.]+)/,
    "not_configured",
    "The column $1 is missing, so an audit_ table differs from its migrations. Run `signpost-audit doctor`.",
  ],
  [
    /maximum DB size|account storage limit|SQLITE_FULL/,
    "not_configured",
    "The database is full, so nothing was stored. Set AUDIT_RETENTION_DAYS, or delete other data from it.",
  ],
  [
    /free tier daily row (read|write) limit/,
    "not_configured",
    "D1's free daily limit on row $1s is exhausted until midnight UTC. Move to the Workers Paid plan.",
  ],
  [
    /JSON path.*assertion_failed/,
    "internal",
    "The database accepted the change and did not store it, so the batch was rolled back. Look for a trigger on an audit_ table.",
  ],
  [
    /SQLITE_CONSTRAINT/,
    "internal",
    "The database rejected the write, so nothing was stored. Look for a trigger or an index added to an audit_ table.",
  ],
];

/** Converts a D1 error to an `AuditError`. D1's message may quote SQL, so it is kept only as the cause. */
export function translateD1Error(cause: unknown): AuditError {
  for (const [pattern, code, message] of PERMANENT_ERRORS) {
    const match = pattern.exec(String(cause));
    if (match) return new AuditError(code, message.replace("$1", match[1] ?? ""), { cause });
  }
  return new AuditError("unavailable", "The database did not respond. Try again.", { cause });
}

/** Whether `error` comes from `translateD1Error`, and D1's message matches `pattern`. */
export const isD1Error = (error: unknown, pattern: RegExp): boolean =>
  error instanceof AuditError && pattern.test(String(error.cause));
