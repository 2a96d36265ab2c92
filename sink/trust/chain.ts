import type { RetiredKey, Signed } from "../documents/document.ts";
import {
  AMENDMENTS_PREFIX,
  formatReportKey,
  formatSealKey,
  formatStartMarkerKey,
  parseSealKey,
  REPORTS_PREFIX,
  SEALS_PREFIX,
} from "../documents/object-keys.ts";
import type { Head, Report } from "../documents/report.ts";
import { type Keyring, openSeal, type Seal } from "../documents/seal.ts";
import { addDays, type Day, formatDay, listDays } from "../encoding/days.ts";
import { parseVerifierKey, type VerifierKey } from "../encoding/keys.ts";
import { listObjects, readObjectsLazily, type SinkObject, type SinkReader } from "../storage/reader.ts";
import { readNewestTrustedReport } from "./reports.ts";

/** Sorts after every key under `fingerprints/`, which are the bulk of a sink and are listed only when needed. */
export const AFTER_FINGERPRINTS_KEY = "fingerprints0";

export interface Stores {
  sink: SinkReader;
  /** The copies bucket. Null for a mirror, or to leave checkpoints unread. */
  copies: SinkReader | null;
  /** The sink is a directory that was copied from the bucket, so it lacks any invalid object. */
  isMirror?: boolean;
}

/** What a verifier is configured with. It reads everything else from the sink. */
export interface Trust {
  key: VerifierKey;
  /** The key that `key` replaces. It counts only until `key` has signed something. */
  previousKey?: VerifierKey | null;
  /** When the witness was started, in case the sink has been emptied. It can only add missing days. */
  witnessSince?: Day | null;
}

/** A sink's listing, with the newest documents whose signatures are valid. */
export interface Chain extends Stores {
  keyring: Keyring;
  nowMs: number;
  /** The newest validly signed seal. */
  head: Signed<Seal> | null;
  /** The newest validly signed report. */
  report: Signed<Report> | null;
  /** The newest seal known to have been made, even if the sink has lost it. The next seal's parent. */
  tip: Head | null;
  firstDay: Day | null;
  witnessSince: Day | null;
  /** Every key under `seals/`, valid or not. */
  sealKeys: string[];
  /** The amendments, and every object that sorts after the fingerprints. */
  objects: ReadonlyMap<string, SinkObject>;
  /** The key that was just replaced, while the new one has signed nothing. All that it signed is trusted. */
  outgoingKey: VerifierKey | null;
  /** Seal hashes that older reports named as the head, for a caller that has read those reports. */
  formerHeads?: ReadonlyMap<Day, string>;
}

export async function openChain(stores: Stores, trust: Trust, nowMs: number): Promise<Chain> {
  // The amendments are listed last, so that no report counts one that the listing lacks.
  const rest = await listObjects(stores.sink, { after: AFTER_FINGERPRINTS_KEY });
  const listed = [await listObjects(stores.sink, { prefix: AMENDMENTS_PREFIX }), rest];
  const objects = new Map(listed.flat().map((object) => [object.key, object]));
  const sealKeys = [...objects.keys()].filter((key) => key.startsWith(SEALS_PREFIX));
  const listing = {
    sink: stores.sink,
    copies: stores.copies,
    isMirror: stores.isMirror ?? false,
    objects,
    sealKeys,
    nowMs,
  };
  const createChain = (state: TrustedState): Chain => ({
    ...listing,
    ...state,
    tip: selectTip(state.head, state.report?.body.head ?? null),
    firstDay: state.report?.body.firstDay ?? state.head?.body.firstDay ?? null,
    witnessSince: (state.report ?? state.head)?.body.witnessSince ?? trust.witnessSince ?? null,
    outgoingKey: null,
  });
  const readReportSignedBy = (key: VerifierKey) =>
    readNewestTrustedReport(stores.sink, { current: key, retired: [] }, objects.keys());
  const ownReport = await readReportSignedBy(trust.key);
  if (ownReport || !trust.previousKey) return createChain(await readTrustedState(listing, trust.key, ownReport));

  const before = createChain(
    await readTrustedState(listing, trust.previousKey, await readReportSignedBy(trust.previousKey)),
  );
  // A run can stop between its seals and its report, so the new key may have sealed past the old one's last.
  const newer = sealKeys.filter((key) => key > formatSealKey(before.report?.body.head?.day ?? ""));
  const own = await readTrustedState({ ...listing, sealKeys: newer }, trust.key, null);
  return own.head ? createChain(own) : retireCurrentKey(before, trust.key);
}

