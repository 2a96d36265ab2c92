import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseSealKey, REPORTS_PREFIX, SEALS_PREFIX } from "../../sink/documents/object-keys.ts";
import type { Day } from "../../sink/encoding/days.ts";
import { hashBytes } from "../../sink/encoding/hash.ts";
import type { RowKey } from "../../sink/encoding/line.ts";
import { OBJECT_KINDS } from "../../sink/objects/registry.ts";
import type { RowSource } from "../../sink/segments/row-source.ts";
import { listObjects, OBJECT_MAX_BYTES, readObjects, type SinkReader } from "../../sink/storage/reader.ts";
import { CliError } from "../errors.ts";
import { LineFile } from "./line-file.ts";

// A directory with the bucket's layout, as a verification reads it. A mirror may also have rows/.

const ROWS_PREFIX = "rows/";
export const formatRowsKey = (day: Day): string => `${ROWS_PREFIX}${day}.jsonl`;

/** Returns the key of each file that looks like rows. Hidden files are the system's. */
export function listRowFiles(directory: string): string[] {
  const names = readIfExists(() => readdirSync(join(directory, ROWS_PREFIX))) ?? [];
  return names
    .filter((name) => /^[^.].*\.jsonl$/.test(name))
    .map((name) => ROWS_PREFIX + name)
    .sort();
}

/** Throws unless `directory` is already a mirror, so that a mistyped path is not taken for an emptied sink. */
export function openExistingMirror(directory: string): SinkReader {
  if ([SEALS_PREFIX, REPORTS_PREFIX].some((prefix) => existsSync(join(directory, prefix))))
    return openDirectorySink(directory);
  throw new CliError(
    `${directory} is neither a mirror nor a copy of the bucket: it has no ${SEALS_PREFIX} and no ${REPORTS_PREFIX}.`,
  );
}

/** Lists only the known kinds of object, because the directory may contain other files. */
export function openDirectorySink(directory: string): SinkReader {
  return {
    async list({ prefix, after }) {
      const keys = OBJECT_KINDS.flatMap(({ prefixes, isUnlisted }) => (isUnlisted ? [] : prefixes))
        .filter((kindPrefix) => kindPrefix.startsWith(prefix) && `${kindPrefix}~` > (after ?? ""))
        .flatMap((kindPrefix) =>
          (
            readIfExists(() => readdirSync(join(directory, kindPrefix), { recursive: true, encoding: "utf8" })) ?? []
          ).map((name) => kindPrefix + name.replaceAll(sep, "/")),
        )
        .filter((key) => key > (after ?? ""))
        .sort();
      const objects = keys.flatMap((key) => {
        const stats = statSync(join(directory, key), { throwIfNoEntry: false });
        return stats?.isFile() ? { key, size: stats.size, uploaded: stats.mtime.toISOString() } : [];
      });
      return { objects, next: null };
    },
    async read([key]) {
      const path = join(directory, key as string);
      const stats = readIfExists(() => statSync(path));
      if (!stats?.isFile()) return [null];
      if (stats.size <= OBJECT_MAX_BYTES) return [readFileSync(path)];
      return [await buffer(createReadStream(path, { end: OBJECT_MAX_BYTES - 1 }))];
    },
  };
}

/** Returns the hash of each seal in a mirror, to compare a live chain with. */
export async function readSealHashes(mirror: SinkReader): Promise<Map<Day, string>> {
  const hashes = new Map<Day, string>();
  for await (const [key, bytes] of readObjects(
    mirror,
    (await listObjects(mirror, { prefix: SEALS_PREFIX })).map(({ key }) => key).filter(parseSealKey),
  )) {
    if (bytes) hashes.set(parseSealKey(key) as Day, await hashBytes(bytes));
  }
  return hashes;
}

/** The days whose rows a mirror has had, a day on each line, so that a deleted file is detected. */
export const MIRRORED_DAYS_FILE = "rows-held.txt";

/**
 * Returns whether a mirror has ever had a day's rows. With no record of that, only the days before its first
 * file of rows count as never copied, since retention removes the oldest days first.
 */
export function readMirroredDays(directory: string): (day: Day) => boolean {
  const record = readIfExists(() => readFileSync(join(directory, MIRRORED_DAYS_FILE), "utf8"));
  const files = listRowFiles(directory);
  const listed = new Set(record?.split(/\s+/));
  return (day) =>
    record === null
      ? files[0] !== undefined && formatRowsKey(day) >= files[0]
      : listed.has(day) || files.includes(formatRowsKey(day));
}

export const createMirrorSource = (directory: string): RowSource =>
  createDayFileSource((day) => join(directory, formatRowsKey(day)), readMirroredDays(directory));

/** One file a day. Every line of it counts as that day's, whatever time the line gives. */
export function createDayFileSource(
  getPath: (day: Day) => string,
  wasMirrored: (day: Day) => boolean = () => true,
): RowSource {
  /** Where the last part ended, which is where the next one begins. */
  let previousEnd: { key: RowKey; offset: number } | undefined;
  return {
    kind: "file",
    concurrency: 1,
    getAvailability: async (day) =>
      readIfExists(() => statSync(getPath(day))) ? "available" : wasMirrored(day) ? "missing" : "never-copied",
    *readSegment({ day, range: { after, through } }) {
      using file = new LineFile(getPath(day));
      const from = after ? (previousEnd?.key === after ? previousEnd.offset : file.findOffsetAfter(after)) : file.start;
      previousEnd = through ? { key: through, offset: file.findOffsetAfter(through) } : undefined;
      yield* file.readCanonical(from, previousEnd?.offset ?? file.end);
    },
  };
}

/** Returns null only for ENOENT. An unreadable file must not count as absent. */
function readIfExists<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return null;
    throw error;
  }
}
