import * as z from "zod/mini";
import { RetiredKeySchema } from "../../sink/documents/document.ts";
import { AcknowledgementEntrySchema, FindingSchema } from "../../sink/documents/finding.ts";
import { AlertSchema, HeadSchema, RestoreSchema, RetentionSchema } from "../../sink/documents/report.ts";
import { IntegritySchema } from "../../sink/documents/seal.ts";
import { isDay } from "../../sink/encoding/days.ts";
import type { Listing, ListRequest } from "../../sink/storage/reader.ts";
import { DayVerdictSchema } from "../../sink/verify/day-verdict.ts";
import { LogVerdictSchema } from "../../sink/verify/verdict.ts";
import { CallerSchema } from "./access.ts";
import { type ErasureRequest, ErasureRequestSchema } from "./erasure.ts";
import {
  Cursor,
  createCountField,
  createEnumField,
  OBJECT_TYPE_ERROR,
  Text,
  WINDOW,
  WINDOW_ORDER_CHECK,
} from "./fields.ts";
import { PAGE_MAX_ROWS } from "./limits.ts";

// What the sink and the witness show to owners and auditors.

export type { Finding, FindingKind } from "../../sink/documents/finding.ts";
export type { Report } from "../../sink/documents/report.ts";
export type { Seal } from "../../sink/documents/seal.ts";
export type { SinkObject } from "../../sink/storage/reader.ts";
export type { DayVerdict, Verdict } from "../../sink/verify/day-verdict.ts";
export type { LogVerdict, Reason } from "../../sink/verify/verdict.ts";

/** The witness's settings, less its secrets. */
export interface WitnessDescription {
  publicKey: string | null;
  previousKey: string | null;
  /** `WITNESS_SINCE` is set, even if it is not a valid day. */
  isStarted: boolean;
  since: string | null;
  hasHeartbeatUrl: boolean;
  hasAlertUrl: boolean;
  hasTimestampUrl: boolean;
  erasures: ErasureRequest[];
  acknowledgements: WitnessStatus["acknowledging"];
  /** What is wrong with its bindings and settings. Each names the setting. */
  problems: string[];
  /** Set if a bucket binding is missing, in which case nothing can be read. */
  bindingProblem: string | null;
}

export type Bucket = "sink" | "copies";

export interface CheckRequest {
  days: string[];
  firstPart: number;
  /** The hash of each waiting acknowledgement to cancel. The check fails, and cancels none, unless all are waiting. */
  cancelledEntries?: string[];
}

export interface CheckResponse {
  days: z.infer<typeof DayVerdictSchema>[];
  /** Set if the last of those days was not finished. */
  nextPart: number | null;
  isReported: boolean;
}

/** The witness's RPC entrypoint. A caller can have it cancel waiting acknowledgements, but cannot close a finding. */
export interface WitnessReader {
  describe(): Promise<WitnessDescription>;
  list(request: ListRequest, bucket?: Bucket): Promise<Listing>;
  read(keys: string[], bucket?: Bucket): Promise<(Uint8Array | null)[]>;
  open(key: string, bucket?: Bucket): Promise<{ size: number; body: ReadableStream } | null>;
  check(request: CheckRequest): Promise<CheckResponse>;
}

export const SinkQuerySchema = z.strictObject({
  prefix: z._default(Text, ""),
  search: z._default(Text, "").check(z.meta({ description: "Only keys that hold this text, such as a date." })),
  order: z
    ._default(createEnumField(["key", "newest"]), "key")
    .check(z.meta({ description: "newest: each kind's newest object first." })),
  cursor: z.optional(Cursor),
  limit: z._default(createCountField(PAGE_MAX_ROWS), PAGE_MAX_ROWS),
});

export const SinkPageSchema = z.object({
  objects: z.array(z.object({ key: z.string(), size: z.int(), uploaded: z.string() })),
  next: z.nullable(z.string()),
});
export type SinkPage = z.infer<typeof SinkPageSchema>;

export const DaysQuerySchema = z.strictObject({ ...WINDOW, cursor: z.optional(Cursor) }).check(WINDOW_ORDER_CHECK);
export type DaysQuery = z.input<typeof DaysQuerySchema>;

export const VerifyPageSchema = z.object({
  ok: z.boolean().check(z.meta({ description: "For the whole window, so it is true only on the last page." })),
  days: z.array(
    z.extend(DayVerdictSchema, {
      partial: z
        .optional(z.literal(true))
        .check(z.meta({ description: "A later page lists this day again, with its other findings." })),
    }),
  ),
  verdict: LogVerdictSchema.check(z.meta({ description: "For the whole window, on the last page." })),
  otherFindings: z
    .array(FindingSchema)
    .check(z.meta({ description: "Findings outside the window's days that fail it, such as a trigger." })),
  next: z.nullable(z.string()),
});
export type VerifyPage = z.infer<typeof VerifyPageSchema>;

export const WitnessDaySchema = z.extend(z.omit(DayVerdictSchema, { rows: true }), {
  integrity: z.nullable(IntegritySchema),
  /** SHA-256 of the seal. */
  seal: z.nullable(z.string()),
  sealedAt: z.nullable(z.string()),
  checkedAt: z.nullable(z.string()),
  timestamp: z.nullable(z.object({ day: z.string(), storedAt: z.string() })).check(
    z.meta({
      description: "The first timestamp reply stored for this day's seal or a later one. It is not checked.",
    }),
  ),
});
export type WitnessDay = z.infer<typeof WitnessDaySchema>;

