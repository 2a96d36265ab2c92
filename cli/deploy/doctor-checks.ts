import { formatSealKey } from "../../sink/documents/object-keys.ts";
import { getLastDueDay } from "../../sink/encoding/days.ts";
import type { WitnessStatus } from "../../workers/client/client.ts";
import { API_SECRET_MIN_LENGTH } from "../../workers/contract/limits.ts";
import type { Account } from "./account.ts";
import { hasAlertChannel } from "./alerts.ts";
import { findBinding, getBoundDatabaseId } from "./bindings.ts";
import { API_SETTINGS_HINT } from "./deployed-api.ts";
import { type DeploymentState, getReportedSince, hasBinding, listMissingCrons } from "./deployment-state.ts";
import { findRuleOnCopiedRows, isLocked, LOCKS } from "./locks.ts";

export interface Check {
  name: string;
  result: "ok" | "failed" | "unknown";
  problem?: string;
  fix?: string;
}

type Failure = [problem: string, fix: string];

const DEPLOY_FIX = "Run `signpost-audit deploy`.";
const NO_COPIES = "so a row is unprotected until its day is sealed, and cannot be repaired";
const INSPECT_RUNS_FIX = "Run `signpost-audit status`, and read the witness's cron events and logs in the dashboard.";

/** Returns a check that fails with the first truthy element of `failures`, or else passes. */
export function createCheck(name: string, ...failures: (Failure | false | undefined)[]): Check {
  const failure = failures.find(Boolean);
  return failure ? { name, result: "failed", problem: failure[0], fix: failure[1] } : { name, result: "ok" };
}

export const isAboutApiSecret = (problem: string): boolean => problem.includes("API_SECRET");

export function checkStores({ installation: { database, buckets }, schema, lockRules }: DeploymentState): Check[] {
  const { sink, copies } = buckets;
  const blockingRule = findRuleOnCopiedRows(lockRules.copies);
  return [
    createCheck(
      "Migrations applied",
      database.id === null && ["The log's database does not exist.", DEPLOY_FIX],
      schema.pending.length > 0 && [
        `${database.name} has unapplied migrations: ${schema.pending.join(", ")}.`,
        DEPLOY_FIX,
      ],
      schema.missing.length > 0 && [
        `${database.name} is missing ${schema.missing.join(", ")}.`,
        "Undo the rename or the drop, with D1's Time Travel if necessary, and run `signpost-audit verify`.",
      ],
    ),
    createCheck(
      "Sink locked",
      lockRules.sink === null && [`There is no bucket ${sink.name}.`, DEPLOY_FIX],
      !isLocked("sink", lockRules.sink) && [
        `No enabled rule locks ${LOCKS.sink.describe(sink.name)}, so seals can be deleted.`,
        `${DEPLOY_FIX} If a lock was removed, find out by whom, and verify against a mirror.`,
      ],
    ),
    createCheck(
      "Checkpoints locked",
      lockRules.copies === null && [`There is no bucket ${copies.name}, ${NO_COPIES}.`, DEPLOY_FIX],
      !isLocked("copies", lockRules.copies) && [
        `No enabled rule locks ${LOCKS.copies.describe(copies.name)}, so they can be deleted before their day is sealed.`,
        DEPLOY_FIX,
      ],
    ),
    createCheck(
      "Copies erasable",
      blockingRule && [
        `The rule ${JSON.stringify(blockingRule.id)} locks rows/ in ${copies.name}, so retention and erasure cannot remove copies.`,
        "Remove that rule, in the bucket's settings or with `npx wrangler r2 bucket lock remove`.",
      ],
    ),
  ];
}

