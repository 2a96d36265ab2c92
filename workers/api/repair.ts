import { hashAcknowledgementEntry } from "../../sink/documents/finding.ts";
import { COPIES_PREFIX } from "../../sink/documents/object-keys.ts";
import { listPendingEntries, type Report } from "../../sink/documents/report.ts";
import { type RepairTargets, selectEntriesToCancel } from "../../sink/findings/acknowledgements.ts";
import { withCache } from "../../sink/storage/reader.ts";
import { BUFFER_MAX_BYTES } from "../../sink/verify/compare-segment.ts";
import type { ReadScope } from "../audit/read-scope.ts";
import { buildRepairChanges, type RowRepair } from "../audit/write/repair.ts";
import type { Caller } from "../contract/access.ts";
import { AuditError } from "../contract/errors.ts";
import type { CheckRequest, Repaired, RepairRow, WitnessDescription } from "../contract/witness.ts";
import { createCommitService } from "./commits.ts";
import type { ApiEnv } from "./env.ts";
import { type ChangePair, findChanges } from "./repair-changes.ts";
import { batchBySize, getRowLength, type Resolution, resolveRepairs, type SkipReason } from "./repair-values.ts";
import { openWitnessedChain, WitnessClient } from "./sink.ts";
import { createMeteredSource } from "./verify-budget.ts";

/** The true and false rows of one transaction, in UTF-16 code units. It bounds the request's memory. */
const BATCH_MAX_LENGTH = 2_000_000;
/** Enough for 1,000 altered rows of the largest valid size. */
const REQUEST_MAX_BATCHES = 24;
/** Enough for the gzipped copy of any part that is compared in memory. */
const CACHE_MAX_BYTES = BUFFER_MAX_BYTES;

/**
 * The request says only which rows to check. What is wrong with them is found here, and a line is stored
 * only if it has the fingerprint that a seal, an amendment or a checkpoint attests.
 */
export async function repairRows(env: ApiEnv, caller: Caller, scope: ReadScope, rows: RepairRow[]): Promise<Repaired> {
  const witness = new WitnessClient(env);
  const { chain: opened, description } = await openWitnessedChain(witness);
  // `findChanges` may use every call to the witness, so the first copies that it reads are cached for `resolveRepairs`.
  const chain = { ...opened, copies: opened.copies && withCache(opened.copies, [COPIES_PREFIX], CACHE_MAX_BYTES) };
  const metered = createMeteredSource(env, scope, witness);
  const { changesById, uncheckedIds } = await findChanges(chain, metered, rows);
  const resolutions = resolveRepairs(changesById, {
    stores: chain,
    liveRows: metered.source,
    requestedRows: rows,
  });

  // Every id starts with a reason, which its resolution replaces or deletes.
  const skipReasons = new Map<string, SkipReason>(
    rows.map(({ id }) => [id, changesById.has(id) || uncheckedIds.has(id) ? "later" : "unchanged"]),
  );
  const counts = { restored: 0, removed: 0 };
  let batchCount = 0;
  for await (const batch of batchBySize(resolutions, getResolutionLength, BATCH_MAX_LENGTH)) {
    for (const { id, repair } of batch) {
      if (typeof repair === "string") skipReasons.set(id, repair);
      else skipReasons.delete(id);
    }
    const repairs = batch.flatMap(({ repair }) => (typeof repair === "string" ? [] : repair));
    if (repairs.length === 0) continue;
    if (batchCount === 0) {
      const targets = getRepairTargets(changesById, skipReasons, repairs);
      await cancelAcknowledgements(env, description, chain.report?.body, targets);
    }
    const changes = await buildRepairChanges(env.DB, scope, { actor: caller.subject, via: caller.tokenId }, repairs);
    await createCommitService(env, caller).commit(...changes);
    for (const { witnessed } of repairs) counts[witnessed ? "restored" : "removed"]++;
    if (++batchCount === REQUEST_MAX_BATCHES) break;
  }
  return { ...counts, left: [...skipReasons].map(([id, because]) => ({ id, because })) };
}

const getResolutionLength = ({ repair }: Resolution): number =>
  typeof repair === "string" ? 0 : getRowLength(repair.witnessed) + getRowLength(repair.found);

/** Returns the rows of the first batch, whose repairs are `repairs`, and all that a later batch may repair. */
function getRepairTargets(
  changesById: Map<string, ChangePair>,
  skipReasons: Map<string, SkipReason>,
  repairs: RowRepair[],
): RepairTargets {
  const targets = [...changesById].filter(([id]) => (skipReasons.get(id) ?? "later") === "later");
  const partDays = targets.flatMap(([, { witnessedChange, insertion }]) =>
    [witnessedChange, insertion].flatMap((change) => change?.segment.day ?? []),
  );
  const liveDays = repairs.flatMap(({ found }) => found?.[1].slice(0, 10) ?? []);
  return { rowIds: new Set(targets.map(([id]) => id)), days: new Set([...partDays, ...liveDays]) };
}

/**
 * Has the witness sign the cancellation before any row is written. If the request fails between the two steps,
 * the finding stays open and keeps its true values.
 */
async function cancelAcknowledgements(
  env: ApiEnv,
  { acknowledgements }: WitnessDescription,
  report: Report | undefined,
  targets: RepairTargets,
): Promise<void> {
  const entries = selectEntriesToCancel(listPendingEntries(acknowledgements, report), report, targets);
  if (entries.length === 0) return;
  const request: CheckRequest = { days: [], firstPart: 0, cancelledEntries: entries.map(hashAcknowledgementEntry) };
  try {
    // The request's first `WitnessClient` may have reached its call limit, which is one below the platform's.
    await new WitnessClient(env).check(request);
  } catch (cause) {
    const message = "The witness could not cancel a waiting acknowledgement, so no row was repaired. Try again.";
    throw new AuditError("unavailable", message, { cause });
  }
}
