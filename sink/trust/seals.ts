import type { Signed } from "../documents/document.ts";
import { createAcknowledger, createFinding, type Finding } from "../documents/finding.ts";
import { formatSealKey, parseSealKey } from "../documents/object-keys.ts";
import { type Head, listAllFindings } from "../documents/report.ts";
import { type OpenedSeal, openSeal, type Seal, type SealErrorCode } from "../documents/seal.ts";
import { addDays, type Day, formatDay, getLastDueDay } from "../encoding/days.ts";
import { readObjects } from "../storage/reader.ts";
import { type Chain, getExpectedFirstDay } from "./chain.ts";

/** How many seals are read and held in memory at a time. */
export const DAYS_PER_BATCH = 400;

export interface SealCheck {
  day: Day;
  /** Set whenever the signature is valid, so that a day with a broken link still has its rows checked. */
  seal: Signed<Seal> | null;
  finding: Finding | null;
}

type LinkErrorCode = "first_day" | "link" | "replaced" | "differs";

const ERROR_MESSAGES: Record<SealErrorCode | LinkErrorCode, string> = {
  not_a_note: "The object is not a signed note.",
  unknown_key: "The seal is not signed by the pinned key, nor by a key that it has retired.",
  bad_signature: "The seal's text does not match its signature.",
  format: "The signed text is not a seal in a format that this release reads.",
  origin: "The seal was made for another log.",
  day: "The seal was made for another day.",
  future: "The seal is for a day that has not ended.",
  retired_key: "The seal is signed by a key that was retired before this day.",
  first_day: "The seal belongs to a chain with another first day.",
  link: "The seal does not name the seal of the day before as its parent.",
  replaced: "The chain that follows was built on another seal for this day.",
  differs: "The seal differs from the one recorded for this day.",
};

/** The seals that were read, and the hashes that other evidence gives for them. */
interface SealSet {
  chain: Chain;
  seals: Map<Day, OpenedSeal>;
  expectedHashes: Map<Day, string>;
}

/** Checks each day's signature and links. `recordedSeals` has hashes from outside the sink, such as a mirror's. */
export async function checkSeals(
  chain: Chain,
  days: Day[],
  recordedSeals?: ReadonlyMap<Day, string>,
): Promise<SealCheck[]> {
  const expectedHashes = new Map([
    ...(chain.formerHeads ?? []),
    ...listReportedHashes(chain),
    ...(recordedSeals ?? []),
  ]);
  const sealSet = { chain, seals: await readSeals(chain, days), expectedHashes };
  const acknowledge = createAcknowledger(chain.report?.body.acknowledged ?? []);
  return days.map((day) => {
    const seal = getValidSeal(sealSet, day);
    const finding = sealSet.seals.has(day) ? checkStoredSeal(sealSet, day) : checkAbsentSeal(sealSet, day);
    // Whoever can rewrite a seal can sign an acknowledgement too, so none excuses a seal that is not the recorded one.
    const isExcusable = (recordedSeals?.get(day) ?? seal?.hash) === seal?.hash;
    return { day, seal, finding: finding && isExcusable ? acknowledge(finding) : finding };
  });
}

/** A missing seal after the tip is the sealing backlog, which has its own alert. */
export const isBacklogFinding = ({ kind, day }: Finding, tip: Head | null): boolean =>
  kind === "missing" && (day ?? "") > (tip?.day ?? "");

function getValidSeal({ seals }: SealSet, day: Day): Signed<Seal> | null {
  const opened = seals.get(day);
  return opened && "body" in opened ? opened : null;
}

function checkStoredSeal(sealSet: SealSet, day: Day): Finding | null {
  const opened = sealSet.seals.get(day) as OpenedSeal;
  const code = "errorCode" in opened ? opened.errorCode : findLinkError(sealSet, opened);
  if (!code) return null;
  const expected = sealSet.expectedHashes.get(day);
  const message = ERROR_MESSAGES[code];
  return createFinding({ kind: "broken", day, message, evidence: opened.hash, ...(expected && { expected }) });
}

function findLinkError(sealSet: SealSet, { body, hash }: Signed<Seal>): LinkErrorCode | null {
  const { chain, expectedHashes } = sealSet;
  const [previous, next, afterNext] = [-1, 1, 2].map((offset) => getValidSeal(sealSet, addDays(body.day, offset)));
  if (body.firstDay !== chain.firstDay) return "first_day";
  if ((expectedHashes.get(body.day) ?? hash) !== hash) return "differs";
  const parentHash =
    expectedHashes.get(addDays(body.day, -1)) ?? (previous?.body.firstDay === chain.firstDay ? previous.hash : null);
  if (parentHash !== null && body.prev !== null && body.prev !== parentHash) return "link";
  if (!next || next.body.prev === hash || next.body.firstDay !== chain.firstDay) return null;
  // Two seals that disagree do not show which is false, so both fail unless other evidence refutes the later one.
  return (expectedHashes.get(next.body.day) ?? afterNext?.body.prev ?? next.hash) === next.hash ? "replaced" : null;
}

function checkAbsentSeal({ chain, expectedHashes }: SealSet, day: Day): Finding | null {
  const expected = expectedHashes.get(day);
  const isDue = day <= (chain.tip?.day ?? "") || day <= getLastDueDay(chain.nowMs);
  // A seal with a known hash existed, even if the chain now claims a later first day.
  if (!expected && !(isDue && day >= (getExpectedFirstDay(chain) ?? "~"))) return null;
  // A mirror skips an invalid seal, so a day that is acknowledged as broken has no object there.
  const skipped =
    chain.isMirror &&
    chain.report?.body.acknowledged.find((finding) => finding.day === day && finding.kind === "broken");
  const message = "The day's seal is due and is not in the sink.";
  return skipped || createFinding({ kind: "missing", day, message, evidence: "", ...(expected && { expected }) });
}

/** Reads the seals of `days`, and the neighbours that their links are checked against. */
async function readSeals(chain: Chain, days: Day[]): Promise<Map<Day, OpenedSeal>> {
  const { sink, keyring, firstDay, tip } = chain;
  const today = formatDay(chain.nowMs);
  const listedKeys = new Set(chain.sealKeys);
  const nearbyDays = new Set(days.flatMap((day) => [-1, 0, 1, 2].map((offset) => addDays(day, offset))));
  // The listing may predate a seal that the report already names.
  const mayExist = (day: Day): boolean =>
    listedKeys.has(formatSealKey(day)) || (firstDay !== null && tip !== null && day >= firstDay && day <= tip.day);
  const pending: Promise<[Day, OpenedSeal]>[] = [];
  for await (const [key, bytes] of readObjects(sink, [...nearbyDays].filter(mayExist).map(formatSealKey))) {
    const day = parseSealKey(key) as Day;
    if (bytes) pending.push(openSeal(bytes, day, keyring, today).then((opened) => [day, opened]));
  }
  return new Map(await Promise.all(pending));
}

/** A finding keeps the hash that it expected, so that the hash outlives the report that had it as its head. */
function listReportedHashes({ report }: Chain): [Day, string][] {
  const head = report?.body.head;
  const hashes: [Day, string][] = head ? [[head.day, head.seal]] : [];
  for (const { day, expected } of listAllFindings(report?.body)) if (day && expected) hashes.push([day, expected]);
  return hashes;
}
