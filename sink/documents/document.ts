import * as z from "zod/mini";
import { tryOrNull } from "../encoding/bytes.ts";
import { isDay, isTime } from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import type { SigningKey, VerifierKey } from "../encoding/keys.ts";
import { type NoteErrorCode, openNote, signNote } from "../encoding/note.ts";

// What seals, reports, checkpoints and amendments share: each is a signed note whose text is one line of JSON.

export const FORMAT = 1;

export const DaySchema = z.string().check(z.refine(isDay), z.meta({ format: "date" }));
export const TimeSchema = z.string().check(z.refine(isTime), z.meta({ format: "date-time" }));
export const HashSchema = z.string().check(z.regex(/^[0-9a-f]{64}$/));
export const CountSchema = z.int().check(z.nonnegative());

export const RetiredKeySchema = z.object({
  key: z.string(),
  /** The last day that it may sign; null if it sealed none. */
  lastDay: z.nullable(DaySchema),
  /** The hash of its last report. That report and those that it links to stay trusted. */
  lastReport: z._default(z.nullable(HashSchema), null),
  /** The hash of the list of its amendments that stay trusted. Absent if it signed none. */
  amendments: z.optional(HashSchema),
});
export type RetiredKey = z.infer<typeof RetiredKeySchema>;

export interface Signed<T> {
  body: T;
  /** SHA-256 of the object's bytes. */
  hash: string;
  signer: VerifierKey;
}

export type DocumentErrorCode = NoteErrorCode | "format" | "origin";

export const signDocument = (body: object, key: SigningKey): Promise<Uint8Array> =>
  signNote(`${JSON.stringify(body)}\n`, key);

export async function openDocument<T extends { origin: string }>(
  bytes: Uint8Array,
  keys: readonly VerifierKey[],
  schema: z.ZodMiniType<T>,
): Promise<Signed<T> | { errorCode: DocumentErrorCode; hash: string }> {
  const [note, hash] = await Promise.all([openNote(bytes, keys), hashBytes(bytes)]);
  if ("errorCode" in note) return { errorCode: note.errorCode, hash };
  const body = schema.safeParse(tryOrNull(() => JSON.parse(note.text)));
  if (!body.success) return { errorCode: "format", hash };
  if (body.data.origin !== note.signer.name) return { errorCode: "origin", hash };
  return { body: body.data, hash, signer: note.signer };
}
