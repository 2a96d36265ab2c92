import type * as z from "zod/mini";
import type { Finding } from "../../../sink/documents/finding.ts";
import type { Alert, Report } from "../../../sink/documents/report.ts";
import type { FindingKind } from "../../../sink/documents/runbook.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import type { RunPlan } from "./plan.ts";
import type { Services } from "./services.ts";

/**
 * One step of a daily run, an hourly run or a check. A job keeps its state in the report, so that the next run can
 * resume it. If `run` throws, its state and its findings stay as they were, and the later jobs still run.
 */
interface JobDefinition<State, Inputs, Output> {
  /** The earlier jobs whose outputs it takes. An input is undefined if its job was not due or failed. */
  dependencies?: { [Name in keyof Inputs]: Job<Inputs[Name]> };
  /** The report fields that it owns. A field that only this job reads needs a default, and no entry elsewhere. */
  stateSchema?: z.ZodMiniType<State>;
  /** Returns the fields of its state whose change alone is no reason to write a report. */
  listRoutineFields?(plan: RunPlan): (keyof State)[];
  /** The share of the run's budget, from 0 to 1, at which `isOverBudget` becomes true. The default is 1. */
  budgetShare?: number;
  /** By default a job is due in every run. */
  isDue?(plan: RunPlan): boolean;
  /** For a job that acts only on verified days: returns the days that this run should verify for it. */
  requestChecks?(context: JobContext): Promise<CheckDemand>;
  run(context: JobContext, state: State, inputs: Partial<Inputs>): Promise<JobResult<State, Output>>;
}

/** A job with its state and input types erased, so that one list can hold all jobs. */
export type Job<Output = unknown> = JobDefinition<Fields, Fields, Output>;
type Fields = Record<string, unknown>;

/** Checks `definition` against the types that its `stateSchema` and `dependencies` give. */
export const defineJob = <State = object, Inputs = object, Output = unknown>(
  definition: JobDefinition<State, Inputs, Output>,
): Job<Output> => definition as unknown as Job<Output>;

export interface JobContext extends Services {
  plan: RunPlan;
  /** The chain as the earlier jobs left it. For an applying job, its report is the one that this run stored. */
  chain: Chain;
  isOverBudget(): boolean;
  /** Calls every due job's `requestChecks`. */
  listCheckDemands(): Promise<CheckDemand[]>;
  /** For an applying job: the days whose waiting acknowledgements a concurrent run has signed or cancelled. */
  staleEntryDays: ReadonlySet<Day | null>;
}

export interface CheckDemand {
  days: Day[];
  /** Urgent days are verified before the recent ones, and others after them. */
  isUrgent: boolean;
  /** If `days` is not empty, verification stops at this share of the budget, which leaves the rest for the job. */
  maxVerifyShare: number;
}

export interface JobResult<State = Fields, Output = unknown> {
  output?: Output;
  /** The chain with the seals or amendments that the job stored. */
  chain?: Chain;
  /** Only an observing job's is used. */
  observation?: Observation;
  /**
   * Returns the job's changes to the next report. `draft` is the latest report with this run's findings and the
   * earlier jobs' changes. It must be pure and must not throw, because it is called again if a concurrent run reports first.
   */
  update?(draft: ReportDraft & State, latest: Report | undefined): Partial<State> & { alerts?: Alert[] };
}

/** What a job found. */
export interface Observation {
  findings: Finding[];
  /** Whether the job would have found `finding` again if it still held. Only such a finding can close. */
  covers(finding: Finding): boolean;
  /** Findings that the job acknowledges, because an acknowledgement under another id covers them. */
  acknowledged?: Finding[];
}

/** A report without its position in the chain of reports. */
export type ReportDraft = Omit<Report, "run" | "prev" | "status">;

/** For an applying job: returns the report that authorizes it. */
export const getStoredReport = ({ chain }: JobContext): Report => chain.report?.body as Report;

/** Returns the observation of a job that finds everything of `kind` that is on no day. */
export const observeKind = (kind: FindingKind, findings: Finding[]): Observation => ({
  findings,
  covers: (finding) => finding.day === null && finding.kind === kind,
});
