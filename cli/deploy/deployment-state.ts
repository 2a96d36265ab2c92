import { formatReportKey } from "../../sink/documents/object-keys.ts";
import { type Day, isDay } from "../../sink/encoding/days.ts";
import { CliError } from "../errors.ts";
import { listMigrationNames, readSchemaState, type SchemaState } from "../migrations.ts";
import { parseReportBody } from "../newest-report.ts";
import { readWranglerConfig } from "../wrangler-config.ts";
import type { Account, Binding, WorkerState } from "./account.ts";
import { collectBindings, findBinding, getBoundDatabaseId, type VersionScope } from "./bindings.ts";
import {
  BUCKET_BINDINGS,
  type Bucket,
  type BucketKind,
  createInstallation,
  type Database,
  type Installation,
  WORKER_KINDS,
  type WorkerKind,
} from "./installation.ts";
import { JURISDICTIONS } from "./jurisdictions.ts";
import type { LockRule } from "./locks.ts";

export interface InstallationOptions {
  name?: string;
  account?: string;
  database?: string;
  jurisdiction?: string;
}

/** One installation as the account has it. Nothing is stored locally, so a deploy can resume from any machine. */
export interface DeploymentState {
  installation: Installation;
  /** Null for a Worker that does not exist. */
  workerStates: Record<WorkerKind, WorkerState | null>;
  /** The bindings of every version in the `VersionScope`. Null for a Worker with no such version. */
  bindings: Record<WorkerKind, Binding[] | null>;
  crons: string[];
  schema: SchemaState;
  /** Null for a bucket that does not exist. */
  lockRules: Record<BucketKind, LockRule[] | null>;
  /** Null if no witness has reported to the sink. */
  firstReport: Uint8Array | null;
}

export const hasBinding = ({ bindings }: DeploymentState, kind: WorkerKind, name: string): boolean =>
  findBinding(bindings[kind], name) !== undefined;

export const listMissingCrons = ({ crons }: DeploymentState): string[] =>
  readWranglerConfig().env.witness.triggers.crons.filter((cron) => !crons.includes(cron));

/** Returns `witnessSince` from the sink's first report, whose signature is not checked. */
export function getReportedSince({ firstReport }: DeploymentState): Day | null {
  const since = firstReport && parseReportBody(firstReport)?.witnessSince;
  return typeof since === "string" && isDay(since) ? since : null;
}

/** The owner's token is the last thing that `deploy` sets. */
export const isDeployComplete = (state: DeploymentState): boolean => hasBinding(state, "api", "OWNER_TOKEN");

/** Returns one sentence for each Worker whose latest version does not serve all of its traffic. */
export function describeUndeployedVersions({ installation, workerStates }: DeploymentState): string[] {
  return WORKER_KINDS.flatMap((kind) => {
    const [name, worker] = [installation.workers[kind], workerStates[kind]];
    const latestId = worker?.latestVersion?.id;
    const deployedIds = worker?.deployedVersions.map(({ id }) => id) ?? [];
    if (!latestId || deployedIds.join() === latestId) return [];
    return `The latest version of ${name} is ${latestId}, and its traffic goes to ${deployedIds.join(" and ") || "no version"}.`;
  });
}

export const createEmptyState = (installation: Installation): DeploymentState => ({
  installation,
  workerStates: { api: null, witness: null },
  bindings: { api: null, witness: null },
  crons: [],
  schema: { pending: listMigrationNames(), conflicting: [], missing: [], hasOldLog: false },
  lockRules: { sink: null, copies: null },
  firstReport: null,
});

/** The witness's existing bindings take precedence over the default resource names. */
export async function readDeploymentState(
  account: Account,
  options: InstallationOptions,
  scope: VersionScope = "deployed",
): Promise<DeploymentState> {
  const installation = createInstallation(options);
  const { workers, buckets } = installation;
  const [api, witness, databases] = await Promise.all([
    account.getWorker(workers.api),
    account.getWorker(workers.witness),
    account.listDatabases(),
  ]);
  const bindings = { api: collectBindings(api, scope), witness: collectBindings(witness, scope) };
  const state = { ...createEmptyState(installation), workerStates: { api, witness }, bindings };
  installation.isOnWorkersDev = !hasPublishedApi(state) || api?.isOnWorkersDev === true;

  const database = resolveDatabase(state, databases, options.database);
  const { id } = database;
  if (id) database.jurisdiction = await account.getDatabaseJurisdiction(id);
  installation.database = database;

  const readBucket = async (kind: BucketKind): Promise<void> => {
    // The buckets hold data derived from the rows, so a new one defaults to the database's jurisdiction.
    const planned = { ...buckets[kind], jurisdiction: options.jurisdiction ?? database.jurisdiction };
    const binding = findBinding(bindings.witness, BUCKET_BINDINGS[kind]);
    [buckets[kind], state.lockRules[kind]] = await findBucket(account, planned, binding);
  };
  [state.crons, state.schema] = await Promise.all([
    witness?.deployedVersions.length ? account.listCrons(workers.witness) : [],
    id ? readSchemaState({ runSql: (query) => account.selectRows(id, query) }) : state.schema,
    readBucket("sink"),
    readBucket("copies"),
  ]);
  if (state.lockRules.sink) state.firstReport = await account.getObject(buckets.sink, formatReportKey(1));
  return state;
}

/** Both secrets are set after the API Worker is deployed. Until then, a disabled workers.dev route is not deliberate. */
const hasPublishedApi = (state: DeploymentState): boolean =>
  state.bindings.api !== null && (isDeployComplete(state) || hasBinding(state, "witness", "WITNESS_SINCE"));

/** Without a binding, searches every jurisdiction, so that a new, empty bucket never replaces an existing one. */
async function findBucket(account: Account, planned: Bucket, bound?: Binding): Promise<[Bucket, LockRule[] | null]> {
  if (bound?.bucket_name) {
    const bucket = { name: bound.bucket_name, jurisdiction: bound.jurisdiction || undefined };
    return [bucket, await account.getLockRules(bucket)];
  }
  for (const jurisdiction of new Set([planned.jurisdiction, undefined, ...JURISDICTIONS])) {
    const rules = await account.getLockRules({ ...planned, jurisdiction });
    if (rules) return [{ ...planned, jurisdiction }, rules];
  }
  return [planned, null];
}

/** Returns the database `nameOrId`, else the bound one, else the default one. Its `id` is null if it does not exist. */
function resolveDatabase(
  { bindings, installation }: DeploymentState,
  databases: Database[],
  nameOrId?: string,
): Database {
  const { api, witness } = bindings;
  const boundId = getBoundDatabaseId(witness) ?? (findBinding(api, "SINK_READER") && getBoundDatabaseId(api));
  const bound = databases.find(({ id }) => id === boundId);
  if (nameOrId === undefined) {
    const byDefaultName = boundId ? undefined : databases.find(({ name }) => name === installation.database.name);
    return bound ?? { ...installation.database, id: byDefaultName?.id ?? null };
  }
  const chosen = databases.find(({ id, name }) => name === nameOrId || id === nameOrId);
  if (!chosen) {
    const names = databases.map(({ name }) => name).join(", ") || "none";
    throw new CliError(`The account has no D1 database ${JSON.stringify(nameOrId)}. It has: ${names}.`);
  }
  if (bound && bound !== chosen) {
    throw new CliError(
      `This installation's log is in the database ${bound.name}, not ${chosen.name}. Leave out --database, or give a second installation its own --name.`,
    );
  }
  return chosen;
}
