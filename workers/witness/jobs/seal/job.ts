import * as z from "zod/mini";
import { type Signed, signDocument, TimeSchema } from "../../../../sink/documents/document.ts";
import { formatSealKey } from "../../../../sink/documents/object-keys.ts";
import { openSeal, type Period, type Seal } from "../../../../sink/documents/seal.ts";
import {
  addDays,
  type Day,
  formatDay,
  formatTime,
  getDayEnd,
  getDayStart,
  getLastDueDay,
  getLastSealableDay,
  HOUR_MS,
  listDays,
  maxTime,
  minTime,
} from "../../../../sink/encoding/days.ts";
import { hashBytes } from "../../../../sink/encoding/hash.ts";
import { retryCall } from "../../../../sink/outbound/retry.ts";
import { CopiesBucketError } from "../../../../sink/storage/bucket.ts";
import { createObject } from "../../../../sink/storage/create-object.ts";
import { extendChain } from "../../../../sink/trust/chain.ts";
import { type Checkpoints, type DayCheckpoints, readCheckpoints } from "../../../../sink/trust/checkpoints.ts";
import { createOverdueReason } from "../../../../sink/verify/verdict.ts";
import { findOldestTime } from "../../../audit/query/probes.ts";
import { createBudgetError } from "../../core/errors.ts";
import { defineJob, type JobContext } from "../../core/job.ts";
import { assertMayStartChain } from "../../core/open-chain.ts";
import { readEarliestTimeMs, type Services } from "../../core/services.ts";
import { type BuiltSeal, buildSeal, type SealProgress, SealProgressSchema } from "./build-seal.ts";

const BACKFILL_MAX_DAYS = 3652;
/** How often the last run before a seal is due tries the copies bucket. */
const FINAL_ATTEMPTS = 4;

const StateSchema = z.object({
  /** A day too large to seal in one run. */
  unfinished: z._default(z.nullable(SealProgressSchema), null),
  /** Since when errors of the copies bucket have prevented sealing. */
  copiesFailingSince: z._default(z.nullable(TimeSchema), null),
});
type State = z.infer<typeof StateSchema>;

/** Seals each day that is due, oldest first. An error keeps the seals that were stored before it. */
export const sealJob = defineJob({
  stateSchema: StateSchema,
  budgetShare: 0.8,
  isDue: ({ sealThrough }) => sealThrough !== null,

  async run(context, state) {
    const { errorLog, plan, startDay } = context;
    const sealThrough = plan.sealThrough as Day;
    const sealer = new Sealer(context, state);
    const wasExhausted = await errorLog.attemptUntilExhausted(() => sealer.sealDays(sealThrough));
    const chain = extendChain(context.chain, sealer.seals);
    const partCount = sealer.progress?.parts.length ?? 0;
    if (wasExhausted && sealer.seals.length === 0 && partCount === (state.unfinished?.parts.length ?? 0))
      errorLog.addError(createBudgetError("read one part of the next day, so sealing is stuck"));

    const copiesFailingSince = sealer.hasCopiesError
      ? (state.copiesFailingSince ?? formatTime(context.runTimeMs))
      : null;
    return {
      chain,
      output: { previousTipDay: context.chain.tip?.day, liveSeals: sealer.liveSeals },
      update({ head, unfinished: reported }) {
        // A concurrent run may have got further.
        const [unfinished = null] = [sealer.progress, reported]
          .flatMap((progress) => (progress?.parts.length && progress.day > (head?.day ?? "") ? progress : []))
          .sort((a, b) => b.parts.length - a.parts.length);
        const nextDay = head ? addDays(head.day, 1) : (unfinished?.day ?? chain.witnessSince ?? startDay);
        return { unfinished, copiesFailingSince, alerts: nextDay <= sealThrough ? [createOverdueReason(head)] : [] };
      },
    };
  },
});

/** Seals consecutive days. Its fields are valid even after `sealDays` has thrown. */
class Sealer {
  /** The seals that this run stored, or adopted from a concurrent run. */
  readonly seals: Signed<Seal>[] = [];
  /** Those that it built from the live rows alone, which therefore need no verification. */
  readonly liveSeals: Signed<Seal>[] = [];
  progress: SealProgress | null;
  hasCopiesError = false;
  readonly #context: JobContext;
  readonly #state: State;
  #checkpoints: Checkpoints | undefined;

  constructor(context: JobContext, state: State) {
    this.#context = context;
    this.#state = state;
    this.progress = state.unfinished;
  }

