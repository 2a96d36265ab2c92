import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { AuditEventSchema, ImportRowSchema } from "../../workers/contract/events.ts";
import { isJsonObject, parseJson, stringifyJson } from "../../workers/contract/json.ts";
import { DETAIL_MAX_BYTES } from "../../workers/contract/limits.ts";
import { cleanDetail } from "../../workers/contract/redact/clean-detail.ts";
import type { NameLists } from "../../workers/contract/redact/names.ts";
import { redactTarget } from "../../workers/contract/redact/target.ts";
import { validate } from "../../workers/contract/validate.ts";
import type { Field, MappedRow, RowBody } from "./columns.ts";
import { hashContent } from "./ids.ts";
import { InputError } from "./source.ts";
import { readSubmillisecond, readTime, type TimeOptions } from "./times.ts";

export interface RowOptions extends TimeOptions, NameLists {
  asNew?: boolean | undefined;
}

/** A validated and redacted row. */
export interface CheckedRow {
  /** The id in the file. */
  inputId: string | null;
  /** The value of an `id` column that `--map id=` has put in the row's detail. */
  formerId?: string | undefined;
  /** Null if the id must be generated from `hash`. */
  id: string | null;
  hash: string;
  body: RowBody;
  /** The row's time in the file, in epoch milliseconds with a fraction. Null if it has none. */
  time: number | null;
  wasRedacted: boolean;
}

type Detail = Record<string, unknown>;

const REQUIRED = { actor: "who acted", action: "what was done", at: "when it happened" };

/** Converts a row's columns to the row to send, or throws an error that names the invalid field. */
export function checkRow(mapped: MappedRow, options: RowOptions): CheckedRow {
  const { fields, extras, isCanonical } = mapped;
  const row: MappedRow["fields"] & { alwaysKeep?: unknown; moved?: true } = readFields(fields, options);
  for (const field of ["actor", "action"] as const)
    if (row[field] === undefined) throw createMissingFieldError(field, mapped);
  if (!options.asNew && (row.at ?? row.occurredAt) === undefined) throw createMissingFieldError("at", mapped);
  const inputId = (row.id as string | undefined) ?? null;
  const timeField = row.at === undefined ? "occurredAt" : "at";
  const time = Date.parse(row[timeField] as string) + readSubmillisecond(String(toText(fields[timeField])));
  const added = extras.filter(([, value]) => value !== null);
  if (options.asNew) added.push(...extractImportedFields(row));
  else row.at ??= row.occurredAt;
  if (added.length > 0 || options.asNew) row.detail = mergeDetail(row.detail, added);
  // Null columns are left out of the hash, so that a row has the id that it had when they were dropped.
  const nullColumns = extras.filter(([, value]) => value === null);
  const hasHashedDetail = row.detail !== undefined;
  const hashedDetail = nullColumns.length > 0 ? mergeDetail(row.detail ?? {}, []) : undefined;
  if (hashedDetail) row.detail = mergeDetail(hashedDetail, nullColumns);

  // The server redacts too, so it needs the names to keep.
  if (options.alwaysKeep) row.alwaysKeep = options.alwaysKeep;
  if (isCanonical && !options.asNew && extras.length === 0) row.moved = true;
  const { id, detail, ...rest } = validate(options.asNew ? AuditEventSchema : ImportRowSchema, row);
  // The hash is computed after redaction, or a reader could use the id to confirm a guess at the secret.
  const cleaned = detail && cleanDetail(detail, options);
  const target = redactTarget(rest, options) ?? undefined;
  const body = { ...rest, target, detail: cleaned?.text } as RowBody;
  const isHashed = ([name, value]: [string, unknown]): boolean =>
    value !== null || !hashedDetail || Object.hasOwn(hashedDetail, name);
  const hashed = cleaned && hasHashedDetail ? Object.fromEntries(Object.entries(cleaned.value).filter(isHashed)) : null;
  const hash = hashContent(body, hashed, extras);
  const unmapped = extras.find(([name]) => name === "id")?.[1];
  const formerId = typeof unmapped === "string" ? unmapped : undefined;
  const wasRedacted = Boolean(cleaned?.wasRedacted) || target !== rest.target;
  return { inputId, formerId, id: id ?? null, hash, body, time: Number.isNaN(time) ? null : time, wasRedacted };
}

