import type { ReasonCode } from "../../../sink/documents/runbook.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import { AuditError } from "../../contract/errors.ts";
import type { Clock } from "../core/clock.ts";
import type { WitnessEnv } from "../core/env.ts";
import { ErrorLog, isConfigurationError } from "../core/errors.ts";
import { openWitnessChain } from "../core/open-chain.ts";
import { planRun, type RunRequest } from "../core/plan.ts";
import { createServices, type Services } from "../core/services.ts";
import { readSettings } from "../core/settings.ts";
import { APPLYING_JOBS, OBSERVING_JOBS } from "../jobs/registry.ts";
import { type Verification, verifyJob } from "../jobs/verify/job.ts";
import { decidePost } from "./decide-post.ts";
import { getDaysWithStaleEntries } from "./entries.ts";
import { JobRunner } from "./job-runner.ts";
import { draftFollowUp, draftReport, type RunResults } from "./next-report.ts";
import { sendPost } from "./send-post.ts";
import { storeFollowUp, storeReport } from "./store-report.ts";

/** How far a run got. It is filled in as the run proceeds, so it is valid after an error too. */
export interface RunOutcome {
  chain: Chain | null;
  verification: Verification | undefined;
  isReported: boolean;
  /** The reasons to post an alert. It is empty for a heartbeat, and null for no post. */
  postReasons: ReasonCode[] | null;
  /** Why the post was not delivered. */
  deliveryError: string | null;
  errors: unknown[];
}

/** Runs a daily run, an hourly run or a check, and posts its result. It returns errors, and does not throw them. */
export async function runWitness(env: WitnessEnv, request: RunRequest, clock: Clock): Promise<RunOutcome> {
  const settings = await readSettings(env, clock.getNowMs());
  const errorLog = new ErrorLog();
  for (const problem of settings.problems) errorLog.addError(new AuditError("not_configured", problem));
  const { errors } = errorLog;
  const outcome: RunOutcome = {
    chain: null,
    verification: undefined,
    isReported: false,
    postReasons: null,
    deliveryError: null,
    errors,
  };
  let services: Services | undefined;
  try {
    services = createServices(env, settings, clock, errorLog);
    await executeJobs(services, request, outcome);
  } catch (error) {
    errorLog.addError(error);
    // The caller of a check receives its error. A cron has no caller, so it alerts.
    if (request.kind !== "check") outcome.postReasons = [...(outcome.postReasons ?? []), "error"];
  }

  const { chain, postReasons } = outcome;
  if (!postReasons) return outcome;
  const configurationProblems = [...new Set(errors.filter(isConfigurationError).map(({ message }) => message))];
  const deliveryError = await sendPost(settings, {
    head: chain?.tip ?? null,
    reasons: postReasons,
    configurationProblems,
  });
  const undelivered = deliveryError === null ? null : { wasAlert: postReasons.length > 0, text: deliveryError };
  if (services && chain && chain.report?.signer === chain.keyring.current) {
    await storeFollowUp(services, chain, (latest) => ({ ...latest, undelivered })).catch((error) =>
      errorLog.addError(error),
    );
  }
  return { ...outcome, deliveryError };
}

/** Runs the observing jobs, stores their report, and in a cron run applies it. */
async function executeJobs(services: Services, request: RunRequest, outcome: RunOutcome): Promise<void> {
  const { errors } = services.errorLog;
  const initialChain = await openWitnessChain(services);
  const plan = planRun(request, services, initialChain);
  const runner = new JobRunner(services, plan, initialChain, [...OBSERVING_JOBS, ...APPLYING_JOBS]);

  const completed = await runner.runJobs(OBSERVING_JOBS);
  const results: RunResults = { services, plan, chain: runner.chain, jobs: OBSERVING_JOBS, completed };
  outcome.chain = runner.chain;
  outcome.verification = runner.getOutput(verifyJob);

  const { chain, previous, isWritten } = await storeReport(services, runner.chain, (latest) =>
    draftReport(results, latest),
  );
  const recordChain = (newest: Chain): void => {
    outcome.chain = newest;
    outcome.postReasons = decidePost(plan, previous, newest, services.runTimeMs);
  };
  outcome.isReported = isWritten;
  recordChain(chain);
  if (!plan.isCron || !chain.report) return;

  runner.chain = chain;
  runner.staleEntryDays = getDaysWithStaleEntries(services.settings, {
    startedFrom: initialChain.report?.body,
    latest: previous,
  });
  const errorCount = errors.length;
  const applied: RunResults = { ...results, jobs: APPLYING_JOBS, completed: await runner.runJobs(APPLYING_JOBS) };
  recordChain(
    await storeFollowUp(services, runner.chain, (latest) => draftFollowUp(applied, errors.slice(errorCount), latest)),
  );
}
