import { generateKey, KeyError, parseVerifierKey } from "../../sink/encoding/keys.ts";
import { CliError } from "../errors.ts";
import { askYesOrNo, isInteractive } from "../prompt.ts";
import { formatTable, print, warn } from "../terminal.ts";
import { Account } from "./account.ts";
import { type AlertOptions, chooseAlertUrls, hasAlertChannel, readAlertUrls } from "./alerts.ts";
import {
  createEmptyState,
  type DeploymentState,
  describeUndeployedVersions,
  hasBinding,
  type InstallationOptions,
  isDeployComplete,
  readDeploymentState,
} from "./deployment-state.ts";
import { createInstallation } from "./installation.ts";
import { type DeployChoices, planSteps } from "./plan.ts";
import { assertSafeToDeploy, assertSubdomain } from "./preconditions.ts";
import type { Step, StepContext } from "./step.ts";
import {
  chooseTimestampUrl,
  hasTimestamps,
  planTimestampUrl,
  TIMESTAMPS_OFF_MESSAGE,
  type TimestampOptions,
} from "./timestamps.ts";
import { NotSignedInError, Wrangler } from "./wrangler.ts";

export interface DeployOptions extends InstallationOptions, AlertOptions, TimestampOptions {
  dryRun?: boolean;
  importFirst?: boolean;
  start?: boolean;
  origin?: string;
  previousKey?: string;
}

export async function runDeploy(options: DeployOptions): Promise<void> {
  const keyChoices = await parseKeyOptions(options);
  if (options.dryRun) return runDryRun(options, keyChoices);
  const account = await Account.open(options.account);
  const state = await readValidatedState(account, options);
  const alertUrls = await chooseAlertUrls(state, options);
  const timestampUrl = await chooseTimestampUrl(state, options);
  const isStarting = await shouldStartWitness(state, options, isInteractive());
  const context = { account, wrangler: new Wrangler(state.installation, account.id) };
  const choices = { ...keyChoices, alertUrls, timestampUrl, isStarting };
  for (const step of planSteps(state, choices)) await applyStep(step, context);
  await printNextSteps(state, choices, options);
}

async function printNextSteps(state: DeploymentState, choices: DeployChoices, options: DeployOptions): Promise<void> {
  const { alertUrls, timestampUrl, isStarting } = choices;
  const flags = `${options.name ? ` --name ${options.name}` : ""}${options.account ? ` --account ${options.account}` : ""}`;
  await print(
    `\nDeployed. With SIGNPOST_AUDIT_URL and SIGNPOST_AUDIT_TOKEN set, \`signpost-audit doctor${flags}\` checks it.`,
  );
  if (!isStarting && !hasBinding(state, "witness", "WITNESS_SINCE"))
    await print(
      `The witness is not started. Import any history, then run \`signpost-audit witness start --remote${flags}\`.`,
    );
  if (Object.keys(alertUrls).length === 0 && !hasAlertChannel(state))
    await print("The witness has no alert or heartbeat URL. Set WITNESS_ALERT_URL and run this again.");
  if (timestampUrl === null && !hasTimestamps(state)) await print(TIMESTAMPS_OFF_MESSAGE);
}

async function readValidatedState(account: Account, options: DeployOptions): Promise<DeploymentState> {
  const state = await readDeploymentState(account, options, "deployed-and-latest");
  await print(`Installation ${state.installation.workers.api}, in Cloudflare account ${account.id}.`);
  assertSafeToDeploy(state, options);
  await assertSubdomain(account);
  for (const description of describeUndeployedVersions(state))
    warn(`${description} Deploying sends all traffic to a new version with the latest version's secrets.`);
  if (await account.isOnWorkersFree())
    warn(
      "The account seems to be on Workers Free, whose 10 ms of CPU is too little to seal a day. It needs Workers Paid.",
    );
  if (options.previousKey !== undefined && hasBinding(state, "witness", "WITNESS_KEY"))
    warn("The witness has a key, so --previous-key is not used. `witness rotate --remote` replaces a key.");
  return state;
}

async function applyStep({ title, isDone, apply }: Step, context: StepContext): Promise<void> {
  await print(`${title}${isDone ? ": already done." : "…"}`);
  if (isDone) return;
  await apply(context).catch((error) => {
    warn(
      `Stopped at: ${title}. Run the same command again to resume. If it prints a new key or token, discard the one above.`,
    );
    throw error;
  });
}

async function runDryRun(options: DeployOptions, keyChoices: KeyChoices): Promise<void> {
  const account = await Account.open(options.account).catch((error) => {
    if (error instanceof NotSignedInError) return null;
    throw error;
  });
  if (!account) await print("Not signed in to Cloudflare, so this is the plan for an account with no installation.");
  const state = account ? await readValidatedState(account, options) : createEmptyState(createInstallation(options));
  if (!account && options.database) state.installation.database = { name: options.database, id: options.database };
  const choices = {
    alertUrls: readAlertUrls(state, options),
    timestampUrl: planTimestampUrl(state, options),
    isStarting: await shouldStartWitness(state, options, false),
  };
  const steps = planSteps(state, { ...keyChoices, ...choices });
  await print(formatTable(steps.map(({ title, isDone }) => [isDone ? "done" : "to do", title])));
  const wrangler = new Wrangler(state.installation);
  const [witness, api] = await Promise.all([wrangler.bundle("witness"), wrangler.bundle("api")]);
  await print(`\nThe witness bundles to ${witness}.\nThe API Worker bundles to ${api}.\nNothing was changed.`);
}

type KeyChoices = Pick<DeployChoices, "origin" | "previousKey">;

async function parseKeyOptions(options: DeployOptions): Promise<KeyChoices> {
  const { origin, previousKey } = options;
  const rethrowForOption = (flag: string) => (error: unknown) => {
    throw error instanceof KeyError ? new CliError(`${flag} cannot be used: ${error.message}.`) : error;
  };
  const { workers } = createInstallation(options);
  if (origin !== undefined) await generateKey(origin).catch(rethrowForOption("--origin"));
  return {
    origin: origin ?? workers.api,
    previousKey:
      previousKey === undefined ? null : await parseVerifierKey(previousKey).catch(rethrowForOption("--previous-key")),
  };
}

/** Starting closes the import permanently, so after a complete deploy only `--start` starts the witness. */
async function shouldStartWitness(
  state: DeploymentState,
  { start, importFirst }: DeployOptions,
  canPrompt: boolean,
): Promise<boolean> {
  if (hasBinding(state, "witness", "WITNESS_SINCE")) return false;
  // An existing chain has already closed the import, so a delay would only leave days unsealed.
  if (state.firstReport) return true;
  if (importFirst) return false;
  if (start) return true;
  if (isDeployComplete(state) || state.schema.hasOldLog) return false;
  return !(canPrompt && (await askYesOrNo("Is there history to import? Starting the witness closes the import.")));
}
