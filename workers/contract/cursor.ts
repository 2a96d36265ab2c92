import { BASE64_URL, fromUtf8, toUtf8, tryOrNull } from "../../sink/encoding/bytes.ts";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import { FIELD_MAX_BYTES, type RowKey } from "../../sink/encoding/line.ts";
import { AuditError } from "./errors.ts";

// A cursor is its state as JSON, and a checksum that binds it to the request's parameters. It is not signed: every read
// takes its scope from the caller, so a forged cursor affects only the caller's own results.

const computeChecksum = (request: unknown, state: string): string =>
  sha256Hex(JSON.stringify([request, state])).slice(0, 12);

export function encodeCursor(request: unknown, state: unknown): string {
  const encoded = toUtf8(JSON.stringify(state)).toBase64(BASE64_URL);
  return `${encoded}.${computeChecksum(request, encoded)}`;
}

export function decodeCursor<T>(
  request: unknown,
  text: string,
  schema: { parse(state: unknown): T },
  field = "cursor",
): T {
  const encoded = text.split(".", 1)[0] ?? "";
  const state =
    text === `${encoded}.${computeChecksum(request, encoded)}` &&
    tryOrNull(() => schema.parse(JSON.parse(fromUtf8(Uint8Array.fromBase64(encoded, BASE64_URL)))));
  if (state) return state;
  const hint = "Send `next` unchanged with the same other parameters, or leave it out to start again.";
  throw new AuditError("invalid_cursor", `${field} is corrupt, or belongs to another request. ${hint}`, { field });
}

/** A key that fits in a URL. A longer key is represented by its prefix and its hash. */
export type ShortKey = [at: string, id: string, hash?: string | undefined];

export const hashKey = (key: RowKey): string => sha256Hex(JSON.stringify(key)).slice(0, 32);

/** Only a malformed row, stored by direct SQL, has a key that needs shortening. */
export function shortenKey(key: RowKey): ShortKey {
  const [at, id] = key;
  if (at.length > FIELD_MAX_BYTES) return [getKeyPrefix(at), "", hashKey(key)];
  return id.length > FIELD_MAX_BYTES ? [at, getKeyPrefix(id), hashKey(key)] : key;
}

const getKeyPrefix = (text: string): string => [...text.slice(0, FIELD_MAX_BYTES)].slice(0, 128).join("");

/** The `request` of a cursor that contains a row's key: `digestAfter`, and the export's `after` and `through`. */
export const KEY_CURSOR = "key";
export const encodeKey = (key: RowKey): string => encodeCursor(KEY_CURSOR, shortenKey(key));
