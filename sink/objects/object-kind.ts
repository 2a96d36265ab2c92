import type { Signed } from "../documents/document.ts";
import type { Finding } from "../documents/finding.ts";
import type { Report } from "../documents/report.ts";
import type { Seal } from "../documents/seal.ts";
import type { Day } from "../encoding/days.ts";
import { EMPTY_DIGEST, hashBytes } from "../encoding/hash.ts";
import type { DayPlan } from "../segments/day-plan.ts";
import type { Segment } from "../segments/segment.ts";
import { readObjects, type SinkObject } from "../storage/reader.ts";
import type { Chain } from "../trust/chain.ts";

/** One kind of object in the sink. The sink check, the mirror and the directory reader iterate over these. */
export interface ObjectKind {
  /** Its key prefixes, each a top-level directory. */
  prefixes: string[];
  /** Objects of this kind are read only by name, so a mirror does not list them. */
  isUnlisted?: boolean;
  /** Whether the witness of `chain` can have written `key`. Any other key is a foreign object. */
  isValidKey(key: string, chain: Chain): boolean;
  /** Returns the day that `key` belongs to, whose seal is checked again once the object is written. */
  parseDay?(key: string): Day | null;
  /** Checks the objects that need no seal to be checked. */
  checkObjects?(scope: CheckScope): Promise<Damage>;
  /** Checks the objects of one batch of sealed days. */
  checkDays?(chain: Chain, plans: DayPlan[]): Promise<Damage>;
  /** Yields the objects that a mirror lacks, each after anything that it depends on. */
  readForMirror?(scope: MirrorScope): AsyncIterable<MirrorObject>;
}

export interface CheckScope {
  chain: Chain;
  days: Day[];
  /** If set, only these keys were written since the witness last checked the sink, and the others need no read. */
  newKeys: Set<string> | null;
  /** Reports from before this time need no read. */
  reportsSince: string;
  /** Called with each trusted report, newest first. */
  onReport(report: Signed<Report>): void;
}

/** What a check found wrong. */
export interface Damage {
  /** Objects that the witness did not write. */
  foreign?: SinkObject[];
  /** Objects that a seal or an amendment names, and that are missing or have other content. */
  lost?: LostObject[];
  findings?: Finding[];
}

export interface LostObject {
  key: string;
  segment: Segment;
  isEdited: boolean;
}

export interface MirrorScope {
  chain: Chain;
  /** The seals that the mirror may keep, oldest first. */
  seals: Signed<Seal>[];
  /** Whether the mirror lacks `key`. */
  lacksKey(key: string): boolean;
}

/** An object to store in a mirror, or the reason to skip it. `counter` is its field in the command's summary. */
export type MirrorObject = { key: string } & (
  | { bytes: Uint8Array; counter: string | null }
  | { problem: "foreign" | "damaged" | "changed" }
);

/** Returns the listed objects that have `keys`. */
export const getObjects = ({ objects }: Chain, keys: string[]): SinkObject[] =>
  keys.flatMap((key) => objects.get(key) ?? []);

/** Reads the objects in `hashesByKey` that the mirror lacks. One that does not have its hash yields `problem`. */
export async function* readByHash(
  { chain, lacksKey }: MirrorScope,
  hashesByKey: Map<string, string>,
  { counter, problem }: { counter: string; problem: "damaged" | "changed" },
): AsyncGenerator<MirrorObject> {
  for await (const [key, bytes] of readObjects(chain.sink, [...hashesByKey.keys()].filter(lacksKey))) {
    const hash = hashesByKey.get(key);
    if (bytes && (await hashBytes(bytes)) === hash) yield { key, bytes, counter };
    else if (hash !== EMPTY_DIGEST) yield { key, problem };
  }
}
