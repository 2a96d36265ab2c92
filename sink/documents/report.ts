import * as z from "zod/mini";
import { addDays, type Day, listDays } from "../encoding/days.ts";
import { CountSchema, DaySchema, FORMAT, HashSchema, RetiredKeySchema, TimeSchema } from "./document.ts";
import { type AcknowledgementEntry, type Finding, FindingSchema, hashAcknowledgementEntry } from "./finding.ts";
import { ALERT_CODES } from "./runbook.ts";
import { PeriodSchema } from "./seal.ts";

/** A report names this many rows of a finding. */
export const MAX_ROWS_PER_FINDING = 100;

/** A reason to alert. */
export const AlertSchema = z.object({ code: z.enum(ALERT_CODES), text: z.string() });
export type Alert = z.infer<typeof AlertSchema>;

export const RestoreSchema = z.object({
  /** The time of the last row that survived, or of the first one lost if none did. */
  about: z.string(),
  firstLostAt: z.string(),
  /** The end of the sealed days from which every later row is missing. */
  until: TimeSchema,
  lostRows: CountSchema,
  text: z.string(),
});
export type Restore = z.infer<typeof RestoreSchema>;

export const RetentionSchema = z.object({
  /** The setting that applies now. Null if nothing expires. */
  days: z.nullable(CountSchema),
  announced: z.nullable(z.object({ days: CountSchema, from: TimeSchema })),
});
export type Retention = z.infer<typeof RetentionSchema>;

export const NO_RETENTION: Retention = { days: null, announced: null };

export const HeadSchema = z.object({ day: DaySchema, seal: HashSchema });
export type Head = z.infer<typeof HeadSchema>;

export const UndeliveredSchema = z.object({ wasAlert: z.boolean(), text: z.string() });

/** Both ends included. */
const DaySpanSchema = z.object({ from: DaySchema, to: DaySchema });
type DaySpan = z.infer<typeof DaySpanSchema>;

const CheckedSpanSchema = z.extend(DaySpanSchema, { at: TimeSchema });
type CheckedSpan = z.infer<typeof CheckedSpanSchema>;

/** The fields of a report that verifiers read. */
export const ReportFieldsSchema = z.object({
  type: z.literal("report"),
  format: z.literal(FORMAT),
  origin: z.string(),
  run: CountSchema,
  ranAt: TimeSchema,
  prev: z.nullable(HashSchema),
  head: z.nullable(HeadSchema),
  firstDay: z.nullable(DaySchema),
  witnessSince: DaySchema,
  retiredKeys: z.array(RetiredKeySchema),
  status: z.enum(["ok", "alert"]),
  notices: z.array(AlertSchema),
  /** Open findings, and one id that names them all. */
  findings: z.array(FindingSchema),
  findingsId: z.nullable(z.string()),
  acknowledged: z.array(FindingSchema),
  /** The entries still in WITNESS_ACKNOWLEDGED that were signed or cancelled, and must not excuse a repeat. */
  spentEntries: z.array(HashSchema),
  /** The finding ids that each waiting entry covers, by its hash. A group's id changes when a check adds a finding. */
  waitingEntries: z.optional(z.record(HashSchema, z.array(z.string()))),
  restore: z.nullable(RestoreSchema),
  /** When each day was last checked, with neighbouring days of the same time as one span. */
  checked: z.array(CheckedSpanSchema),
  retention: RetentionSchema,
  expiredBefore: z.nullable(DaySchema),
  /** When the last daily run began, and whether it has sealed and checked every day. If absent, it is this run. */
  night: z.optional(z.nullable(z.object({ at: TimeSchema, isDone: z.boolean() }))),
  /** The hash of the listing of the sink's objects up to a time, all of which a run has checked. */
  inventory: z._default(z.nullable(z.object({ at: TimeSchema, hash: HashSchema })), null),
  /** How many amendments the sink is known to hold, and the days that have accepted changes. */
  amendments: z._default(z.object({ count: CountSchema, accepted: z.array(DaySpanSchema) }), {
    count: 0,
    accepted: [],
  }),
  /** The day from which each erasure request resumes, or null once it is done. */
  erasures: z._default(z.record(z.string(), z.nullable(DaySchema)), {}),
  /** The newest checkpoint, after any that earlier reports named and that are missing while their day is unsealed. */
  checkpoints: z._default(z.array(z.extend(PeriodSchema, { hash: HashSchema })), []),
  /** The last post, if it was not delivered. */
  undelivered: z._default(z.nullable(UndeliveredSchema), null),
});
export type Report = z.infer<typeof ReportFieldsSchema>;

/** One run's report. It is the witness's whole state, so it also has the private fields that each job declares. */
export const ReportSchema = z.looseObject(ReportFieldsSchema.shape);

/** Returns the open and the acknowledged findings. */
export const listAllFindings = (report: Report | undefined): Finding[] =>
  report ? [...report.findings, ...report.acknowledged] : [];

export const listPendingEntries = (
  entries: AcknowledgementEntry[],
  report: Report | undefined,
): AcknowledgementEntry[] => entries.filter((entry) => !report?.spentEntries.includes(hashAcknowledgementEntry(entry)));

export function getCheckTimes(report: Pick<Report, "checked"> | undefined): Map<Day, string> {
  return new Map(report?.checked.flatMap(({ from, to, at }) => listDays(from, to).map((day) => [day, at] as const)));
}

export function toCheckedSpans(times: ReadonlyMap<Day, string>): CheckedSpan[] {
  const spans: CheckedSpan[] = [];
  for (const [day, at] of [...times].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const span = spans.at(-1);
    if (span?.at === at && addDays(span.to, 1) === day) span.to = day;
    else spans.push({ from: day, to: day, at });
  }
  return spans;
}

export const toDaySpans = (days: Day[]): DaySpan[] =>
  toCheckedSpans(new Map(days.map((day) => [day, ""]))).map(({ from, to }) => ({ from, to }));

export const expandDaySpans = (spans: DaySpan[]): Day[] => spans.flatMap(({ from, to }) => listDays(from, to));

export const isExpired = (report: Report | null | undefined, day: Day): boolean => day < (report?.expiredBefore ?? "");

/** Returns the last daily run, for reports of either released format. */
export const getDailyRun = (
  report: Pick<Report, "night" | "ranAt"> | undefined,
): NonNullable<Report["night"]> | null =>
  report?.night === undefined ? (report ? { at: report.ranAt, isDone: true } : null) : report.night;
