import type { Signed } from "../documents/document.ts";
import { createAcknowledger, createFinding, type Finding } from "../documents/finding.ts";
import { AMENDMENTS_PREFIX, formatSealKey, parseReportKey, START_MARKERS_PREFIX } from "../documents/object-keys.ts";
import { listAllFindings, type Report } from "../documents/report.ts";
import type { FindingKind } from "../documents/runbook.ts";
import { toUtf8 } from "../encoding/bytes.ts";
import { addDays, type Day, formatTime } from "../encoding/days.ts";
import { createHasher } from "../encoding/hash.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { createForeignFinding } from "../findings/foreign.ts";
import type { CheckScope, Damage, LostObject } from "../objects/object-kind.ts";
import { findObjectKind, OBJECT_KINDS } from "../objects/registry.ts";
import { batchDays, planDays } from "../segments/day-plan.ts";
import type { Segment } from "../segments/segment.ts";
import { iterateObjects, type SinkObject } from "../storage/reader.ts";
import { AFTER_FINGERPRINTS_KEY, type Chain } from "../trust/chain.ts";
import { getLastRetiredDay } from "./retired-keys.ts";

// Checks the sink's own objects, kind by kind. It reads no row.

/** The kinds of finding with no day that this check looks for. */
export const SINK_FINDING_KINDS: FindingKind[] = ["foreign", "report-missing", "object-missing"];

/** This many foreign objects get a finding each. The rest share one. */
const MAX_FOREIGN_FINDINGS = 100;
/** Exceeds any difference between R2's clock and ours. */
const CLOCK_MARGIN_MS = 60_000;
/** `idPrefix` is hashed into stored finding ids, and must not change. */
const LOSS_STATES = [
  { isEdited: false, idPrefix: "gone", adjective: "missing" },
  { isEdited: true, idPrefix: "edited", adjective: "edited" },
];

export interface SinkCheckOptions {
  days: Day[];
  /** Whether to check the seals of `days` and the objects that they name. `verifyDays` checks seals itself. */
  includesSeals: boolean;
  /** The listing's times are R2's own, so an object that is unchanged since the witness checked it needs no read. */
  trustsListing: boolean;
  /** Recreates missing objects, and returns the segments for which it could not. */
  recreateObjects?: (segments: Segment[]) => Promise<Segment[]>;
  /** Called with each trusted report, newest first. */
  onReport?: (report: Signed<Report>) => void;
}

export interface SinkCheck {
  findings: Finding[];
  /** The days whose seals were checked. */
  days: Day[];
  inventory: NonNullable<Report["inventory"]>;
}

export async function checkSink(chain: Chain, options: SinkCheckOptions): Promise<SinkCheck> {
  const { trustsListing, includesSeals, recreateObjects } = options;
  const reported = listAllFindings(chain.report?.body);
  const listing = await takeInventory(chain);
  const wasClean = !reported.some(({ kind, day }) => day === null && SINK_FINDING_KINDS.includes(kind));
  const newKeys = trustsListing && wasClean ? listing.newKeys : null;
  const days = newKeys ? selectAffectedDays(chain, options.days, newKeys) : options.days;

  // After a missing seal, only the reports that named a retired key's seals link them to the current key.
  const lastRetiredDay = getLastRetiredDay(chain) ?? "";
  const formerHeads = new Map<Day, string>();
  const onReport = (report: Signed<Report>): void => {
    const { head } = report.body;
    if (head && head.day <= lastRetiredDay) formerHeads.getOrInsert(head.day, head.seal);
    options.onReport?.(report);
  };
  const reportsSince = chain.isMirror || trustsListing ? "" : (options.days[0] ?? "");
  const scope: CheckScope = { chain, days, newKeys, reportsSince, onReport };

  const damages: Damage[] = await Promise.all(OBJECT_KINDS.map((kind) => kind.checkObjects?.(scope) ?? {}));
  damages.push({ foreign: listing.misnamed });
  for (const batch of batchDays(includesSeals ? days : [])) {
    const plans = await planDays({ ...chain, formerHeads, copies: null }, batch);
    for (const kind of OBJECT_KINDS) damages.push((await kind.checkDays?.(chain, plans)) ?? {});
  }

  const lost = damages.flatMap((damage) => damage.lost ?? []);
  const missingSegments = lost.flatMap(({ segment, isEdited }) => (isEdited ? [] : segment));
  const stillMissing = new Set((await recreateObjects?.(missingSegments)) ?? missingSegments);
  const findings = [
    ...damages.flatMap((damage) => damage.findings ?? []),
    ...createForeignFindings(
      chain,
      damages.flatMap((damage) => damage.foreign ?? []),
    ),
    ...createLossFindings(lost.filter(({ segment, isEdited }) => isEdited || stillMissing.has(segment))),
  ];
  const acknowledge = createAcknowledger(chain.report?.body.acknowledged ?? []);
  return { findings: findings.map(acknowledge), days, inventory: listing.inventory };
}

