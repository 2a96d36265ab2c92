import sql, { empty, raw, type Sql } from "sql-template-tag";
import { fromUtf8, toUtf8 } from "../../../sink/encoding/bytes.ts";
import { AuditError, quoteText } from "../../contract/errors.ts";
import type { CheckedEvent, CheckedImportRow } from "../../contract/events.ts";
import { withIds } from "../../contract/ids.ts";
import { type JsonList, splitIntoJsonLists } from "../json-lists.ts";
import { COLUMNS, NOW } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";
import { type DetailOptions, getStoredTarget, serializeDetail } from "./detail.ts";
import { selectErasedTime } from "./erased-ids.ts";

// Inserts many rows with few statements, by binding the rows as JSON.

/** In UTF-16 units, each at most three bytes on average, under D1's 2,000,000-byte value. */
const PAYLOAD_MAX_LENGTH = 550_000;

/** A row's columns. A null `at` is filled in by D1's clock. */
export type NewRow = [id: string, at: string | null, ...rest: (string | null)[]];

export function createNewRows(
  events: (CheckedEvent & Partial<Pick<CheckedImportRow, "at" | "via">>)[],
  via: string | null,
  options: DetailOptions,
): NewRow[] {
  return withIds(events).map((event, index) => [
    event.id,
    event.at ?? null,
    event.actor,
    event.action,
    event.folder ?? null,
    getStoredTarget(event, options),
    event.occurredAt ?? null,
    event.via ?? via,
    serializeDetail(event.detail, options, `[${index}].detail`),
  ]);
}

export type Payload = JsonList<NewRow>;

/** Splits `rows` into JSON values that D1 accepts. A duplicate row is sent once. */
export function splitIntoPayloads(rows: NewRow[]): Payload[] {
  const rowsById = new Map<string, NewRow>();
  for (const row of rows) {
    const firstRow = rowsById.get(row[0]);
    if (!firstRow) rowsById.set(row[0], row);
    else if (firstRow.some((value, index) => value !== row[index])) throw createIdConflictError(row[0]);
  }
  const lists = splitIntoJsonLists([...rowsById.values()], PAYLOAD_MAX_LENGTH);
  return lists.map(({ items, json }) => ({ items, json: escapeWideCharacters(json) }));
}

/**
 * Escapes the characters outside Latin-1 if they are rare. A single one makes V8 store the entire string, and the
 * request to D1, at two bytes per character, so escaping halves the memory of a large body.
 */
function escapeWideCharacters(json: string): string {
  const wideCharacter = /[\u0100-\uffff]/g;
  const count = json.length - json.replace(wideCharacter, "").length;
  if (count === 0 || count > json.length / 20) return json;
  return fromUtf8(
    toUtf8(json.replace(wideCharacter, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)),
  );
}

export function createIdConflictError(id: string | undefined): AuditError {
  const idDescription = id === undefined ? "An id" : `The id ${quoteText(id)}`;
  const message = `${idDescription} is already used by a row with different content, so nothing was stored. Give the new row its own id.`;
  return new AuditError("id_conflict", message, { field: "id" });
}

/** Inserts each `NewRow` of the array `json`. A WHERE clause may follow, in which `value` is the row. */
export const insertJsonRows = (json: string): Sql =>
  sql`INSERT INTO audit_log (${COLUMNS})
      SELECT value ->> 0, ifnull(value ->> 1, ${NOW}), value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6, value ->> 7, value ->> 8
      FROM json_each(${json})`;

/** Ignores a posted row's `at` and `via`, which the server sets: a retry may come later, or with another token. */
const SAME_CONTENT =
  raw(`actor = value ->> 2 AND action = value ->> 3 AND folder IS value ->> 4 AND target IS value ->> 5
  AND occurred_at IS value ->> 6 AND detail IS value ->> 8 AND (value ->> 1 IS NULL OR (at = value ->> 1 AND via IS value ->> 7))`);

const isIdStored = (scope: ReadScope, hasSameContent: boolean): Sql =>
  sql`EXISTS (SELECT 1 FROM ${fromVisibleRows(scope, [sql`id = value ->> 0`, sql`${hasSameContent ? empty : raw("NOT")} (${SAME_CONTENT})`])})`;

/** Skips rows that are already stored or were erased. An id with different content violates UNIQUE, and rolls back. */
export const insertPayload = (scope: ReadScope, { json }: Payload): Sql =>
  sql`${insertJsonRows(json)} WHERE NOT ${isIdStored(scope, true)} AND ${selectErasedTime(raw("value ->> 0"))} IS NULL`;

export const selectConflict = (scope: ReadScope, { json }: Payload): Sql =>
  sql`SELECT value ->> 0 AS id FROM json_each(${json}) WHERE ${isIdStored(scope, false)} LIMIT 1`;

/** Selects a JSON array of the stored `at` of each of `ids`, with null for a row that is neither stored nor erased. */
export const selectTimes = (scope: ReadScope, ids: string[]): Sql =>
  sql`SELECT json_group_array(ifnull((SELECT at FROM ${fromVisibleRows(scope, [sql`id = value`])}), ${selectErasedTime(raw("value"))})) AS times
      FROM json_each(${JSON.stringify(ids)})`;
