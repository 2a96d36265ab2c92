import { formatDay } from "../../sink/encoding/days.ts";
import { generateKey, type VerifierKey } from "../../sink/encoding/keys.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import { CliError } from "../errors.ts";
import { print } from "../terminal.ts";
import { planApiWorkerSteps } from "./api-worker-steps.ts";
import { collectBindings, findBinding, type VersionScope } from "./bindings.ts";
import { type DeploymentState, getReportedSince, hasBinding } from "./deployment-state.ts";
import { BUCKET_KINDS, type Bucket, type BucketKind, type WorkerKind } from "./installation.ts";
import { isLocked, LOCKS } from "./locks.ts";
import type { Step } from "./step.ts";
import { TIMESTAMP_SECRET } from "./timestamps.ts";

export interface DeployChoices {
  /** By secret name. */
  alertUrls: Record<string, string>;
  /** The URL of the timestamp authority to set. */
  timestampUrl: string | null;
  isStarting: boolean;
  origin: string;
  /** The public half of a lost key, whose chain the new key continues. */
  previousKey: VerifierKey | null;
}

/** Returns every step in order. After any of them, a later run can derive the remaining steps from the account. */
export const planSteps = (state: DeploymentState, choices: DeployChoices): Step[] => [
  planDatabaseStep(state),
  ...BUCKET_KINDS.flatMap((kind) => planBucketSteps(state, kind)),
  ...planWitnessSteps(state, choices),
  ...planApiSteps(state, choices),
];

const describeStore = ({ name, jurisdiction }: Bucket): string =>
  jurisdiction ? `${name}, in the jurisdiction ${jurisdiction}` : name;

function planDatabaseStep({ installation: { database } }: DeploymentState): Step {
  return {
    title: `Create the database ${describeStore(database)}`,
    isDone: database.id !== null,
    async apply({ account, wrangler }) {
      await wrangler.createDatabase();
      database.id = (await account.listDatabases()).find(({ name }) => name === database.name)?.id ?? null;
      if (database.id === null) throw new CliError("Cloudflare does not list the new database yet.");
    },
  };
}

function planBucketSteps({ installation, lockRules }: DeploymentState, kind: BucketKind): Step[] {
  const [bucket, rules] = [installation.buckets[kind], lockRules[kind]];
  return [
    {
      title: `Create the bucket ${describeStore(bucket)}`,
      isDone: rules !== null,
      apply: ({ wrangler }) => wrangler.createBucket(bucket),
    },
    {
      title: `Lock ${LOCKS[kind].describe(bucket.name)}`,
      isDone: isLocked(kind, rules),
      async apply({ account, wrangler }) {
        await wrangler.lockBucket(bucket, LOCKS[kind], rules?.map(({ id }) => id) ?? []);
        if (!isLocked(kind, await account.getLockRules(bucket)))
          throw new CliError("Cloudflare does not show the new lock.");
      },
    },
  ];
}

function planWitnessSteps(
  state: DeploymentState,
  { alertUrls: urls, timestampUrl: authority, origin, previousKey }: DeployChoices,
): Step[] {
  const steps: Step[] = [
    {
      title: `Deploy the witness ${state.installation.workers.witness}, with its crons`,
      isDone: false,
      apply: ({ wrangler }) => wrangler.deploy("witness"),
    },
    // After the witness, since an older one would report a new index as tampering. Before the API, which may need it.
    {
      title: `Apply the migrations to ${state.installation.database.name}`,
      isDone: state.schema.pending.length === 0,
      apply: ({ wrangler }) => wrangler.migrate(),
    },
    planSecretStep(state, "witness", "Generate the signing key", ["WITNESS_KEY"], async () => {
      const { privateKey, publicKey } = await generateKey(previousKey?.name ?? origin);
      await print(`\n  The public key. Pin it, somewhere outside this account:\n  ${publicKey}\n`);
      return { WITNESS_KEY: privateKey, ...(previousKey && { WITNESS_PREVIOUS_KEY: previousKey.text }) };
    }),
  ];
  const names = Object.keys(urls);
  if (names.length > 0)
    steps.push(planSecretStep(state, "witness", `Set ${names.join(" and ")}`, names, async () => urls));
  if (authority) {
    const secrets = async () => ({ [TIMESTAMP_SECRET]: authority });
    steps.push(planSecretStep(state, "witness", "Turn on outside timestamps", [TIMESTAMP_SECRET], secrets));
  }
  return steps;
}

function planApiSteps(state: DeploymentState, { isStarting }: DeployChoices): Step[] {
  const startStep = planSecretStep(state, "witness", "Start the witness", ["WITNESS_SINCE"], async () => ({
    WITNESS_SINCE: getReportedSince(state) ?? formatDay(Date.now()),
  }));
  return [
    ...planApiWorkerSteps(state),
    ...(startStep.isDone || isStarting ? [startStep] : []),
    planSecretStep(state, "api", "Generate the owner's token", ["OWNER_TOKEN"], async () => {
      const token = generateToken();
      await print(`\n  The owner's token, for SIGNPOST_AUDIT_TOKEN. It is shown only this once:\n  ${token}\n`);
      return { OWNER_TOKEN: token };
    }),
  ];
}

/** `createSecrets` prints what the user must save before the write, because a failed write may still be applied. */
function planSecretStep(
  state: DeploymentState,
  kind: WorkerKind,
  title: string,
  names: string[],
  createSecrets: () => Promise<Record<string, string>>,
): Step {
  return {
    title,
    isDone: names.every((name) => hasBinding(state, kind, name)),
    async apply({ account, wrangler }) {
      const listSetNames = async (scope: VersionScope): Promise<string[]> => {
        const workerName = state.installation.workers[kind];
        const bindings = collectBindings(await account.getWorker(workerName), scope);
        // The Worker was just deployed with DB, so a response without it is no evidence that a secret is unset.
        if (!findBinding(bindings, "DB"))
          throw new CliError(`Cloudflare does not list the bindings of ${workerName} yet.`);
        return names.filter((name) => findBinding(bindings, name));
      };
      // The deployment state may be minutes old by now.
      if ((await listSetNames("deployed-and-latest")).length > 0)
        throw new CliError(`${names[0]} was set concurrently by another client, and is kept.`);
      await wrangler.setSecrets(kind, await createSecrets());
      if ((await listSetNames("deployed")).length < names.length)
        throw new CliError(`Cloudflare does not show ${names[0]} as set.`);
    },
  };
}
