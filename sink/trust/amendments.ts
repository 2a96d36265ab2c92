import { type Amendment, AmendmentSchema, type AmendmentSummary, summarizeAmendment } from "../documents/amendment.ts";
import { openDocument, type Signed } from "../documents/document.ts";
import { isOpen } from "../documents/finding.ts";
import {
  AMENDMENTS_PREFIX,
  formatAmendmentKey,
  formatAmendmentListKey,
  parseAmendmentKey,
} from "../documents/object-keys.ts";
import { type Keyring, listVerifierKeys } from "../documents/seal.ts";
import { fromUtf8 } from "../encoding/bytes.ts";
import type { Day } from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import { listObjects, readObjects, type SinkReader } from "../storage/reader.ts";
import type { Chain } from "./chain.ts";
import { isTrusted } from "./signers.ts";

export interface ReadAmendment {
  key: string;
  bytes: Uint8Array;
  /** Null unless it is trusted. */
  amendment: Signed<Amendment> | null;
}

/** Returns the amendment keys in the chain's listing, for `days` or for all days. */
export function listAmendmentKeys({ objects }: Chain, days?: Iterable<Day>): string[] {
  const daySet = days && new Set(days);
  return [...objects.keys()].filter((key) => {
    const amendmentId = parseAmendmentKey(key);
    return amendmentId && (daySet?.has(amendmentId.day) ?? true);
  });
}

/** Returns the chain with the amendments that have been stored since it was opened. */
export async function withLatestAmendments(chain: Chain): Promise<Chain> {
  const listed = await listObjects(chain.sink, { prefix: AMENDMENTS_PREFIX });
  return { ...chain, objects: new Map([...chain.objects, ...listed.map((object) => [object.key, object] as const)]) };
}

/** An amendment with no finding and no erased row would change a day's rows, and leave no trace in its verdict. */
const hasJustification = ({ kind, findings, erasure }: Amendment): boolean =>
  kind === "erased" ? (erasure?.rows.length ?? 0) > 0 : findings.length > 0 && !findings.some(isOpen) && !erasure;

export async function* readAmendments(chain: Chain, keys: string[]): AsyncGenerator<ReadAmendment> {
  const { sink, keyring, outgoingKey } = chain;
  const attestedHashes = keys.length > 0 ? await readAttestedHashes(sink, keyring) : new Set<string>();
  for await (const [key, bytes] of readObjects(sink, keys)) {
    if (!bytes) continue;
    const opened = await openDocument(bytes, listVerifierKeys(keyring), AmendmentSchema);
    const isValid =
      "body" in opened &&
      formatAmendmentKey(opened.body) === key &&
      hasJustification(opened.body) &&
      (opened.signer === outgoingKey || isTrusted(opened, keyring, attestedHashes));
    yield { key, bytes, amendment: isValid ? opened : null };
  }
}

/** Returns the trusted amendments among `keys`, by day, each part's in the order in which they were made. */
export async function readAmendmentsByDay(chain: Chain, keys: string[]): Promise<Map<Day, AmendmentSummary[]>> {
  const byDay = new Map<Day, AmendmentSummary[]>();
  for await (const { amendment } of readAmendments(chain, keys)) {
    if (amendment) byDay.getOrInsert(amendment.body.day, []).push(summarizeAmendment(amendment.body));
  }
  for (const amendments of byDay.values()) amendments.sort((a, b) => a.number - b.number);
  return byDay;
}

/** Returns the ids of the rows that these amendments erased. */
export async function readErasedIds(chain: Chain, amendments: AmendmentSummary[]): Promise<Set<string>> {
  const ids = new Set<string>();
  const unread = new Set(amendments.filter(({ erasure }) => erasure).map(formatAmendmentKey));
  for await (const { key, amendment } of readAmendments(chain, [...unread])) {
    if (amendment) unread.delete(key);
    for (const { id } of amendment?.body.erasure?.rows ?? []) ids.add(id);
  }
  for (const key of unread) throw new Error(`${key} changed while it was being read.`);
  return ids;
}

/** Returns the hashes of the amendments that each retired key had signed when it was replaced. */
async function readAttestedHashes(sink: SinkReader, { retired }: Keyring): Promise<Set<string>> {
  const hashes = new Set<string>();
  const lists = retired.flatMap(({ amendments }) => amendments ?? []);
  for await (const [key, bytes] of readObjects(sink, lists.map(formatAmendmentListKey))) {
    if (bytes && formatAmendmentListKey(await hashBytes(bytes)) === key)
      for (const hash of fromUtf8(bytes).split("\n")) hashes.add(hash);
  }
  return hashes;
}