  async sealDays(sealThrough: Day): Promise<void> {
    const context = this.#context;
    const { chain } = context;
    const { unfinished } = this.#state;
    if (sealThrough <= (chain.tip?.day ?? "")) return;
    const lastDay = minTime(sealThrough, getLastSealableDay(await readEarliestTimeMs(context)));
    let firstDay = chain.firstDay ?? unfinished?.firstDay ?? (await chooseFirstDay(context));
    for (const day of listDays(chain.tip ? addDays(chain.tip.day, 1) : firstDay, lastDay)) {
      if (context.isOverBudget()) return;
      this.progress =
        unfinished?.day === day ? structuredClone(unfinished) : { day, firstDay, parts: [], unproven: [] };
      const built = await this.#buildWithFallback(this.progress, this.seals.at(-1)?.hash ?? chain.tip?.seal ?? null);
      if (!built) return;
      const { seal, isAdopted } = await storeSeal(context, built.body);
      this.seals.push(seal);
      if (built.isVerified && !isAdopted) this.liveSeals.push(seal);
      firstDay = seal.body.firstDay;
    }
  }

  /**
   * While the copies bucket fails, the day waits for a later run. The last run before its seal is due seals the live
   * rows instead, and marks the day as unproven. Returns null if the budget stopped it.
   */
  async #buildWithFallback(progress: SealProgress, prev: string | null): Promise<BuiltSeal | null> {
    const context = this.#context;
    const { day } = progress;
    const wholeDay: Period = { since: getDayStart(day), until: getDayEnd(day) };
    const buildFromCheckpoints = async (): Promise<BuiltSeal | null> => {
      const checkpoints = await this.#readCheckpoints(day);
      // Deleting the checkpoints must not close a finding that was made with them.
      const wasFailing = context.chain.report?.body.findings.some((finding) => finding.day === day && finding.unsealed);
      progress.unproven.push(...(checkpoints?.missing ?? (wasFailing ? [wholeDay] : [])));
      return buildSeal(context, progress, prev, checkpoints?.spans ?? []);
    };
    const shouldFallBack = (error: unknown): boolean => error instanceof CopiesBucketError && this.#isFinalRun(day);
    try {
      return await retryCall(buildFromCheckpoints, (outcome, retryCount) =>
        outcome.status === "rejected" && shouldFallBack(outcome.reason) && retryCount < FINAL_ATTEMPTS - 1 ? 0 : null,
      );
    } catch (error) {
      this.hasCopiesError ||= error instanceof CopiesBucketError;
      if (!shouldFallBack(error)) throw error;
      context.errorLog.addError(error);
      progress.unproven.push(wholeDay);
      return buildSeal(context, progress, prev, []);
    }
  }

  async #readCheckpoints(day: Day): Promise<DayCheckpoints | undefined> {
    const { chain, startDay } = this.#context;
    // No checkpoint is older than the witness.
    if (day >= (chain.witnessSince ?? startDay)) this.#checkpoints ??= await readCheckpoints(chain, day);
    return this.#checkpoints?.days.get(day);
  }

  /** A single failure is no reason to give up the checkpoints, however late the seal is, so an earlier run must have failed too. */
  #isFinalRun(day: Day): boolean {
    const { runTimeMs } = this.#context;
    const hasFailedBefore = (this.#state.copiesFailingSince ?? "~") <= formatTime(runTimeMs - HOUR_MS / 2);
    return hasFailedBefore && day <= getLastDueDay(runTimeMs + HOUR_MS);
  }
}

/** Returns the day on which a new chain starts: the oldest row's, or the witness's first if that is earlier. */
async function chooseFirstDay(services: Services): Promise<Day> {
  const { db, scope, startDay, runTimeMs } = services;
  assertMayStartChain(services);
  const oldestDay = (await findOldestTime(db, scope))?.slice(0, 10) ?? startDay;
  return minTime(maxTime(oldestDay, addDays(formatDay(runTimeMs), -BACKFILL_MAX_DAYS)), startDay);
}

/** The put is the day's commit point. A crash before it leaves only fingerprints and copies, which the next run reuses. */
async function storeSeal(
  { sink, key: signingKey, chain, runTimeMs }: JobContext,
  body: Seal,
): Promise<{ seal: Signed<Seal>; isAdopted: boolean }> {
  const key = formatSealKey(body.day);
  const bytes = await signDocument(body, signingKey);
  const existing = await createObject(sink, key, bytes);
  if (!existing) return { seal: { body, hash: await hashBytes(bytes), signer: signingKey.verifier }, isAdopted: false };
  const other = await openSeal(existing, body.day, chain.keyring, formatDay(runTimeMs));
  if ("body" in other && other.body.prev === body.prev) return { seal: other, isAdopted: true };
  throw new Error(`${key} already exists and is not this chain's seal, so sealing has stopped at that day.`);
}