export function checkBindings({
  bindings: { api, witness },
  installation: { workers, buckets },
}: DeploymentState): Check {
  const forbiddenBinding = api?.find(
    ({ name, bucket_name }) => name === "WITNESS_KEY" || bucket_name === buckets.sink.name,
  );
  const copiesInApi = api?.find(({ bucket_name }) => bucket_name === buckets.copies.name);
  return createCheck(
    "Workers wired",
    !findBinding(witness, "SINK") && [`${workers.witness} is not deployed with its bucket.`, DEPLOY_FIX],
    findBinding(api, "SINK_READER")?.service !== workers.witness && [
      `${workers.api} is not deployed with its witness.`,
      DEPLOY_FIX,
    ],
    getBoundDatabaseId(api) !== getBoundDatabaseId(witness) && [
      "The witness and the API Worker are bound to different databases.",
      `${DEPLOY_FIX} It binds both to the witness's.`,
    ],
    forbiddenBinding && [
      `${workers.api} has ${forbiddenBinding.name}, so the Worker that writes the log could forge or write its seals.`,
      `Remove ${forbiddenBinding.name} from ${workers.api}, then run \`signpost-audit witness rotate --remote\`.`,
    ],
    copiesInApi && [
      `${workers.api} has ${copiesInApi.name}, so the Worker that writes the log could destroy the copies of its rows.`,
      `Remove ${copiesInApi.name} from ${workers.api}.`,
    ],
    findBinding(witness, "API_SECRET") && [
      `${workers.witness} has API_SECRET, so it could forge the tokens that it checks.`,
      `Remove API_SECRET from ${workers.witness}.`,
    ],
    !findBinding(witness, "COPIES") && [`${workers.witness} has no COPIES binding, ${NO_COPIES}.`, DEPLOY_FIX],
  );
}

export function checkWitness(state: DeploymentState, status: WitnessStatus | null, problems: string[]): Check[] {
  const { api, witness } = state.installation.workers;
  const missing = listMissingCrons(state).map((cron) => `"${cron}"`);
  const undelivered = status?.verdict.reasons.find(({ code }) => code === "undelivered");
  return [
    createCheck(
      "Cron registered",
      missing.length > 0 && [`${witness} has no trigger ${missing.join(" or ")}.`, DEPLOY_FIX],
    ),
    createCheck(
      "Secrets set",
      !hasBinding(state, "witness", "WITNESS_KEY") && ["WITNESS_KEY is not set.", DEPLOY_FIX],
      !hasBinding(state, "api", "OWNER_TOKEN") && ["OWNER_TOKEN is not set.", DEPLOY_FIX],
      !hasBinding(state, "api", "API_SECRET") && [
        "API_SECRET is not set, so issued tokens are not authenticated.",
        DEPLOY_FIX,
      ],
      problems.some(isAboutApiSecret) && [
        `API_SECRET is under ${API_SECRET_MIN_LENGTH} characters, so issued tokens are rejected.`,
        `Replace it with \`npx wrangler secret put API_SECRET --name ${api}\`, then run \`signpost-audit token adopt\`.`,
      ],
      problems.length > 0 && [problems.join(" "), `Set it with \`npx wrangler secret put <NAME> --name ${witness}\`.`],
    ),
    createCheck(
      "Witness started",
      !hasBinding(state, "witness", "WITNESS_SINCE") && [
        "WITNESS_SINCE is not set, so nothing is sealed.",
        "Import any history, then run `signpost-audit witness start --remote`.",
      ],
    ),
    createCheck(
      "Someone to alert",
      !(status ? status.notifies.alert || status.notifies.heartbeat : hasAlertChannel(state)) && [
        "The witness has no alert URL and no heartbeat URL, so a finding would go unnoticed.",
        "Run `signpost-audit deploy` with WITNESS_ALERT_URL or WITNESS_HEARTBEAT_URL set.",
      ],
      undelivered && [
        undelivered.text,
        `Fix the receiver, or set another URL with \`npx wrangler secret put <NAME> --name ${witness}\`.`,
      ],
    ),
  ];
}

export async function checkLastSeal(
  account: Account,
  state: DeploymentState,
  status: WitnessStatus | null,
): Promise<Check> {
  const name = "Last seal on time";
  const dueDay = getLastDueDay(Date.now());
  const overdue: Failure = [`The seal for ${dueDay} is due, and the sink does not have it.`, INSPECT_RUNS_FIX];
  if (!hasBinding(state, "witness", "WITNESS_SINCE"))
    return { name, result: "unknown", problem: "No seal is due before the witness is started.", fix: "Start it." };
  if (status) return createCheck(name, status.overdue && overdue);
  const since = getReportedSince(state);
  if (since === null) {
    const problem = "The witness has never reported, and only the API can tell whether it should have by now.";
    return { name, result: "unknown", problem, fix: API_SETTINGS_HINT };
  }
  return createCheck(
    name,
    since <= dueDay && !(await account.getObject(state.installation.buckets.sink, formatSealKey(dueDay))) && overdue,
  );
}
