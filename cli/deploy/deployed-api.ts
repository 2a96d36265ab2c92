import { formatReportKey } from "../../sink/documents/object-keys.ts";
import type { AuditClient, WitnessStatus } from "../../workers/client/client.ts";
import { connect } from "../connection.ts";
import { CliError } from "../errors.ts";
import type { Account } from "./account.ts";
import type { DeploymentState } from "./deployment-state.ts";
import { enableEnvironmentProxy } from "./environment-proxy.ts";

export const API_SETTINGS_HINT =
  "Set SIGNPOST_AUDIT_URL to the deployment's address and SIGNPOST_AUDIT_TOKEN to an owner's token.";

export const getApiUrl = (options: { url?: string }): string | undefined =>
  options.url ?? (process.env.SIGNPOST_AUDIT_URL || undefined);

/**
 * Connects to the API at `url`, and throws unless it serves this installation's sink. Otherwise one
 * installation's keys and findings could be written into another's secrets.
 */
export async function openDeployedApi(
  url: string,
  account: Account,
  { installation }: DeploymentState,
): Promise<{ client: AuditClient; status: WitnessStatus }> {
  const { client, local } = connect({ url });
  if (local) throw new CliError(`${url} is the local instance. ${API_SETTINGS_HINT}`);
  // `connect` accepts http: for any address in 127.0.0.0/8. A proxy would receive the token in cleartext.
  const { protocol, hostname } = new URL(url);
  if (protocol === "http:") enableEnvironmentProxy([hostname]);
  const status = await client.witness();
  if (!status.verdict)
    throw new CliError(`${url} runs an older release of signpost-audit. Upgrade it with \`signpost-audit deploy\`.`);
  const key = status.lastRun?.key ?? formatReportKey(1);
  const [served, stored] = await Promise.all([
    client.sinkObject(key),
    account.getObject(installation.buckets.sink, key),
  ]);
  if (served && stored ? Buffer.compare(served, stored) === 0 : served === stored) return { client, status };
  throw new CliError(
    `${url} is not the installation ${installation.workers.api} of account ${account.id}: their sinks differ. Check the address, --name and --account.`,
  );
}
