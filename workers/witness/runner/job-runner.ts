import type { Chain } from "../../../sink/trust/chain.ts";
import type { CheckDemand, Job, JobContext, JobResult } from "../core/job.ts";
import type { RunPlan } from "../core/plan.ts";
import type { Services } from "../core/services.ts";
import { readJobState, toDraftBase } from "./job-state.ts";

export interface CompletedJob {
  job: Job;
  result: JobResult;
}

/** Runs jobs in order, and passes each one its state, its inputs and the chain that the jobs before it left. */
export class JobRunner {
  chain: Chain;
  staleEntryDays: JobContext["staleEntryDays"] = new Set();
  readonly #services: Services;
  readonly #plan: RunPlan;
  readonly #allJobs: Job[];
  readonly #outputs = new Map<Job, unknown>();

  constructor(services: Services, plan: RunPlan, chain: Chain, allJobs: Job[]) {
    this.#services = services;
    this.#plan = plan;
    this.chain = chain;
    this.#allJobs = allJobs;
  }

  /** Returns the results of those of `jobs` that were due and did not fail. */
  async runJobs(jobs: Job[]): Promise<CompletedJob[]> {
    const completed: CompletedJob[] = [];
    for (const job of this.#filterDue(jobs)) {
      const inputs = Object.fromEntries(
        Object.entries(job.dependencies ?? {}).map(([name, dependency]) => [name, this.#outputs.get(dependency)]),
      );
      const result = await this.#services.errorLog.attemptStep(() =>
        job.run(this.#createContext(job), readJobState(job, toDraftBase(this.chain.report?.body)), inputs),
      );
      if (!result) continue;
      this.chain = result.chain ?? this.chain;
      this.#outputs.set(job, result.output);
      completed.push({ job, result });
    }
    return completed;
  }

  getOutput<Output>(job: Job<Output>): Output | undefined {
    return this.#outputs.get(job) as Output | undefined;
  }

  #filterDue(jobs: Job[]): Job[] {
    return jobs.filter((job) => job.isDue?.(this.#plan) ?? true);
  }

  #createContext({ budgetShare = 1 }: Job): JobContext {
    return {
      ...this.#services,
      plan: this.#plan,
      chain: this.chain,
      staleEntryDays: this.staleEntryDays,
      isOverBudget: () => this.#services.budget.isExhausted(budgetShare),
      listCheckDemands: () => this.#listCheckDemands(),
    };
  }

  async #listCheckDemands(): Promise<CheckDemand[]> {
    const demands: CheckDemand[] = [];
    for (const job of this.#plan.isCron ? this.#filterDue(this.#allJobs) : [])
      if (job.requestChecks) demands.push(await job.requestChecks(this.#createContext(job)));
    return demands;
  }
}