export const WitnessDaysSchema = z.object({ days: z.array(WitnessDaySchema), next: z.nullable(z.string()) });
export type WitnessDays = z.infer<typeof WitnessDaysSchema>;

export const WitnessStatusSchema = z.object({
  verdict: LogVerdictSchema.check(
    z.meta({ description: "Of the witness and the sink now, and of the rows as last checked." }),
  ),
  origin: z.string(),
  keys: z.object({ current: z.string(), retired: z.array(RetiredKeySchema) }),
  started: z.boolean(),
  witnessSince: z.nullable(z.string()),
  firstDay: z.nullable(z.string()),
  head: z.nullable(z.extend(HeadSchema, { sealedAt: z.string() })),
  witnessedUntil: z
    .nullable(z.string())
    .check(z.meta({ description: "Rows before this time are sealed or checkpointed." })),
  overdue: z.boolean().check(z.meta({ description: "A seal is due and is not in the sink." })),
  lastRun: z.nullable(
    z.object({
      run: z.int(),
      key: z.string(),
      ranAt: z.string(),
      status: z.enum(["ok", "alert"]),
      notices: z.array(AlertSchema),
    }),
  ),
  nextRunAt: z.string(),
  findings: z
    .array(FindingSchema)
    .check(z.meta({ description: "Open as of the last run, or found now in the sink or the schema." })),
  findingsId: z.nullable(z.string()).check(z.meta({ description: "Acknowledges all of the last run's at once." })),
  acknowledged: z.array(FindingSchema),
  acknowledging: z
    .array(AcknowledgementEntrySchema)
    .check(z.meta({ description: "The entries of WITNESS_ACKNOWLEDGED that the last report has not signed." })),
  erasing: z
    .array(ErasureRequestSchema)
    .check(z.meta({ description: "The orders in WITNESS_ERASURES that are not done." })),
  restore: z.nullable(RestoreSchema),
  retention: RetentionSchema,
  expiredBefore: z.nullable(z.string()),
  notifies: z.object({ heartbeat: z.boolean(), alert: z.boolean() }),
  hasCopies: z.literal(true),
  hasTimestamps: z.boolean(),
  problems: z.array(z.string()).check(z.meta({ description: "What is wrong with the witness's settings." })),
});
export type WitnessStatus = z.infer<typeof WitnessStatusSchema>;

export const HistoryQuerySchema = z.strictObject(WINDOW).check(WINDOW_ORDER_CHECK);

export const HistorySchema = z.object({
  mended: z
    .array(z.extend(FindingSchema, { foundAt: z.string(), mendedAt: z.string() }))
    .check(z.meta({ description: "Findings that closed without an acknowledgement, the last mended first." })),
  erasures: z
    .array(
      z.object({
        order: z.string(),
        by: z.string(),
        reason: z.string(),
        day: z.string(),
        rows: z.int(),
        erasedAt: z.string(),
      }),
    )
    .check(z.meta({ description: "One for each order and day, the newest day first." })),
  complete: z.boolean().check(z.meta({ description: "False if there was more to read than one request may." })),
});
export type History = z.infer<typeof HistorySchema>;

export const MeSchema = z.extend(CallerSchema, {
  local: z
    .optional(z.object({ program: z.array(z.string()), stateDir: z.string() }))
    .check(
      z.meta({ description: "From a local instance, to owners and auditors: how to run the command against it." }),
    ),
});
export type Me = z.infer<typeof MeSchema>;

const DayField = z
  .string("must be a UTC date such as 2027-01-02")
  .check(z.refine(isDay, "must be a UTC date such as 2027-01-02"));
const PastDay = DayField.check(z.refine((day) => Date.parse(day) <= Date.now(), "has not begun"));

export const CheckBodySchema = z
  .strictObject(
    {
      day: PastDay,
      through: z.optional(PastDay).check(z.meta({ description: "Checks the days up to this one too." })),
      cursor: z.optional(Cursor),
    },
    OBJECT_TYPE_ERROR,
  )
  .check(
    z.refine(({ day, through = day }) => day <= through, { path: ["through"], error: "is before day; swap them" }),
  );
export type CheckBody = z.input<typeof CheckBodySchema>;

export const CheckedSchema = z.object({
  days: VerifyPageSchema.shape.days,
  reported: z.boolean().check(z.meta({ description: "The findings had changed, so the witness signed a report." })),
  next: z.nullable(z.string()),
});
export type Checked = z.infer<typeof CheckedSchema>;

/** A row that a finding names. */
export const RepairRowSchema = z.strictObject(
  {
    day: DayField,
    part: z.int("must be the finding's part").check(z.nonnegative("must be the finding's part")),
    id: z.string("must be a string").check(z.maxLength(512, "must be the id as the finding names it")),
    line: z.optional(z.string("must be a string")).check(
      z.meta({
        description: "The row's canonical line, from a mirror. It is used only if it has the signed fingerprint.",
      }),
    ),
  },
  OBJECT_TYPE_ERROR,
);
export type RepairRow = z.infer<typeof RepairRowSchema>;

export const SKIP_REASONS = {
  unchanged: "no open finding under a sound seal or checkpoint names it",
  "no-copy": "no copy of it matches what was signed",
  "id-taken": "an earlier row has its id, and no finding says that row is false",
  later: "the request reached its limit on work; send it again",
} as const;

export const RepairedSchema = z.object({
  restored: z.int(),
  removed: z.int(),
  left: z.array(
    z.object({ id: z.string(), because: z.enum(Object.keys(SKIP_REASONS) as (keyof typeof SKIP_REASONS)[]) }),
  ),
});
export type Repaired = z.infer<typeof RepairedSchema>;
