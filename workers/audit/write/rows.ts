import type { D1Database, D1PreparedStatement } from "@cloudflare/workers-types";
import sql, { empty, type Sql } from "sql-template-tag";
import { AuditError } from "../../contract/errors.ts";
import { type AuditEvent, AuditEventSchema } from "../../contract/events.ts";
import { Text } from "../../contract/fields.ts";
import { createAuditId } from "../../contract/ids.ts";
import { validate } from "../../contract/validate.ts";
import { prepareStatement } from "../database.ts";
import { COLUMNS, NOW } from "../range.ts";
import { type DetailOptions, getStoredTarget, serializeDetail } from "./detail.ts";

/** True when the last INSERT, UPDATE or DELETE before this statement changed a row. */
export const PREVIOUS_STATEMENT_CHANGED = sql`changes() > 0`;

export interface AuditRowOptions extends DetailOptions {
  /** The id of the request's credential, such as a session or token. Never the secret itself. */
  via?: string | null | undefined;
  /**
   * Record nothing unless the statement just before this one in the batch changed a row. An
   * `UPDATE … WHERE` that matches nothing is no error, so it does not roll the batch back.
   */
  onlyIfChanged?: boolean;
}

/**
 * The INSERT of one audit row, for the same `db.batch()` as the change that it records, so that both
 * are stored or neither is. It reads nothing, hashes nothing and waits for no other writer.
 * Throws an `AuditError` that names the field if the event is not valid.
 */
export function prepareAuditRow(db: D1Database, event: AuditEvent, options: AuditRowOptions = {}): D1PreparedStatement {
  return prepareConditionalStatement(db, insertAuditRow(event, options), options);
}

/**
 * Prepares `query`. With `onlyIfChanged` it disables the methods that run a statement outside `db.batch()`, where the
 * condition would refer to the database's last statement from any request.
 */
export function prepareConditionalStatement(
  db: D1Database,
  query: Sql,
  { onlyIfChanged }: AuditRowOptions,
): D1PreparedStatement {
  const statement = prepareStatement(db, query);
  if (onlyIfChanged) statement.run = statement.all = statement.first = statement.raw = rejectOutsideBatch;
  return statement;
}

export async function rejectOutsideBatch(): Promise<never> {
  const message = "onlyIfChanged works only in db.batch(), directly after the statement that it depends on.";
  throw new AuditError("invalid_field", message, { field: "onlyIfChanged" });
}

export const insertAuditRow = (event: AuditEvent, options: AuditRowOptions): Sql =>
  sql`INSERT INTO audit_log (${COLUMNS}) ${selectAuditRow(event, options)}`;

/** Returns a SELECT of the row's values, in the order of the table's columns. */
export function selectAuditRow(event: AuditEvent, options: AuditRowOptions): Sql {
  const { via = null, onlyIfChanged } = options;
  const checked = validate(AuditEventSchema, event);
  const { id, actor, action, folder, occurredAt, detail } = checked;
  const checkedVia = via === null ? null : validate(Text, via, "invalid_field", ["via"]);
  return sql`SELECT ${id ?? createAuditId()}, ${NOW}, ${actor}, ${action}, ${folder ?? null}, ${getStoredTarget(checked, options)}, ${occurredAt ?? null}, ${checkedVia}, ${serializeDetail(detail, options)}${onlyIfChanged ? sql` WHERE ${PREVIOUS_STATEMENT_CHANGED}` : empty}`;
}
