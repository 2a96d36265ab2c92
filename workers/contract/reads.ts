import * as z from "zod/mini";
import { IntegritySchema } from "../../sink/documents/seal.ts";
import { Cursor, createCountField, createEnumField, Flag, WINDOW, WINDOW_ORDER_CHECK } from "./fields.ts";
import { type Filters, listFilters, withFilters } from "./filters.ts";
import { PAGE_DEFAULT_ROWS, PAGE_MAX_ROWS } from "./limits.ts";

// Schemas for the parameters and responses of reads.

export type { Integrity } from "../../sink/documents/seal.ts";
export type { Filter, Filters } from "./filters.ts";

export const ShortKeySchema = z.tuple([z.string(), z.string(), z.optional(z.string())]);

const PAGING = {
  ...WINDOW,
  limit: z
    ._default(createCountField(PAGE_MAX_ROWS), PAGE_DEFAULT_ROWS)
    .check(z.meta({ description: `Default ${PAGE_DEFAULT_ROWS}.` })),
  order: z.optional(createEnumField(["desc", "asc"])).check(z.meta({ description: "Default desc." })),
  cursor: z.optional(Cursor),
};

/** A query's input type: every parameter is optional, and a `detail.<path>` value need not be a string. */
type QueryInput<Checked, Name extends keyof Checked> = { [One in Name]?: Checked[One] | undefined } & Filters;

export const RowsQuerySchema = withFilters(PAGING).check(WINDOW_ORDER_CHECK);
export type CheckedRowsQuery = z.output<typeof RowsQuerySchema>;
export type RowsQuery = QueryInput<CheckedRowsQuery, keyof typeof PAGING>;

export const includesDigest = (query: { digest: boolean; digestAfter?: string | undefined }): boolean =>
  query.digest || query.digestAfter !== undefined;

export const AuditQuerySchema = withFilters({
  ...PAGING,
  digest: z._default(Flag, false).check(z.meta({ description: "Adds the window's digest. Not with a filter." })),
  digestAfter: z.optional(Cursor).check(z.meta({ description: "The `next` of the previous digest." })),
  follow: z
    ._default(Flag, false)
    .check(z.meta({ description: "For pollers: oldest first, and `next` is never null." })),
}).check(
  WINDOW_ORDER_CHECK,
  z.superRefine((query, context) => {
    const reject = (field: string, message: string): void =>
      context.addIssue({ code: "custom", path: [field], message });
    const filter = listFilters(query)[0]?.[0];
    if (includesDigest(query) && filter)
      reject("digest", `covers an entire window, so it cannot be combined with the filter ${filter}; remove one`);
    if (!query.follow) return;
    if (includesDigest(query))
      reject("digest", "needs a fixed window, so it cannot be combined with follow; remove one");
    if (query.order === "desc") reject("order", "is always asc with follow; leave it out");
    if (query.until !== undefined) reject("until", "cannot be combined with follow, which has no end; leave it out");
  }),
);

export type CheckedAuditQuery = z.output<typeof AuditQuerySchema>;
export type AuditQuery = QueryInput<CheckedAuditQuery, keyof typeof PAGING | "digest" | "digestAfter" | "follow">;

export const AuditRowSchema = z.object({
  id: z.string(),
  at: z.string(),
  actor: z.string(),
  action: z.string(),
  folder: z.nullable(z.string()),
  target: z.nullable(z.string()),
  occurredAt: z.nullable(z.string()),
  via: z.nullable(z.string()),
  detail: z
    .union([z.record(z.string(), z.unknown()), z.string(), z.null()])
    .check(z.meta({ description: "A string only if direct SQL stored a value that is not a JSON object." })),
});
export type AuditRow = z.infer<typeof AuditRowSchema>;

const DigestSchema = z.object({
  value: z.string(),
  rows: z.int(),
  complete: z.boolean(),
  next: z.nullable(z.string()),
});
export type Digest = z.infer<typeof DigestSchema>;

export const AuditPageSchema = z.object({
  rows: z.array(AuditRowSchema),
  next: z.nullable(z.string()),
  integrity: IntegritySchema,
  digest: z.optional(DigestSchema),
});
export type AuditPage = z.infer<typeof AuditPageSchema>;

const COUNTED_BY = ["action", "actor", "folder", "day"] as const;

export const CountsQuerySchema = withFilters({ by: createEnumField(COUNTED_BY), ...WINDOW }).check(WINDOW_ORDER_CHECK);
export type CountsQuery = z.input<typeof CountsQuerySchema>;

export const CountsSchema = z.object({
  counts: z
    .array(z.object({ value: z.nullable(z.string()), rows: z.int() }))
    .check(z.meta({ description: "Days in order, and other values by descending count. Null is no folder." })),
  complete: z
    .boolean()
    .check(
      z.meta({ description: "False if there are too many values, in which case those that sort first are listed." }),
    ),
});
export type Counts = z.infer<typeof CountsSchema>;

const EXPORT_FORMATS = ["canonical", "jsonl", "csv"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export const ExportQuerySchema = withFilters({
  ...WINDOW,
  format: z._default(createEnumField(EXPORT_FORMATS), "jsonl"),
  after: z.optional(Cursor).check(z.meta({ description: "Only rows after this key, such as a digest's `next`." })),
  through: z.optional(Cursor).check(z.meta({ description: "Only rows up to and including this key." })),
}).check(WINDOW_ORDER_CHECK);
export type ExportQuery = z.input<typeof ExportQuerySchema>;
