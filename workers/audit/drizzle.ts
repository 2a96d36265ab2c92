// The entry `signpost-audit/drizzle`, and the only file that needs Drizzle.

import type { D1Result } from "@cloudflare/workers-types";
import { type SQL, sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import type { RunnableQuery } from "drizzle-orm/runnable-query";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Sql } from "sql-template-tag";
import { COLUMN_NAMES } from "../../sink/encoding/line.ts";
import type { AuditEvent } from "../contract/events.ts";
import { type AuditRowOptions, rejectOutsideBatch, selectAuditRow } from "./write/rows.ts";

/** Not exported, so that a host cannot add it to its schema, where drizzle-kit would migrate it. */
const auditLog = sqliteTable("audit_log", Object.fromEntries(COLUMN_NAMES.map((name) => [name, text(name)])));

/** An item for `db.batch()`, which may also be awaited alone. */
export type AuditRowItem = RunnableQuery<D1Result, "sqlite"> & Promise<D1Result>;

/**
 * `prepareAuditRow` for Drizzle's own `db.batch()`: the INSERT of one audit row, stored with the change
 * or not at all. Throws an `AuditError` that names the field if the event is not valid.
 */
export function auditRow<Schema extends Record<string, unknown>>(
  db: DrizzleD1Database<Schema>,
  event: AuditEvent,
  options: AuditRowOptions = {},
): AuditRowItem {
  // Drizzle's batch accepts only its own builders, and drops the parameters of a raw `db.run()`.
  const insert: unknown = db.insert(auditLog).select(toDrizzleSql(selectAuditRow(event, options)));
  const item = insert as AuditRowItem;
  if (options.onlyIfChanged)
    for (const method of ["execute", "run", "all", "get", "values"])
      Object.defineProperty(item, method, { value: rejectOutsideBatch });
  return item;
}

const toDrizzleSql = ({ strings, values }: Sql): SQL =>
  sql.join(
    strings.flatMap((part, index) => [sql.raw(part), ...(index < values.length ? [sql.param(values[index])] : [])]),
  );
