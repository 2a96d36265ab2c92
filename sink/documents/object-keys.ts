import { type Day, formatTime, isDay } from "../encoding/days.ts";

// The key of each object. A parse function returns null for a key of another kind.

// In the sink.
export const SEALS_PREFIX = "seals/";
export const REPORTS_PREFIX = "runs/";
export const SPARES_PREFIX = "spares/";
export const FINGERPRINTS_PREFIX = "fingerprints/";
export const AMENDMENTS_PREFIX = "amendments/";
export const TIMESTAMPS_PREFIX = "timestamps/";
export const START_MARKERS_PREFIX = "started/";

// In the copies bucket.
export const CHECKPOINTS_PREFIX = "checkpoints/";
export const COPIES_PREFIX = "rows/";

const LAST_RUN = 9_999_999_999;
const LAST_MS = 9_999_999_999_999;

export const formatSealKey = (day: Day): string => `${SEALS_PREFIX}${day}.note`;
export const parseSealKey = (key: string): Day | null => matchDay(/^seals\/(.{10})\.note$/, key);

export const formatFingerprintsKey = (day: Day, hash: string): string => `${FINGERPRINTS_PREFIX}${day}/${hash}`;
export const parseFingerprintsKeyDay = (key: string): Day | null =>
  matchDay(/^fingerprints\/(.{10})\/[0-9a-f]{64}$/, key);

export const formatTimestampKey = (day: Day): string => `${TIMESTAMPS_PREFIX}${day}.tsr`;
export const parseTimestampKey = (key: string): Day | null => matchDay(/^timestamps\/(.{10})\.tsr$/, key);

/** The number counts down, because R2 lists only in ascending order and readers need the newest report. */
export const formatReportKey = (run: number): string =>
  `${REPORTS_PREFIX}${String(LAST_RUN - run).padStart(10, "0")}.note`;

/** Each report is stored a second time, so that deleting the newest is detected and loses no state. */
export const formatSpareKey = (run: number): string => formatReportKey(run).replace(REPORTS_PREFIX, SPARES_PREFIX);

/** Returns the run number of a report's key or of a spare's. */
export function parseReportKey(key: string): number | null {
  const digits = /^(?:runs|spares)\/(\d{10})\.note$/.exec(key)?.[1];
  return digits === undefined ? null : LAST_RUN - Number(digits);
}

/** The first checkpoint that a key signed, kept in the sink as evidence that checkpoints should exist. */
export const formatStartMarkerKey = (keyId: string): string => `${START_MARKERS_PREFIX}${keyId}.note`;

/** `number` counts a part's amendments from 1. `part` is null for the amendment that replaces a missing seal. */
export interface AmendmentId {
  day: Day;
  part: number | null;
  number: number;
}

export const formatAmendmentKey = ({ day, part, number }: AmendmentId): string =>
  `${AMENDMENTS_PREFIX}${day}/${part ?? "seal"}-${number}.note`;

export function parseAmendmentKey(key: string): AmendmentId | null {
  const [, day = "", part, number] =
    /^amendments\/(.{10})\/(seal|0|[1-9]\d{0,8})-([1-9]\d{0,8})\.note$/.exec(key) ?? [];
  return isDay(day) ? { day, part: part === "seal" ? null : Number(part), number: Number(number) } : null;
}

/** A list of the hashes of the amendments that a key had signed when it was retired. */
export const formatAmendmentListKey = (hash: string): string => `${AMENDMENTS_PREFIX}vouched/${hash}`;
export const isAmendmentListKey = (key: string): boolean => /^amendments\/vouched\/[0-9a-f]{64}$/.test(key);

/**
 * The key is the start of the span, so that concurrent runs compete for one key. It counts down like a report's.
 * A later `attempt`, from 0 to 9, skips a key that a foreign object has.
 */
export const formatCheckpointKey = (since: string, attempt = 0): string =>
  `${CHECKPOINTS_PREFIX}${String(LAST_MS - Date.parse(since)).padStart(13, "0")}-${9 - attempt}.note`;

export const KEYS_PER_SPAN = 10;

export function parseCheckpointKey(key: string): string | null {
  const digits = /^checkpoints\/(\d{13})-\d\.note$/.exec(key)?.[1];
  return digits === undefined ? null : formatTime(LAST_MS - Number(digits));
}

export const formatCopiesPrefix = (day: Day): string => `${COPIES_PREFIX}${day}/`;

/** Gzipped lines, named by the hash of the lines. */
export const formatCopyKey = (day: Day, hash: string): string => `${formatCopiesPrefix(day)}${hash}.jsonl.gz`;

/** For lines too long for one copy: the hashes of their chunks, in order. */
export const formatChunkListKey = (day: Day, digest: string): string => `${formatCopiesPrefix(day)}${digest}.pieces`;

function matchDay(pattern: RegExp, key: string): Day | null {
  const day = pattern.exec(key)?.[1] ?? "";
  return isDay(day) ? day : null;
}
