import {
  FINGERPRINTS_PREFIX,
  formatFingerprintsKey,
  formatSealKey,
  parseFingerprintsKeyDay,
} from "../documents/object-keys.ts";
import type { Content, Seal } from "../documents/seal.ts";
import { fromUtf8 } from "../encoding/bytes.ts";
import { addDays, type Day } from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import type { DayPlan } from "../segments/day-plan.ts";
import type { Segment } from "../segments/segment.ts";
import { listObjects, readObjects, type SinkObject, type SinkReader } from "../storage/reader.ts";
import { listAmendmentKeys, readAmendments } from "../trust/amendments.ts";
import { isPastDay } from "../trust/chain.ts";
import { type LostObject, type ObjectKind, readByHash } from "./object-kind.ts";

const FINGERPRINT_PATTERN = /^\[".*","[0-9a-f]{32}"\]$/s;

export const fingerprintsKind: ObjectKind = {
  prefixes: [FINGERPRINTS_PREFIX],
  isUnlisted: true,
  isValidKey: (key, chain) => isPastDay(chain, parseFingerprintsKeyDay(key)),
  parseDay: parseFingerprintsKeyDay,

  /** Fingerprints are stored before their seal, so an object that is no newer than its seal is not read. */
  async checkDays(chain, plans) {
    const objects = await listFingerprintObjects(chain.sink, plans);
    const [foreign, lost]: [SinkObject[], LostObject[]] = [[], []];
    const segmentsByKey = new Map<string, Segment>();
    for (const segment of plans.flatMap(({ segments }) => segments)) {
      const formatKey = ({ fingerprints = "" }: Content): string => formatFingerprintsKey(segment.day, fingerprints);
      for (const content of segment.versions) segmentsByKey.set(formatKey(content), segment);
      // The fingerprints of an empty part, or of a version that an amendment replaced, are never needed.
      const key = formatKey(segment.content);
      if (segment.content.rows > 0 && !objects.has(key)) lost.push({ key, segment, isEdited: false });
    }
    const needsRead = ({ key, uploaded }: SinkObject): boolean =>
      !segmentsByKey.has(key) ||
      uploaded > (chain.objects.get(formatSealKey(parseFingerprintsKeyDay(key) as Day))?.uploaded ?? "~");
    const keys = [...objects.values()].filter(needsRead).map(({ key }) => key);
    for await (const [key, bytes] of readObjects(chain.sink, keys)) {
      const segment = segmentsByKey.get(key);
      // A run that crashed or lost a race leaves valid fingerprints that no seal names.
      if (!bytes || (key.endsWith(await hashBytes(bytes)) && (segment || isFingerprintList(bytes)))) continue;
      if (segment) lost.push({ key, segment, isEdited: true });
      else foreign.push(objects.get(key) as SinkObject);
    }
    return { foreign, lost };
  },

  async *readForMirror(scope) {
    const { chain, seals, lacksKey } = scope;
    const hashesByKey = new Map<string, string>();
    const addParts = ({ day, parts }: Pick<Seal, "day" | "parts">): void => {
      for (const { fingerprints } of parts) hashesByKey.set(formatFingerprintsKey(day, fingerprints), fingerprints);
    };
    for (const { body } of seals) addParts(body);
    for await (const { amendment } of readAmendments(chain, listAmendmentKeys(chain).filter(lacksKey)))
      if (amendment) addParts(amendment.body);
    yield* readByHash(scope, hashesByKey, { counter: "fingerprints", problem: "damaged" });
  },
};

async function listFingerprintObjects(sink: SinkReader, plans: DayPlan[]): Promise<Map<string, SinkObject>> {
  const days = plans.map(({ day }) => day).sort();
  const endKey = FINGERPRINTS_PREFIX + addDays(days.at(-1) as Day, 1);
  const request = { prefix: FINGERPRINTS_PREFIX, after: FINGERPRINTS_PREFIX + days[0] };
  const daySet = new Set<Day | null>(days);
  const objects = await listObjects(sink, request, (key) => key >= endKey);
  return new Map(
    objects.filter(({ key }) => daySet.has(parseFingerprintsKeyDay(key))).map((object) => [object.key, object]),
  );
}

function isFingerprintList(bytes: Uint8Array): boolean {
  const lines = fromUtf8(bytes).split("\n");
  return lines.pop() === "" && lines.every((line) => FINGERPRINT_PATTERN.test(line));
}