/** Omits fields that have no value. Only `target` and `via` may be an empty string. */
function readFields(fields: MappedRow["fields"], timeOptions: TimeOptions): MappedRow["fields"] {
  const row: MappedRow["fields"] = {};
  for (const field of Object.keys(fields) as Field[]) {
    const value = field === "detail" ? fields[field] : toText(fields[field]);
    if (value === null || value === undefined || (value === "" && field !== "target" && field !== "via")) continue;
    const isTime = field === "at" || field === "occurredAt";
    if (typeof value === "string" && (isTime || field === "detail") && /^(null|\\N)$/i.test(value)) continue;
    row[field] = isTime && typeof value === "string" ? readTime(field, value, timeOptions) : value;
  }
  if (typeof row.detail === "string" && !row.detail.trimStart().startsWith("{")) throw createNotObjectError();
  return row;
}

const toText = (value: unknown): unknown =>
  ["number", "bigint", "boolean"].includes(typeof value) || JSON.isRawJSON(value) ? stringifyJson(value) : value;

const createNotObjectError = (): InputError =>
  new InputError('detail must be a JSON object, such as {"note": "text"}. To keep it as it is, add --map detail=');

function createMissingFieldError(field: keyof typeof REQUIRED, { fields, extras }: MappedRow): InputError {
  const cause = field in fields ? `${field} is empty. Every row must say` : "No column says";
  const otherFix = field === "at" ? "Record the rows now with --as-new" : `Give --default ${field}=VALUE`;
  const unusedColumns = extras.slice(0, 20).map(([name]) => quoteText(name));
  const choices = unusedColumns.length > 0 ? ` The unused columns are ${unusedColumns.join(", ")}.` : "";
  return new InputError(`${cause} ${REQUIRED[field]}. ${otherFix}, or add --map ${field}=COLUMN.${choices}`);
}

/** Removes the fields that a new row cannot have from `row`, and returns them as the `imported` entry of its detail. */
function extractImportedFields(row: MappedRow["fields"]): MappedRow["extras"] {
  const moved: Detail = {};
  if (!AuditEventSchema.shape.id.safeParse(row.id).success) {
    moved.id = row.id;
    delete row.id;
  }
  row.occurredAt ??= row.at;
  if (row.at !== undefined && row.at !== row.occurredAt) moved.at = row.at;
  if (row.via !== undefined) moved.via = row.via;
  delete row.at;
  delete row.via;
  return Object.keys(moved).length > 0 ? [["imported", moved]] : [];
}

/**
 * Returns the row's own detail with the `added` entries, sorted by name. A conflicting name gets an underscore suffix.
 */
function mergeDetail(own: unknown, added: MappedRow["extras"]): Detail | undefined {
  if (own === undefined && added.length === 0) return undefined;
  const detail = typeof own === "string" ? tryOrNull(() => parseJson(own)) : (own ?? {});
  if (!isJsonObject(detail)) throw createNotObjectError();
  const entries = new Map(Object.entries(detail));
  let namesLength = 0;
  for (const [name, value] of added.sort(([first], [second]) => (first < second ? -1 : Number(first > second)))) {
    let uniqueName = name;
    while (entries.has(uniqueName)) uniqueName += "_";
    namesLength += uniqueName.length;
    // Rejected early, since finding unique names for thousands of same-named columns would take minutes.
    if (namesLength > DETAIL_MAX_BYTES)
      throw new InputError(`detail must be at most ${DETAIL_MAX_BYTES} bytes as JSON.`);
    entries.set(uniqueName, value);
  }
  return Object.fromEntries(entries);
}
