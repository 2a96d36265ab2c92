import { CliError } from "../errors.ts";
import { assertNoNameConflicts } from "../migrations.ts";
import type { Account } from "./account.ts";
import { findBinding, findUninheritedSecrets, getBoundDatabaseId } from "./bindings.ts";
import { type DeploymentState, hasBinding } from "./deployment-state.ts";
import { WORKER_KINDS, type WorkerKind } from "./installation.ts";

/** The binding that identifies each Worker as signpost-audit's. */
const IDENTIFYING_BINDINGS = { api: "SINK_READER", witness: "SINK" };
const OWN_SECRET_PATTERN = /^(WITNESS_|(OWNER_TOKEN|API_SECRET)$)/;

interface PreconditionOptions {
  previousKey?: string;
  jurisdiction?: string;
}

/** Without a subdomain, Cloudflare would reject the first Worker upload after the sink is already locked. */
export async function assertSubdomain(account: Account): Promise<void> {
  if (await account.hasSubdomain()) return;
  throw new CliError(
    `The account has no workers.dev subdomain, which Cloudflare requires before it accepts a Worker. Register one at https://dash.cloudflare.com/${account.id}/workers/onboarding and run this again.`,
  );
}

/** Throws, before anything is changed, if deploying would damage an existing resource. */
export function assertSafeToDeploy(state: DeploymentState, { previousKey, jurisdiction }: PreconditionOptions): void {
  assertOwnWorker(state, "witness");
  assertOwnWorker(state, "api");
  for (const kind of WORKER_KINDS) assertSecretsInherited(state, kind);
  assertStoresExist(state);
  if (jurisdiction) assertJurisdiction(jurisdiction, state);
  assertNoNameConflicts(state.schema, `The database ${state.installation.database.name}`);
  if (!hasBinding(state, "witness", "WITNESS_KEY") && previousKey === undefined && state.firstReport) {
    throw new CliError(
      `The bucket ${state.installation.buckets.sink.name} contains a chain, and the witness has no key. To continue the chain under a new key, give --previous-key with the public key that you pinned.`,
    );
  }
}

/** A Worker with only our secrets is the placeholder that `wrangler secret put` creates, and may be replaced. */
function assertOwnWorker(state: DeploymentState, kind: WorkerKind): void {
  const bindings = state.bindings[kind];
  if (!bindings || hasBinding(state, kind, IDENTIFYING_BINDINGS[kind])) return;
  if (bindings.length > 0 && bindings.every(({ name }) => OWN_SECRET_PATTERN.test(name))) return;
  throw new CliError(
    `The account has a Worker ${state.installation.workers[kind]} that is not signpost-audit's, and it would be replaced. Choose another --name.`,
  );
}

function assertSecretsInherited({ installation, workerStates }: DeploymentState, kind: WorkerKind): void {
  const secretNames = findUninheritedSecrets(workerStates[kind]);
  if (secretNames.length === 0) return;
  const name = installation.workers[kind];
  throw new CliError(
    `The latest version of ${name} lacks ${secretNames.join(", ")}, which a deployed version has and deploying would remove. Restore each with \`npx wrangler versions secret put <NAME> --name ${name}\`, or accept the removal by deploying the latest version with \`npx wrangler versions deploy --name ${name}\`.`,
  );
}

function assertJurisdiction(jurisdiction: string, { installation: { database, buckets } }: DeploymentState): void {
  const outside = [database, buckets.sink, buckets.copies].find((store) => store.jurisdiction !== jurisdiction);
  if (!outside) return;
  throw new CliError(
    `${outside.name} exists outside the jurisdiction ${jurisdiction}, and Cloudflare cannot move it. Leave out --jurisdiction, or start a new installation with its own --name and database.`,
  );
}

/** Replacing a missing store with an empty one would hide the data loss. */
function assertStoresExist({ bindings, installation, lockRules }: DeploymentState): void {
  const boundId = getBoundDatabaseId(bindings.witness) ?? getBoundDatabaseId(bindings.api);
  if (boundId && installation.database.id === null)
    throw new CliError(
      `The log's database, ${boundId}, is missing. Restore it into another, and give that as --database.`,
    );
  if (findBinding(bindings.witness, "SINK") && lockRules.sink === null) {
    throw new CliError(
      `The witness's bucket, ${installation.buckets.sink.name}, is missing. Create it, copy the objects back from a mirror, and run this again.`,
    );
  }
}
