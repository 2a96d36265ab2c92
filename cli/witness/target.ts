import { setTimeout as sleep } from "node:timers/promises";
import type { AuditClient, WitnessStatus } from "../../workers/client/client.ts";
import { CliError } from "../errors.ts";

/** Maximum time for a new secret to appear in the witness's status. */
const PROPAGATION_TIMEOUT_MS = 60_000;

export interface TargetOptions {
  local?: boolean;
  state?: string;
  remote?: boolean;
  name?: string;
  account?: string;
  url?: string;
}

/** A witness whose secrets can be set. */
export interface WitnessTarget {
  client: AuditClient;
  status: WitnessStatus;
  isStarted: boolean;
  /** When a change takes effect, as the end of a sentence. */
  nextRunText: string;
  setSecrets(changes: Record<string, string>): Promise<void>;
}

/** Sets `secrets` atomically and polls until `isApplied`, so that the next command reads the new values. */
export async function setSecretsAndWait(
  target: WitnessTarget,
  secrets: Record<string, string>,
  isApplied: (status: WitnessStatus) => boolean,
): Promise<void> {
  await target.setSecrets(secrets);
  for (const deadline = Date.now() + PROPAGATION_TIMEOUT_MS; Date.now() < deadline; await sleep(1000)) {
    if (isApplied(await target.client.witness())) return;
  }
  throw new CliError(
    `${Object.keys(secrets).join(" and ")} was set, and after a minute the API does not show it. Check with \`signpost-audit status\` before trying again.`,
  );
}
