import { AuditClient } from "../../workers/client/client.ts";
import { CliError } from "../errors.ts";
import { findControls, type InstanceControls } from "../instance/control.ts";
import { readInstanceFile, resolveStateDirectory } from "../instance/instance-file.ts";
import { print } from "../terminal.ts";
import type { TargetOptions, WitnessTarget } from "./target.ts";

/** Opens the local witness unless an option selects a deployment, and prints which one it opened. */
export async function openTarget(options: TargetOptions): Promise<WitnessTarget> {
  if (options.remote || [options.name, options.account, options.url].some((option) => option !== undefined))
    return (await import("./remote.ts")).openRemoteTarget(options);
  const { controls, client } = await openLocalInstance(options);
  const status = await client.witness();
  const nextRunText = "within the hour, or now with `signpost-audit witness run`";
  return { client, status, isStarted: status.started, nextRunText, setSecrets: controls.setSecrets };
}

export async function openLocalInstance(
  options: TargetOptions,
): Promise<{ controls: InstanceControls; client: AuditClient }> {
  const stateDir = resolveStateDirectory(options.state);
  const controls = await findControls(stateDir);
  const instance = controls && readInstanceFile(stateDir);
  if (!instance) {
    throw new CliError(
      `No local instance is running on ${stateDir}. Start one with \`signpost-audit dev\`, or give --remote for a deployment.`,
    );
  }
  const envUrl = process.env.SIGNPOST_AUDIT_URL?.replace(/\/+$/, "") || instance.url;
  if (envUrl !== instance.url && !options.local && options.state === undefined) {
    throw new CliError(
      `SIGNPOST_AUDIT_URL is ${envUrl}, and a local instance runs at ${instance.url}. Select one with --remote or --local.`,
    );
  }
  await print(`The local instance at ${instance.url}.`);
  return { controls, client: new AuditClient({ url: instance.url, token: instance.ownerToken, retries: 2 }) };
}
