import { type AuditClient, AuditError, type WitnessStatus } from "../../workers/client/client.ts";
import { EXIT } from "../errors.ts";
import { print, printJson, warn } from "../terminal.ts";
import { Account, type Binding, type WorkerState } from "./account.ts";
import { API_SETTINGS_HINT, getApiUrl, openDeployedApi } from "./deployed-api.ts";
import {
  type DeploymentState,
  describeUndeployedVersions,
  type InstallationOptions,
  readDeploymentState,
} from "./deployment-state.ts";
import {
  type Check,
  checkBindings,
  checkLastSeal,
  checkStores,
  checkWitness,
  createCheck,
  isAboutApiSecret,
} from "./doctor-checks.ts";
import { hasTimestamps, TIMESTAMPS_OFF_MESSAGE } from "./timestamps.ts";

export interface DoctorOptions extends InstallationOptions {
  url?: string;
  json?: boolean;
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const account = await Account.open(options.account);
  const state = await readDeploymentState(account, options);
  for (const description of describeUndeployedVersions(state))
    warn(`${description} Only deployed versions are checked.`);
  const { status, problems, apiError } = await queryApi(getApiUrl(options), account, state);
  const checks = [
    ...checkStores(state),
    ...checkDeployedVersions(state, (versionState) => [checkBindings(versionState)]),
    ...(apiError ? [createCheck("API answers", [apiError, API_SETTINGS_HINT])] : []),
    ...checkDeployedVersions(state, (versionState) => checkWitness(versionState, status, problems)),
    await checkLastSeal(account, state, status),
  ];
  const hasResult = (expected: Check["result"]): boolean => checks.some(({ result }) => result === expected);
  process.exitCode = hasResult("failed") ? EXIT.failed : hasResult("unknown") ? EXIT.couldNotRun : EXIT.ok;

  const name = state.installation.workers.api;
  const timestamps = hasTimestamps(state);
  if (options.json)
    return printJson({ ok: process.exitCode === EXIT.ok, name, account: account.id, timestamps, checks });
  await print(`Installation ${name}, in Cloudflare account ${account.id}.`);
  for (const { name, result, problem, fix } of checks) {
    await print(`${(result === "ok" ? result : result.toUpperCase()).padEnd(8)} ${name}`);
    if (problem) await print(`         ${problem}\n         Fix: ${fix}`);
  }
  await print(`\n${timestamps ? "Outside timestamps are on." : TIMESTAMPS_OFF_MESSAGE}`);
  if (getApiUrl(options) === undefined)
    await print(`\nSecrets were checked by name, and the seal without its signature. ${API_SETTINGS_HINT}`);
}

/** Runs `runChecks` on each pair of deployed versions. In a gradual deployment, a check fails if it fails for any. */
function checkDeployedVersions(state: DeploymentState, runChecks: (versionState: DeploymentState) => Check[]): Check[] {
  const listBindings = (worker: WorkerState | null): (Binding[] | null)[] =>
    worker?.deployedVersions.length ? worker.deployedVersions.map(({ bindings }) => bindings) : [null];
  const checksByName = new Map<string, Check>();
  for (const api of listBindings(state.workerStates.api))
    for (const witness of listBindings(state.workerStates.witness))
      for (const versionCheck of runChecks({ ...state, bindings: { api, witness } }))
        if (checksByName.get(versionCheck.name)?.result !== "failed") checksByName.set(versionCheck.name, versionCheck);
  return [...checksByName.values()];
}

/** Cloudflare's API lists only the names of secrets. The Workers report whether the values are valid. */
async function queryApi(
  url: string | undefined,
  account: Account,
  state: DeploymentState,
): Promise<{ status: WitnessStatus | null; problems: string[]; apiError?: string }> {
  if (url === undefined || !state.bindings.api) return { status: null, problems: [] };
  try {
    const { client, status } = await openDeployedApi(url, account, state);
    return { status, problems: [...status.problems, ...(await findApiSecretProblems(client))] };
  } catch (error) {
    if (!(error instanceof AuditError)) throw error;
    if (error.code === "not_configured") return { status: null, problems: [error.message] };
    return { status: null, problems: [], apiError: `${url} returned no status: ${error.message}` };
  }
}

/** Only OWNER_TOKEN is accepted without a usable API_SECRET, so this calls a route that requires both. */
async function findApiSecretProblems(client: AuditClient): Promise<string[]> {
  try {
    await client.adoptableTokens();
    return [];
  } catch (error) {
    if (!(error instanceof AuditError) || error.code === "unavailable") throw error;
    return [error.message].filter(isAboutApiSecret);
  }
}
