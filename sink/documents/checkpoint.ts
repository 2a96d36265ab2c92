import * as z from "zod/mini";
import { CountSchema, FORMAT, HashSchema, TimeSchema } from "./document.ts";
import { ContentSchema, LastKeySchema, PeriodSchema } from "./seal.ts";

/** The rows of a period within one day. A span with no rows has one empty part. */
const SpanSchema = z.extend(PeriodSchema, {
  parts: z.array(z.extend(ContentSchema, { last: LastKeySchema })).check(z.minLength(1)),
});
export type Span = z.infer<typeof SpanSchema>;

export const CheckpointSchema = z.extend(SpanSchema, {
  type: z.literal("checkpoint"),
  format: z.literal(FORMAT),
  origin: z.string(),
  takenAt: TimeSchema,
  rows: CountSchema,
  digest: HashSchema,
  prev: z.nullable(HashSchema),
  /** The spans before this one that began in the same hour, so that an hour's last checkpoint describes the whole hour. */
  earlier: z.array(SpanSchema),
  /** The hash of the last checkpoint before that hour. */
  beforeHour: z.nullable(HashSchema),
  /** Where the very first checkpoint began. From then on, a period that is in no span has a missing checkpoint. */
  firstSince: TimeSchema,
  /** When the witness last found every checkpoint missing, and restarted that day. */
  restartedAt: z.nullable(TimeSchema),
});
export type Checkpoint = z.infer<typeof CheckpointSchema>;

export const getHour = (time: string): string => time.slice(0, 13);

/** Returns the spans of its hour, up to and including its own. Consecutive empty spans are merged. */
export function listSpans({ earlier, since, until, parts }: Checkpoint): Span[] {
  const last = earlier.at(-1);
  const isEmpty = (span: Pick<Span, "parts">): boolean => span.parts.every(({ rows }) => rows === 0);
  return last && isEmpty(last) && isEmpty({ parts })
    ? earlier.with(-1, { ...last, until })
    : [...earlier, { since, until, parts }];
}
