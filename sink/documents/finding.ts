import * as z from "zod/mini";
import type { Day } from "../encoding/days.ts";
import { sha256Hex } from "../encoding/hash.ts";
import { COLUMN_NAMES, type RowContent } from "../encoding/line.ts";
import { CountSchema, DaySchema, HashSchema, TimeSchema } from "./document.ts";
import { FINDING_KINDS, type FindingKind } from "./runbook.ts";

export type { FindingKind };

export const RowNameSchema = z.object({ id: z.string(), at: z.string() });
export type RowName = z.infer<typeof RowNameSchema>;

const RowContentSchema = z.object(
  Object.fromEntries(COLUMN_NAMES.map((column) => [column, z.nullable(z.string())])) as Record<
    keyof RowContent,
    z.ZodMiniNullable<z.ZodMiniString>
  >,
);

/** A report never stores `before` or `after`. Each is absent if there is no such row, or none that verifies. */
const NamedRowSchema = z.extend(RowNameSchema, {
  before: z.optional(RowContentSchema),
  after: z.optional(RowContentSchema),
  /** For a deleted row that exists at another time: that time. */
  movedTo: z.optional(z.string()),
  /** For an inserted row that was witnessed at another time: that time. */
  movedFrom: z.optional(z.string()),
});
export type NamedRow = z.infer<typeof NamedRowSchema>;

export const AcknowledgementSchema = z.object({ id: z.string(), by: z.string(), reason: z.string(), at: TimeSchema });

/** An entry of WITNESS_ACKNOWLEDGED. `givenAt` distinguishes it from an earlier one with the same text. */
export const AcknowledgementEntrySchema = z.object({
  id: z.string().check(z.minLength(1)),
  by: z.string().check(z.minLength(1)),
  reason: z.string().check(z.minLength(1)),
  givenAt: z.optional(z.string()),
});
export type AcknowledgementEntry = z.infer<typeof AcknowledgementEntrySchema>;

export const hashAcknowledgementEntry = ({ id, by, reason, givenAt }: AcknowledgementEntry): string =>
  sha256Hex(JSON.stringify([id, by, reason, givenAt ?? null]));

export const FindingSchema = z.object({
  id: z.string(),
  kind: z.enum(FINDING_KINDS),
  day: z.nullable(DaySchema),
  /** The index of the part that it is in. */
  part: z.optional(CountSchema),
  /** Set when the day had no seal yet, so that `part` counts the parts of its checkpoints. */
  unsealed: z.optional(z.literal(true)),
  /** How many rows it covers. `rows` may name fewer. */
  count: CountSchema,
  rows: z.array(NamedRowSchema),
  message: z.string(),
  /** The hash that the day's seal was known to have. */
  expected: z.optional(HashSchema),
  /** For a finding whose id depends on the content of a row or an object: its id without that content. */
  subject: z.optional(z.string()),
  /** How many of its rows have `movedTo` or `movedFrom`, including rows that it does not name. */
  movedRows: z.optional(CountSchema),
  /** For moved rows: the id of the finding at their origin, and then the ids of those at their destinations. */
  includes: z.optional(z.array(z.string())),
  acknowledged: z.optional(AcknowledgementSchema),
});
export type Finding = z.infer<typeof FindingSchema>;

interface FindingInput extends Partial<Pick<Finding, "part" | "unsealed" | "count" | "rows" | "expected">> {
  kind: FindingKind;
  day: Day | null;
  message: string;
  /** Everything that was found, so that a further change gives a new id. */
  evidence: string;
  /** If `evidence` only names a row or an object: its content, if that is known. */
  content?: string | undefined;
}

export const createFindingId = (...fields: (string | number | null)[]): string =>
  `fnd_${sha256Hex(fields.map(String).join("\n")).slice(0, 32)}`;

export function createFinding({
  kind,
  day,
  evidence,
  content,
  rows = [],
  count = rows.length,
  ...rest
}: FindingInput): Finding {
  const subject = createFindingId(kind, day, rest.part ?? "", evidence);
  const ids = content === undefined ? { id: subject } : { id: createFindingId(subject, content), subject };
  return { ...ids, kind, day, count, rows, ...rest };
}

/** Returns a function that copies a finding's acknowledgement onto it. One for a `subject` covers any content. */
export function createAcknowledger(acknowledgedFindings: readonly Finding[]): (finding: Finding) => Finding {
  const byId = new Map(acknowledgedFindings.map(({ id, acknowledged }) => [id, acknowledged]));
  const bySubject = new Map(acknowledgedFindings.map(({ subject, acknowledged }) => [subject, acknowledged]));
  return (finding) => {
    const { id, subject } = finding;
    const acknowledged = byId.get(id) ?? (subject === undefined ? bySubject.get(id) : byId.get(subject));
    return acknowledged ? { ...finding, acknowledged } : finding;
  };
}

/** Keeps the last finding with each id, at the index of the first. */
export const dedupeFindings = (findings: Finding[]): Finding[] => [
  ...new Map(findings.map((finding) => [finding.id, finding])).values(),
];

export const isOpen = (finding: Finding): boolean => !finding.acknowledged;

/** The rows differ from what was witnessed. A malformed row was witnessed as it is. */
export const isRowChangeFinding = (finding: Finding): boolean =>
  finding.part !== undefined && finding.kind !== "malformed";

export const isSealFinding = ({ kind }: Finding): boolean => kind === "missing" || kind === "broken";

/** Returns one id for a set of findings, so that one acknowledgement can cover a restore. */
export function createGroupId(findings: readonly Finding[]): string | null {
  const ids = findings.map((finding) => finding.id).sort();
  return ids.length === 0 ? null : `all_${sha256Hex(ids.join("\n")).slice(0, 32)}`;
}

/** A flooded part was not read to its end, so its id would not change with a further change. */
export const canAcknowledge = (finding: Finding): boolean => finding.kind !== "flooded";
