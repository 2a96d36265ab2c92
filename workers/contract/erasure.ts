import * as z from "zod/mini";
import { TimeSchema } from "../../sink/documents/document.ts";
import { FiltersSchema, listFilters } from "./filters.ts";

/** An entry of WITNESS_ERASURES. Only its `id`, `by` and `reason` are written to the sink. */
export const ErasureRequestSchema = z.object({
  /** Random, since a hash of the request would allow a guess at its filters to be confirmed. */
  id: z.string().check(z.regex(/^era_[0-9a-f]{32}$/)),
  by: z.string().check(z.minLength(1), z.maxLength(500)),
  reason: z.string().check(z.minLength(1), z.maxLength(2000)),
  /** Never `search`, whose substrings also match other people. */
  filters: FiltersSchema.check(z.refine((filters) => listFilters(filters).length > 0 && filters.search === undefined)),
  since: z.nullable(TimeSchema),
  /** At most the time of the request. */
  until: TimeSchema,
});
export type ErasureRequest = z.infer<typeof ErasureRequestSchema>;