/** Returns the newest report that the current key has signed since `known`, if there is one by now. */
export async function readNewerReport(
  { sink, keyring }: Chain,
  known: Report | undefined,
): Promise<Signed<Report> | null> {
  const newer = await listObjects(
    sink,
    { prefix: REPORTS_PREFIX, limit: 4 },
    (key) => key >= formatReportKey(known?.run ?? 0),
  );
  return readNewestTrustedReport(
    sink,
    { ...keyring, retired: [] },
    newer.map(({ key }) => key),
  );
}

/** Returns the chain with the seals that follow its tip, which the caller has made or has checked. */
export function extendChain(chain: Chain, seals: Signed<Seal>[]): Chain {
  const head = seals.at(-1);
  if (!head) return chain;
  const sealKeys = [...new Set([...chain.sealKeys, ...seals.map((seal) => formatSealKey(seal.body.day))])].sort();
  const { firstDay, witnessSince } = head.body;
  return { ...chain, head, tip: selectTip(head, null), firstDay, witnessSince, sealKeys };
}

export const listRetiredKeys = (keyring: Keyring): RetiredKey[] =>
  keyring.retired.map(({ verifier: _, ...entry }) => entry);

export const isPastDay = ({ nowMs }: Chain, day: Day | null): day is Day => day !== null && day < formatDay(nowMs);

/** Returns the days that should have a seal. */
export const listChainDays = ({ firstDay, tip }: Pick<Chain, "firstDay" | "tip">): Day[] =>
  firstDay && tip ? listDays(firstDay, tip.day) : [];

/** Returns the days that have an object under a seal's key. */
export const listSealDays = (chain: Chain): Day[] => chain.sealKeys.flatMap((key) => parseSealKey(key) ?? []);

/** Returns the day on which the chain should begin, even if the sink was emptied. Null if no seal was ever due. */
export function getExpectedFirstDay(chain: Chain): Day | null {
  if (chain.firstDay) return chain.firstDay;
  const [oldest] = listSealDays(chain);
  return [oldest, chain.witnessSince].flatMap((day) => day ?? []).sort()[0] ?? null;
}

type SinkListing = Pick<Chain, "sink" | "objects" | "sealKeys" | "nowMs">;
type TrustedState = Pick<Chain, "keyring" | "head" | "report">;

/** Returns what `key` attests, given its newest report. Only what the key itself signed can name a retired key. */
async function readTrustedState(
  listing: SinkListing,
  key: VerifierKey,
  report: Signed<Report> | null,
): Promise<TrustedState> {
  if (report) {
    const keyring = await createKeyring(key, report.body.retiredKeys);
    return { keyring, report, head: await readNewestSeal(listing, keyring) };
  }
  const head = await readNewestSeal(listing, { current: key, retired: [] });
  const keyring = await createKeyring(key, head?.body.retiredKeys ?? []);
  const inherited =
    keyring.retired.length > 0 ? await readNewestTrustedReport(listing.sink, keyring, listing.objects.keys()) : null;
  return { keyring, head, report: inherited };
}

async function readNewestSeal({ sink, sealKeys, nowMs }: SinkListing, keyring: Keyring): Promise<Signed<Seal> | null> {
  const today = formatDay(nowMs);
  const newestPossible = formatSealKey(addDays(today, -1));
  const keys = sealKeys.filter((key) => key <= newestPossible && parseSealKey(key)).reverse();
  for await (const [key, bytes] of readObjectsLazily(sink, keys)) {
    const opened = bytes && (await openSeal(bytes, parseSealKey(key) as Day, keyring, today));
    if (opened && "body" in opened) return opened;
  }
  return null;
}

async function createKeyring(current: VerifierKey, retiredKeys: RetiredKey[]): Promise<Keyring> {
  const retired = retiredKeys.map(async (entry) => ({ ...entry, verifier: await parseVerifierKey(entry.key) }));
  return { current, retired: await Promise.all(retired) };
}

/** Returns the chain under a new key. The old key is listed as retired only if it signed something here. */
function retireCurrentKey(chain: Chain, current: VerifierKey): Chain {
  const verifier = chain.keyring.current;
  const hasSigned = chain.head || chain.report || chain.objects.has(formatStartMarkerKey(verifier.id));
  if (!hasSigned) return { ...chain, keyring: { current, retired: [] } };
  const entry = {
    key: verifier.text,
    lastDay: chain.tip?.day ?? null,
    lastReport: chain.report?.hash ?? null,
    verifier,
  };
  return { ...chain, outgoingKey: verifier, keyring: { current, retired: [...chain.keyring.retired, entry] } };
}

/** The report wins a tie: a seal that was removed or replaced must not be made again, nor built on. */
function selectTip(head: Signed<Seal> | null, reported: Head | null): Head | null {
  if (!head || (reported && reported.day >= head.body.day)) return reported;
  return { day: head.body.day, seal: head.hash };
}
