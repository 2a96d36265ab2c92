import { createAcknowledger } from "../../../sink/documents/finding.ts";
import { NO_ROWS } from "../../../sink/segments/row-source.ts";
import { pairMovesInWindow } from "../../../sink/verify/counterparts.ts";
import { updateFindings } from "../../../sink/verify/day-verdict.ts";
import type { CheckResponse } from "../../contract/witness.ts";
import { takeCheckpoints } from "../checkpoint/take.ts";
import type { Clock } from "../core/clock.ts";
import type { WitnessEnv } from "../core/env.ts";
import { createErrorAlerts, ErrorLog, isConfigurationError } from "../core/errors.ts";
import { openWitnessChain } from "../core/open-chain.ts";
import type { CheckRunRequest, RunRequest } from "../core/plan.ts";
import { createServices } from "../core/services.ts";
import { readSettings } from "../core/settings.ts";
import { runWitness } from "./run.ts";

/** A daily or hourly run. It throws on an open finding or an error, so that the cron shows as failed. */
export async function runReportingCron(env: WitnessEnv, kind: "daily" | "hourly", clock: Clock): Promise<void> {
  if (kind === "hourly" && !(await readSettings(env, clock.getNowMs())).isStarted) return;
  const { chain, errors, deliveryError, postReasons } = await runWitness(env, { kind }, clock);
  const reported = chain?.report?.body.notices.filter(({ code }) => code !== "error") ?? [];
  const alerts = [...reported, ...createErrorAlerts(errors)];
  const summary = [...alerts.map(({ text }) => text), deliveryError ?? ""].join(" ").trim();
  // An alert that nobody received must still show somewhere.
  if (alerts.some(({ code }) => code === "findings" || code === "error") || (deliveryError && postReasons?.length))
    throw new Error(summary);
  if (summary !== "") console.warn(summary);
}

/** The run of each minute. It posts nothing: an hourly run alerts if the checkpoints stop. */
export async function runCheckpointCron(env: WitnessEnv, clock: Clock): Promise<void> {
  const settings = await readSettings(env, clock.getNowMs());
  if (!settings.isStarted) return;
  const services = createServices(env, settings, clock, new ErrorLog());
  await takeCheckpoints(services, async () => {
    const chain = await openWitnessChain(services);
    if (chain.keyring.retired.length === 0 || chain.report?.signer === chain.keyring.current) return chain;
    // A new key must sign a report before anything else, which is what activates it.
    const request: RunRequest = { kind: "check", days: [], firstPart: 0, cancelledEntries: [] };
    const { isReported, errors } = await runWitness(env, request, clock);
    if (!isReported && errors.length > 0) throw errors.at(-1);
    return openWitnessChain(services);
  });
}

/** Checks the requested days now, and returns their verdicts. It throws if the check failed. */
export async function runCheck(env: WitnessEnv, request: CheckRunRequest, clock: Clock): Promise<CheckResponse> {
  const { chain, verification, isReported, errors } = await runWitness(env, request, clock);
  if (request.days.length === 0 && isReported) return { days: [], nextPart: null, isReported };
  // The run may also have checked the other days of a move.
  const checks = verification?.checks.filter(({ result }) => request.days.includes(result.day)) ?? [];
  const last = checks.at(-1);
  const failure = errors.findLast((error) => !last || !isConfigurationError(error));
  if (failure !== undefined || !last || !chain)
    throw failure ?? new Error("WITNESS_QUERY_BUDGET is too small to check one part.");
  // The run may have carried over an acknowledgement, or acknowledged a reverted move.
  const acknowledge = createAcknowledger(chain.report?.body.acknowledged ?? []);
  const verdicts = checks.map(({ result }) => updateFindings(result, acknowledge));
  const days = await pairMovesInWindow(chain, NO_ROWS, { days: verdicts, window: request.days });
  return { days, nextPart: last.nextPart, isReported };
}
