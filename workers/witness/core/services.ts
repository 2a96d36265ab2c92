import type { Day } from "../../../sink/encoding/days.ts";
import type { SigningKey } from "../../../sink/encoding/keys.ts";
import type { RowSource } from "../../../sink/segments/row-source.ts";
import { CopiesStore, SinkStore } from "../../../sink/storage/bucket.ts";
import { type Database, MeteredDatabase, select } from "../../audit/database.ts";
import { createDatabaseSource } from "../../audit/query/row-source.ts";
import { SELECT_CLOCK } from "../../audit/range.ts";
import { ceilingForPerson, type ReadScope } from "../../audit/read-scope.ts";
import { CommitService } from "../../audit/write/commit-service.ts";
import { AuditError } from "../../contract/errors.ts";
import { Budget } from "./budget.ts";
import type { Clock } from "./clock.ts";
import type { WitnessEnv } from "./env.ts";
import type { ErrorLog } from "./errors.ts";
import type { Settings } from "./settings.ts";

/** The audit log in D1, at owner scope. */
export interface LogAccess {
  db: Database;
  scope: ReadScope;
}

export interface Buckets {
  sink: SinkStore;
  copies: CopiesStore;
}

/** The metered bindings and the configuration of one run. A function takes only the fields that it uses. */
export interface Services extends LogAccess, Buckets, Clock {
  key: SigningKey;
  /** The day on which the witness was started. */
  startDay: Day;
  settings: Settings;
  budget: Budget;
  errorLog: ErrorLog;
}

/** Throws unless the witness has a key and both buckets, and has been started. */
export function createServices(env: WitnessEnv, settings: Settings, clock: Clock, errorLog: ErrorLog): Services {
  const { key, since } = settings;
  if (!key || !since) {
    const notStarted =
      "WITNESS_SINCE is not set, so the witness is not started and sealed nothing. Run `signpost-audit witness start`.";
    throw new AuditError("not_configured", settings.isStarted ? "Nothing was sealed." : notStarted);
  }
  const budget = new Budget(settings.queryBudget, clock.getNowMs);
  const db = new MeteredDatabase(env.DB, budget.countQuery);
  const buckets = openStores(env, budget.countBucketCall);
  return {
    db,
    scope: ceilingForPerson("owner"),
    ...buckets,
    ...clock,
    key,
    startDay: since,
    settings,
    budget,
    errorLog,
  };
}

export function findBindingProblem(env: WitnessEnv): string | null {
  const name = (["SINK", "COPIES"] as const).find((binding) => !env[binding]);
  return name
    ? `The witness's R2 binding ${name} is missing. Add it to wrangler.toml and deploy the witness again.`
    : null;
}

export function openStores(env: WitnessEnv, onCall?: () => void): Buckets {
  if (!env.SINK || !env.COPIES) throw new AuditError("not_configured", findBindingProblem(env) as string);
  return { sink: new SinkStore(env.SINK, onCall), copies: new CopiesStore(env.COPIES, onCall) };
}

export const openLiveSource = ({ db, scope }: LogAccess): RowSource => createDatabaseSource(db, scope);

export const createCommitService = ({ db }: Pick<LogAccess, "db">): CommitService =>
  new CommitService(db, { actor: "witness" });

/**
 * Returns the earlier of the run's time and D1's clock. Rows take their `at` from D1, so a period is over, or has
 * expired, only when both say so.
 */
export async function readEarliestTimeMs({ db, runTimeMs }: Pick<Services, "db" | "runTimeMs">): Promise<number> {
  const [[clock]] = await select<[{ now: string }]>(db, SELECT_CLOCK);
  return Math.min(runTimeMs, Date.parse(clock?.now as string));
}