/** Hashes the sink's listing. `newKeys` is null unless every object in the last report's inventory is unchanged. */
async function takeInventory(
  chain: Chain,
): Promise<{ misnamed: SinkObject[]; newKeys: Set<string> | null } & Pick<SinkCheck, "inventory">> {
  const previous = chain.report?.body.inventory;
  const at = formatTime(chain.nowMs - CLOCK_MARGIN_MS);
  const [previousHasher, hasher] = [createHasher(), createHasher()];
  const [misnamed, newKeys] = [[] as SinkObject[], new Set<string>()];
  const addObject = async (object: SinkObject): Promise<void> => {
    const line = toUtf8(`${object.key} ${object.size} ${object.uploaded}\n`);
    if (!findObjectKind(object.key)?.isValidKey(object.key, chain)) misnamed.push(object);
    if (object.uploaded <= at) await hasher.update(line);
    if (previous && object.uploaded <= previous.at) await previousHasher.update(line);
    else if (previous) newKeys.add(object.key);
  };
  // A mirror's directory may contain other files, and its file times mean nothing.
  if (!chain.isMirror) {
    for await (const object of iterateObjects(chain.sink, {}, (key) => key > AFTER_FINGERPRINTS_KEY))
      if (!object.key.startsWith(AMENDMENTS_PREFIX)) await addObject(object);
    for (const object of chain.objects.values()) await addObject(object);
  }
  const isUnchanged = (await previousHasher.digestHex()) === previous?.hash;
  return { misnamed, newKeys: isUnchanged ? newKeys : null, inventory: { at, hash: await hasher.digestHex() } };
}

/** Returns those of `days` that have a finding, lack a seal, or are next to a day with a new object. */
function selectAffectedDays({ report, objects }: Chain, days: Day[], newKeys: Set<string>): Day[] {
  const affected = new Set(listAllFindings(report?.body).map(({ day }) => day));
  for (const key of newKeys) {
    const day = findObjectKind(key)?.parseDay?.(key);
    if (day) for (const offset of [-1, 0, 1]) affected.add(addDays(day, offset));
  }
  return days.filter((day) => affected.has(day) || !objects.has(formatSealKey(day)));
}

function createForeignFindings({ report, isMirror }: Chain, objects: SinkObject[]): Finding[] {
  const findings = objects.slice(0, MAX_FOREIGN_FINDINGS).map((object) => {
    const finding = createForeignFinding(object, { isMirror });
    const isNewerReport = (parseReportKey(object.key) ?? -1) > (report?.body.run ?? 0);
    const message = `${object.key} is not signed by the pinned key. If you have rotated the key, pin the new one.`;
    return isNewerReport || object.key.startsWith(START_MARKERS_PREFIX) ? { ...finding, message } : finding;
  });
  const rest = objects.slice(MAX_FOREIGN_FINDINGS);
  if (rest.length === 0) return findings;
  const message = `The sink holds ${formatQuantity(rest.length, "further object")} that the witness did not write.`;
  const evidence = JSON.stringify(rest.map(({ key }) => key));
  return [...findings, createFinding({ kind: "foreign", day: null, message, evidence, content: JSON.stringify(rest) })];
}

function createLossFindings(lost: LostObject[]): Finding[] {
  return LOSS_STATES.flatMap(({ isEdited, idPrefix, adjective }) => {
    const keys = lost.flatMap((object) => (object.isEdited === isEdited ? object.key : [])).sort();
    if (keys.length === 0) return [];
    const message = `The sink has ${formatQuantity(keys.length, `${adjective} object`)}, the first being ${keys[0]}.`;
    return createFinding({ kind: "object-missing", day: null, message, evidence: `${idPrefix} ${keys}` });
  });
}
