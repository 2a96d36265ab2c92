import { amendmentKind } from "./amendments.ts";
import { fingerprintsKind } from "./fingerprints.ts";
import type { ObjectKind } from "./object-kind.ts";
import { reportKind } from "./reports.ts";
import { sealKind } from "./seals.ts";
import { startMarkerKind } from "./start-markers.ts";
import { timestampKind } from "./timestamps.ts";

/** Every kind of object in the sink. A kind comes after those that it names, so an interrupted mirror is valid. */
export const OBJECT_KINDS: ObjectKind[] = [
  fingerprintsKind,
  sealKind,
  amendmentKind,
  timestampKind,
  reportKind,
  startMarkerKind,
];

export const findObjectKind = (key: string): ObjectKind | undefined =>
  OBJECT_KINDS.find(({ prefixes }) => prefixes.some((prefix) => key.startsWith(prefix)));
