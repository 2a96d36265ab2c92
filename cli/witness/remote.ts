import { Account } from "../deploy/account.ts";
import { API_SETTINGS_HINT, getApiUrl, openDeployedApi } from "../deploy/deployed-api.ts";
import { hasBinding, readDeploymentState } from "../deploy/deployment-state.ts";
import { Wrangler } from "../deploy/wrangler.ts";
import { CliError } from "../errors.ts";
import { print } from "../terminal.ts";
import type { TargetOptions, WitnessTarget } from "./target.ts";

export async function openRemoteTarget(options: TargetOptions): Promise<WitnessTarget> {
  const url = getApiUrl(options);
  if (url === undefined) throw new CliError(`The witness's state is read from its API. ${API_SETTINGS_HINT}`);
  const account = await Account.open(options.account);
  const state = await readDeploymentState(account, options);
  const { witness } = state.installation.workers;
  // Wrangler would create a new Worker to hold the secrets.
  if (!hasBinding(state, "witness", "SINK"))
    throw new CliError(
      `Account ${account.id} has no witness ${witness}. Check --name, or run \`signpost-audit deploy\`.`,
    );
  const { client, status } = await openDeployedApi(url, account, state);
  await print(`The deployed witness ${witness}, in Cloudflare account ${account.id}.`);
  return {
    client,
    status,
    isStarted: hasBinding(state, "witness", "WITNESS_SINCE"),
    nextRunText: "within the hour",
    setSecrets: (changes) => new Wrangler(state.installation, account.id).setSecrets("witness", changes),
  };
}
