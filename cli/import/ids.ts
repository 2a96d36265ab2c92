import { hash } from "node:crypto";
import { isJsonObject, stringifyJson } from "../../workers/contract/json.ts";
import { type MappedRow, normalizeName, type RowBody } from "./columns.ts";

// Generates ids for rows that have none. Changing an id's key makes a second import of an old file duplicate its rows.

export const sha256 = (text: string): string => hash("sha256", text);

/** Hashes a row, independently of its key order and of the spelling of its column names. */
export function hashContent(
  { at, actor, action, folder, target, occurredAt, via }: RowBody,
  detail: Record<string, unknown> | null | undefined,
  extras: MappedRow["extras"],
): string {
  const columns = new Set(extras.flatMap(([name, value]) => (value === null ? [] : name)));
  const entries = Object.entries(detail ?? {}).map(
    ([name, value]): Entry => [columns.has(name) ? normalizeName(name) : name, value],
  );
  const fields = JSON.stringify([at, actor, action, folder, target, occurredAt, via]);
  return sha256(detail ? fields + serializeEntries(entries) : fields);
}

type Entry = [name: string, value: unknown];

function serializeEntries(entries: Entry[]): string {
  const texts = entries.map(([name, value]) => `${JSON.stringify(name)}:${serializeSorted(value)}`);
  return `{${texts.sort().join()}}`;
}

function serializeSorted(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(serializeSorted).join()}]`;
  if (isJsonObject(value)) return serializeEntries(Object.entries(value));
  return typeof value === "string" ? JSON.stringify(value) : stringifyJson(value);
}

const GENERATED_ID = /^aud_[\da-f]{8}-[\da-f]{4}-8[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;
const SORT_PREFIX_END = "aud_01234567".length;

export const isGeneratedId = (id: string): boolean => GENERATED_ID.test(id);

/** Returns the part of `id` that identifies its row: a generated id without its sort prefix, or all of any other id. */
export const getIdKey = (id: string): string => (isGeneratedId(id) ? id.slice(SORT_PREFIX_END) : `id ${id}`);

export const getSortPrefix = (id: string): number => Number.parseInt(id.slice("aud_".length, SORT_PREFIX_END), 16);

export const setSortPrefix = (id: string, prefix: number): string =>
  `aud_${prefix.toString(16).padStart(8, "0")}${id.slice(SORT_PREFIX_END)}`;

/** Returns `aud_` and a version 8 UUID. `occurrence` counts the identical rows before this one in its file. */
export function generateId(contentHex: string, occurrence: number, fileHex: string): string {
  const hex = occurrence === 0 && fileHex === "" ? contentHex : sha256(`${contentHex} ${occurrence} ${fileHex}`);
  const variant = "89ab"[Number.parseInt(hex.charAt(16), 16) % 4];
  return `aud_${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
