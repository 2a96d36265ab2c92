import { getDailyRun, NO_RETENTION, type Report } from "../../../sink/documents/report.ts";
import type { Job } from "../core/job.ts";

/** The fields that a log has before its first report. */
const INITIAL_FIELDS = {
  head: null,
  firstDay: null,
  retiredKeys: [],
  notices: [],
  findings: [],
  findingsId: null,
  acknowledged: [],
  spentEntries: [],
  restore: null,
  checked: [],
  retention: NO_RETENTION,
  expiredBefore: null,
  inventory: null,
  amendments: { count: 0, accepted: [] },
  erasures: {},
  checkpoints: [],
  undelivered: null,
} satisfies Partial<Report>;

export type DraftBase = Pick<Report, keyof typeof INITIAL_FIELDS | "night">;

/** Returns the fields that the next report inherits from `latest`, including the jobs' private ones. */
export function toDraftBase(latest: Report | undefined): DraftBase {
  const { waitingEntries: _, ...inherited }: Partial<Report> = latest ?? {};
  return { ...INITIAL_FIELDS, ...inherited, night: getDailyRun(latest) };
}

/** Returns the job's own fields, with a default for any that `report` lacks. */
export const readJobState = (job: Job, report: DraftBase): Record<string, unknown> =>
  job.stateSchema?.parse(report) ?? {};
