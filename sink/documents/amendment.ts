import * as z from "zod/mini";
import { CountSchema, DaySchema, FORMAT, HashSchema, TimeSchema } from "./document.ts";
import { FindingSchema, RowNameSchema } from "./finding.ts";
import { PartSchema } from "./seal.ts";

/** A signed change to one sealed part, with who authorized it. */
export const AmendmentSchema = z.object({
  type: z.literal("amendment"),
  format: z.literal(FORMAT),
  origin: z.string(),
  day: DaySchema,
  /** Null in the amendment that replaces a missing seal. */
  part: z.nullable(CountSchema),
  number: CountSchema,
  kind: z.enum(["accepted", "erased"]),
  amendedAt: TimeSchema,
  /** The digest of the part before it. Null for a missing seal. */
  from: z.nullable(HashSchema),
  /** The part afterwards. For a missing seal, all of the day's parts at that time. */
  parts: z.array(PartSchema).check(z.minLength(1)),
  /** What was accepted, each with its own acknowledgement. */
  findings: z.array(FindingSchema),
  /** What was erased, and on which request. */
  erasure: z.optional(
    z.object({ order: z.string(), by: z.string(), reason: z.string(), rows: z.array(RowNameSchema) }),
  ),
});
export type Amendment = z.infer<typeof AmendmentSchema>;

/** An amendment with only the count of its erased rows. A check has hundreds in memory, and each may name 10,000 rows. */
export type AmendmentSummary = Omit<Amendment, "erasure"> & {
  erasure?: { order: string; by: string; reason: string; count: number };
};

export const summarizeAmendment = ({ erasure, ...rest }: Amendment): AmendmentSummary => ({
  ...rest,
  ...(erasure && {
    erasure: { order: erasure.order, by: erasure.by, reason: erasure.reason, count: erasure.rows.length },
  }),
});

export const countErasedRows = (amendments: AmendmentSummary[]): number =>
  amendments.reduce((sum, { erasure }) => sum + (erasure?.count ?? 0), 0);
