import {
  AMENDMENTS_PREFIX,
  CHECKPOINTS_PREFIX,
  formatAmendmentListKey,
  REPORTS_PREFIX,
  SEALS_PREFIX,
} from "../../../sink/documents/object-keys.ts";
import { addDays, formatDay } from "../../../sink/encoding/days.ts";
import { hashBytes } from "../../../sink/encoding/hash.ts";
import { joinLines } from "../../../sink/encoding/line.ts";
import type { SinkStore } from "../../../sink/storage/bucket.ts";
import { createObject } from "../../../sink/storage/create-object.ts";
import { withCache } from "../../../sink/storage/reader.ts";
import { listAmendmentKeys, readAmendments } from "../../../sink/trust/amendments.ts";
import { type Chain, listSealDays, openChain } from "../../../sink/trust/chain.ts";
import { AuditError } from "../../contract/errors.ts";
import type { Services } from "./services.ts";

const START_WITHIN_DAYS = 7;

/** Opens the chain for a run. Throws, before anything is signed, if this key may not write to this sink. */
export async function openWitnessChain(services: Services): Promise<Chain> {
  const chain = await readChain(services);
  if (chain.head || chain.report) return attestOutgoingAmendments(services.sink, chain);
  const today = formatDay(services.runTimeMs);
  const hasReports = chain.objects.keys().some((key) => key.startsWith(REPORTS_PREFIX));
  if (hasReports || listSealDays(chain).some((day) => day < today)) {
    // A concurrent run may have started the chain since it was read.
    const latest = await readChain(services);
    if (latest.head || latest.report) return latest;
    const fix = "If the key was rotated, set WITNESS_PREVIOUS_KEY to the public key that it replaces.";
    throw new AuditError(
      "not_configured",
      `Nothing in the sink is signed by WITNESS_KEY, so nothing was sealed. ${fix}`,
    );
  }
  assertMayStartChain(services);
  return chain;
}

/** Without this limit, whoever empties the bucket could have the witness seal their version of the past. */
export function assertMayStartChain({ runTimeMs, startDay }: Pick<Services, "runTimeMs" | "startDay">): void {
  if (formatDay(runTimeMs) <= addDays(startDay, START_WITHIN_DAYS)) return;
  const fix = "Put the seals back from a mirror, or to begin a new chain set WITNESS_SINCE to today.";
  throw new AuditError(
    "not_configured",
    `The sink holds no chain, and WITNESS_SINCE is over a week ago, so none was started. ${fix}`,
  );
}

function readChain({ sink, copies, key, settings, startDay, getNowMs }: Services): Promise<Chain> {
  const stores = {
    sink: withCache(sink, [SEALS_PREFIX, AMENDMENTS_PREFIX]),
    copies: withCache(copies, [CHECKPOINTS_PREFIX]),
  };
  return openChain(
    stores,
    { key: key.verifier, previousKey: settings.previousKey, witnessSince: startDay },
    getNowMs(),
  );
}

/** A new key lists the amendments of the key that it replaces, so that the old key can add none later. */
async function attestOutgoingAmendments(sink: SinkStore, chain: Chain): Promise<Chain> {
  const { keyring, outgoingKey } = chain;
  const outgoing = keyring.retired.at(-1);
  if (!outgoingKey || !outgoing) return chain;
  const hashes: string[] = [];
  for await (const { amendment } of readAmendments(chain, listAmendmentKeys(chain)))
    if (amendment?.signer === outgoingKey) hashes.push(amendment.hash);
  if (hashes.length === 0) return chain;
  const list = joinLines(hashes);
  const amendments = await hashBytes(list);
  const key = formatAmendmentListKey(amendments);
  if (await createObject(sink, key, list))
    throw new Error(`Cannot rotate the key: ${key} already exists with other content.`);
  return { ...chain, keyring: { ...keyring, retired: keyring.retired.with(-1, { ...outgoing, amendments }) } };
}
