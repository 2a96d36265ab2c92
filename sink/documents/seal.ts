import * as z from "zod/mini";
import { type Day, getDayEnd, getDayStart, getLastDueDay } from "../encoding/days.ts";
import { sha256Hex } from "../encoding/hash.ts";
import type { VerifierKey } from "../encoding/keys.ts";
import type { KeyRange, Window } from "../encoding/line.ts";
import {
  CountSchema,
  DaySchema,
  type DocumentErrorCode,
  FORMAT,
  HashSchema,
  openDocument,
  type RetiredKey,
  RetiredKeySchema,
  type Signed,
  TimeSchema,
} from "./document.ts";
import { RowNameSchema } from "./finding.ts";

export const IntegritySchema = z.object({
  entries: CountSchema,
  oldest: z.nullable(z.string()),
  newest: z.nullable(z.string()),
  actors: CountSchema,
  unattributed: CountSchema,
});
export type Integrity = z.infer<typeof IntegritySchema>;

/** The signed description of a range of rows. */
export const ContentSchema = z.object({
  rows: CountSchema,
  /** The size of their canonical lines, by which a verifier plans its reads. */
  bytes: CountSchema,
  digest: HashSchema,
  /** A checkpoint has none: its rows are named from their copy. */
  fingerprints: z.optional(HashSchema),
});
export type Content = z.infer<typeof ContentSchema>;

export const LastKeySchema = z.nullable(z.tuple([z.string(), z.string()]));

export const PartSchema = z.extend(ContentSchema, {
  /** Null in the one part of an empty day. */
  last: LastKeySchema,
  fingerprints: HashSchema,
  /** Rows that were malformed when sealed: how many, and the first few. */
  malformed: z.optional(z.object({ count: CountSchema, rows: z.array(RowNameSchema) })),
});
export type Part = z.infer<typeof PartSchema>;

export const PeriodSchema = z.object({ since: TimeSchema, until: TimeSchema });
export type Period = z.infer<typeof PeriodSchema>;

export const SealSchema = z.object({
  type: z.literal("seal"),
  format: z.literal(FORMAT),
  origin: z.string(),
  day: DaySchema,
  since: z.nullable(TimeSchema),
  until: TimeSchema,
  sealedAt: TimeSchema,
  firstDay: DaySchema,
  witnessSince: DaySchema,
  retiredKeys: z.array(RetiredKeySchema),
  prev: z.nullable(HashSchema),
  digest: HashSchema,
  integrity: IntegritySchema,
  parts: z.array(PartSchema).check(z.minLength(1)),
  /** Periods that were sealed from the live rows, because their checkpoints or copies were missing. */
  unproven: z.optional(z.array(PeriodSchema)),
});
export type Seal = z.infer<typeof SealSchema>;

export type SealErrorCode = DocumentErrorCode | "day" | "retired_key" | "future";
export type OpenedSeal = Signed<Seal> | { errorCode: SealErrorCode; hash: string };

/** The pinned key, and the earlier keys that it has retired. */
export interface Keyring {
  current: VerifierKey;
  retired: (RetiredKey & { verifier: VerifierKey })[];
}

export const listVerifierKeys = ({ current, retired }: Keyring): VerifierKey[] => [
  current,
  ...retired.map((key) => key.verifier),
];

/** The first seal has no start, so that a row dated before it still falls in a part. */
export const getSealWindow = (day: Day, firstDay: Day): { since: string | null; until: string } => ({
  since: day === firstDay ? null : getDayStart(day),
  until: getDayEnd(day),
});

export function combinePartDigests(parts: readonly Content[]): string {
  const [only] = parts;
  return only && parts.length === 1 ? only.digest : sha256Hex(parts.map((part) => `${part.digest}\n`).join(""));
}

/** A day or a checkpoint's span, split into parts. */
export interface PartitionedWindow extends Window {
  parts: readonly Pick<Part, "last">[];
}

/** The final part runs to the end of the window, so that every possible row falls in exactly one part. */
export function getPartRange({ since, until, parts }: PartitionedWindow, index: number): KeyRange {
  return {
    since,
    until,
    after: parts[index - 1]?.last ?? null,
    through: index === parts.length - 1 ? null : (parts[index]?.last ?? null),
  };
}

export const isBackfilled = (seal: Seal): boolean => seal.day < seal.witnessSince;
export const isLate = (seal: Seal): boolean =>
  !isBackfilled(seal) && seal.day <= getLastDueDay(Date.parse(seal.sealedAt));

/** Applies every check that needs only this object, which is stored for `day`. `checkSeals` checks its links. */
export async function openSeal(bytes: Uint8Array, day: Day, keyring: Keyring, today: Day): Promise<OpenedSeal> {
  const opened = await openDocument(bytes, listVerifierKeys(keyring), SealSchema);
  if ("errorCode" in opened) return opened;
  const { body: seal, hash, signer } = opened;
  const retired = keyring.retired.find((key) => key.verifier === signer);
  if (seal.origin !== keyring.current.name) return { errorCode: "origin", hash };
  if (seal.day !== day) return { errorCode: "day", hash };
  if (day >= today) return { errorCode: "future", hash };
  if (retired && (retired.lastDay === null || day > retired.lastDay)) return { errorCode: "retired_key", hash };
  return isSelfConsistent(seal) ? opened : { errorCode: "format", hash };
}

function isSelfConsistent(seal: Seal): boolean {
  const { since, until } = getSealWindow(seal.day, seal.firstDay);
  return (
    seal.firstDay <= seal.day &&
    seal.since === since &&
    seal.until === until &&
    (seal.prev === null) === (since === null) &&
    seal.digest === combinePartDigests(seal.parts) &&
    seal.parts.slice(0, -1).every((part) => part.last !== null)
  );
}
