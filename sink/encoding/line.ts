import { fromUtf8, NEWLINE, toUtf8, tryOrNull } from "./bytes.ts";
import { isTime } from "./days.ts";

export const FIELD_MAX_BYTES = 512;
export const DETAIL_MAX_BYTES = 16 * 1024;
export const AUDIT_DIGEST_MAX_ROWS = 10_000;
/** A part also ends at this size. 10,000 well-formed rows never reach it, and one run can still read it. */
export const PART_MAX_BYTES = 512 * 1024 * 1024;

/** A row's columns as stored, in the order of its canonical line. */
export type StoredRow = [
  id: string,
  at: string,
  actor: string,
  action: string,
  folder: string | null,
  target: string | null,
  occurredAt: string | null,
  via: string | null,
  detail: string | null,
];

export const COLUMN_NAMES = [
  "id",
  "at",
  "actor",
  "action",
  "folder",
  "target",
  "occurred_at",
  "via",
  "detail",
] as const;

/** A row's stored values by column, with `detail` as its text. */
export type RowContent = Record<(typeof COLUMN_NAMES)[number], string | null>;

export const toRowContent = (row: StoredRow): RowContent =>
  Object.fromEntries(COLUMN_NAMES.map((column, index) => [column, row[index]])) as RowContent;

export const toStoredRow = (content: RowContent): StoredRow =>
  COLUMN_NAMES.map((column) => content[column]) as StoredRow;

/**
 * A row's primary key. Invalid UTF-8, which only direct SQL can store, is represented with each byte above 0x7F as the
 * lone surrogate U+DC00 + byte, so that the key still identifies its row.
 */
export type RowKey = [at: string, id: string];

/** `since` inclusive and `until` exclusive, in the form of `at`. Null leaves that side open. */
export interface Window {
  since: string | null;
  until: string | null;
}

/** The rows of a window whose keys lie after `after`, up to and including `through`. */
export interface KeyRange extends Window {
  after?: RowKey | null;
  through?: RowKey | null;
}

/** Canonical lines in key order, in chunks that each end at a line's end. */
export type Lines = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export function* iterateLines(chunk: Uint8Array): Generator<Uint8Array> {
  for (let start = 0, end = 0; start < chunk.length; start = end) {
    end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
    yield chunk.subarray(start, end);
  }
}

/** Encodes `texts` as UTF-8, with a newline after each. */
export const joinLines = (texts: string[]): Uint8Array => toUtf8([...texts, ""].join("\n"));

/** Returns each newline-terminated line of `bytes`, without its newline. */
export const splitLines = (bytes: Uint8Array): string[] => fromUtf8(bytes).split("\n").slice(0, -1);

export const formatCanonicalLine = (row: StoredRow): string => `${JSON.stringify(row)}\n`;

/** Null unless the line is a JSON array of nine values that starts with two strings. */
export function parseLine(line: string | Uint8Array): StoredRow | null {
  const row: unknown = tryOrNull(() => JSON.parse(typeof line === "string" ? line : fromUtf8(line)));
  const isRow = Array.isArray(row) && row.length === 9 && typeof row[0] === "string" && typeof row[1] === "string";
  return isRow ? (row as StoredRow) : null;
}

/** Parses complete canonical lines without validation, so `lines` must come from a trusted source such as D1. */
export function parseLines(lines: Uint8Array): StoredRow[] {
  return JSON.parse(`[${fromUtf8(lines).slice(0, -1).replaceAll("\n", ",")}]`);
}

export const getRowKey = (row: StoredRow): RowKey => [row[1], row[0]];

export function escapeKeyBytes(bytes: ArrayLike<number>): string {
  return Array.from(bytes, (byte) => String.fromCharCode(byte < 0x80 ? byte : 0xdc00 + byte)).join("");
}

/** Returns the stored bytes of a key's `at` or `id`. It is the inverse of `escapeKeyBytes`. */
export function encodeKeyBytes(text: string): Uint8Array {
  return text.isWellFormed() ? toUtf8(text) : Uint8Array.from(text, (char) => char.charCodeAt(0) & 0xff);
}

/** Compares keys by their bytes in a canonical line, where invalid UTF-8 is replaced with U+FFFD. */
export function compareKeys(a: RowKey, b: RowKey): number {
  const toLineBytes = (text: string): Uint8Array => toUtf8(fromUtf8(encodeKeyBytes(text)));
  const compareBytes = (left: Uint8Array, right: Uint8Array): number => {
    const index = left.findIndex((byte, offset) => byte !== right[offset]);
    return index < 0 ? left.length - right.length : (left[index] as number) - (right[index] ?? -1);
  };
  return compareBytes(toLineBytes(a[0]), toLineBytes(b[0])) || compareBytes(toLineBytes(a[1]), toLineBytes(b[1]));
}

/** Yields the sorted `lines` whose keys are greater than `after` and at most `through`. */
export async function* filterLinesByKey(
  lines: Lines,
  { after, through }: Pick<KeyRange, "after" | "through">,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of lines) {
    let [start, end] = [0, 0];
    for (const line of iterateLines(chunk)) {
      const row = parseLine(line);
      if (row && through && compareKeys(getRowKey(row), through) > 0) break;
      end += line.length;
      if (row && after && compareKeys(getRowKey(row), after) <= 0) start = end;
    }
    if (end > start) yield chunk.subarray(start, end);
    if (end < chunk.length) return;
  }
}

export const ID_PATTERN = /^[ -~]{1,512}$/;

export function fitsBytes(text: string, maxBytes: number): boolean {
  return text.length * 3 <= maxBytes || (text.length <= maxBytes && toUtf8(text).length <= maxBytes);
}

/** False for a row that no supported write could have stored. */
export function isWellFormedRow(row: StoredRow): boolean {
  const detail = row[8];
  return (
    ID_PATTERN.test(row[0]) &&
    isTime(row[1]) &&
    row
      .slice(2, 8)
      .every((field) => field === null || (typeof field === "string" && fitsBytes(field, FIELD_MAX_BYTES))) &&
    (detail === null || (typeof detail === "string" && detail.endsWith("}") && fitsBytes(detail, DETAIL_MAX_BYTES)))
  );
}
