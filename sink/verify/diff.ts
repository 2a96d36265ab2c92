import { createFinding } from "../documents/finding.ts";
import { computeFingerprints } from "../documents/fingerprints.ts";
import { NEWLINE } from "../encoding/bytes.ts";
import { createHasher } from "../encoding/hash.ts";
import { AUDIT_DIGEST_MAX_ROWS, joinLines, type Lines, parseLine, splitLines } from "../encoding/line.ts";
import { type ChangeSet, type FindingLocation, groupChanges } from "../findings/row-change.ts";
import { createLinesReader } from "../segments/readers.ts";
import type { Segment, Size } from "../segments/segment.ts";
import { OBJECT_MAX_BYTES } from "../storage/reader.ts";
import type { ValueReaders } from "./row-values.ts";

/** A segment that exceeds its signed size by one of these is flooded, and is read no further. */
const MAX_SURPLUS = { rows: 50_000, bytes: 128 * 1024 * 1024, fingerprintBytes: 6 * 1024 * 1024 };

export interface Diff extends Size {
  /** The digest of the actual lines. Null if the segment is flooded. */
  digest: string | null;
  changeSets: ChangeSet[];
}

/** A segment's actual lines, summarized. */
interface ActualContent extends Size {
  digest: string;
  /** Those of every row, or at least of the rows that differ. */
  fingerprints: string[];
  isFlooded: boolean;
}

/** The digest alone decides whether `lines` differ. `expected`, the signed fingerprints if available, says where. */
export async function diffWithFingerprints(segment: Segment, lines: Lines, expected: string[] | null): Promise<Diff> {
  const maxFingerprintBytes = (expected ? sumLineLengths(expected) : OBJECT_MAX_BYTES) + MAX_SURPLUS.fingerprintBytes;
  return createDiff(segment, expected, await summarizeLines(lines, segment.content, maxFingerprintBytes));
}

/**
 * Compares lines that are in memory with their verified `copy`. It hashes only the lines that differ, and returns
 * those too. Returns null if there are so many that the segment may be flooded.
 */
export async function diffWithCopy(
  segment: Segment,
  copy: Lines,
  { digest, lines }: { digest: string; lines: Uint8Array[] },
): Promise<(Diff & ValueReaders) | null> {
  const [expectedTexts, actualTexts] = [await readLineTexts(copy), await readLineTexts(lines)];
  const [onlyExpected, onlyActual] = dropAlignedItems(expectedTexts, actualTexts, getLineSortKey);
  if (onlyActual.length > AUDIT_DIGEST_MAX_ROWS) return null;
  const [before, after] = [[joinLines(onlyExpected)], [joinLines(onlyActual)]];
  const diff = createDiff(segment, await computeFingerprints(before), {
    digest,
    rows: actualTexts.length,
    bytes: lines.reduce((sum, chunk) => sum + chunk.length, 0),
    fingerprints: await computeFingerprints(after),
    isFlooded: false,
  });
  return { ...diff, before: createLinesReader(before), after: createLinesReader(after) };
}

function createDiff(
  { day, index, isSealed, content }: Segment,
  expected: string[] | null,
  actual: ActualContent,
): Diff {
  const { rows, bytes, digest, isFlooded } = actual;
  const diff: Diff = { rows, bytes, digest: isFlooded ? null : digest, changeSets: [] };
  if (digest === content.digest) return diff;

  const location: FindingLocation = { day, part: index, ...(!isSealed && { unsealed: true }) };
  if (expected) {
    // Multisets are compared, because ids with invalid bytes read back out of order and may read as equal.
    const [restExpected, restActual] = dropAlignedItems(expected, actual.fingerprints);
    const [onlyExpected, onlyActual] = [
      subtractItems(restExpected, restActual),
      subtractItems(restActual, restExpected),
    ];
    // The rows after the point where a flood was truncated are unread, not deleted.
    diff.changeSets = groupChanges(location, onlyExpected, onlyActual).filter(
      ({ finding }) => !(isFlooded && finding.kind === "deleted"),
    );
  }
  if (isFlooded) {
    const message = "Too many rows were inserted to compare all of this part.";
    const count = Math.max(0, rows - content.rows);
    const finding = createFinding({ ...location, kind: "flooded", message, count, evidence: "" });
    diff.changeSets.push({ finding, changes: [] });
  } else if (diff.changeSets.length === 0) {
    const cause = expected ? "they are out of order" : "the part's fingerprints and its copy are missing or edited";
    const message = `The rows differ from what was witnessed (${content.rows} then, ${rows} now), but cannot be named: ${cause}.`;
    const finding = createFinding({ ...location, kind: "unnamed", message, evidence: digest });
    diff.changeSets.push({ finding, changes: [] });
  }
  return diff;
}

async function summarizeLines(lines: Lines, signedSize: Size, maxFingerprintBytes: number): Promise<ActualContent> {
  const hasher = createHasher();
  const batches: string[][] = [];
  const maxBytes = signedSize.bytes + MAX_SURPLUS.bytes;
  let remainingRows = signedSize.rows + MAX_SURPLUS.rows;
  let [bytes, fingerprintBytes, isFlooded] = [0, 0, false];
  for await (const chunk of lines) {
    // The limits apply line by line, so that the row count does not depend on how the source chunks its lines.
    let end = 0;
    for (; end < chunk.length && remainingRows > 0 && bytes + end < maxBytes; remainingRows--)
      end = chunk.indexOf(NEWLINE, end) + 1 || chunk.length;
    bytes += end;
    const batch = await computeFingerprints([chunk.subarray(0, end)]);
    batches.push(batch);
    fingerprintBytes += sumLineLengths(batch);
    await hasher.update(chunk.subarray(0, end));
    isFlooded = end < chunk.length || fingerprintBytes > maxFingerprintBytes;
    if (isFlooded) break;
  }
  const fingerprints = batches.flat();
  return { digest: await hasher.digestHex(), rows: fingerprints.length, fingerprints, bytes, isFlooded };
}

const sumLineLengths = (lines: string[]): number => lines.reduce((sum, line) => sum + line.length + 1, 0);

const readLineTexts = async (lines: Lines): Promise<string[]> => (await Array.fromAsync(lines, splitLines)).flat();

/** A line begins with its id, but lines are sorted by `at`. */
const getLineSortKey = (line: string): string => parseLine(line)?.slice(0, 2).reverse().join() ?? "";

/** Merges two nearly sorted lists, and returns the items of each that did not align with an equal item of the other. */
function dropAlignedItems(left: string[], right: string[], getSortKey = (item: string) => item): [string[], string[]] {
  const [leftRest, rightRest]: [string[], string[]] = [[], []];
  let [leftIndex, rightIndex] = [0, 0];
  while (leftIndex < left.length && rightIndex < right.length) {
    const [leftItem, rightItem] = [left[leftIndex] as string, right[rightIndex] as string];
    if (leftItem === rightItem) [leftIndex, rightIndex] = [leftIndex + 1, rightIndex + 1];
    else if (getSortKey(leftItem) < getSortKey(rightItem)) leftRest.push(left[leftIndex++] as string);
    else rightRest.push(right[rightIndex++] as string);
  }
  return [leftRest.concat(left.slice(leftIndex)), rightRest.concat(right.slice(rightIndex))];
}

/** Returns the multiset difference of `items` and `removed`. */
function subtractItems(items: string[], removed: string[]): string[] {
  const counts = new Map<string, number>();
  for (const item of removed) counts.set(item, (counts.get(item) ?? 0) + 1);
  return items.filter((item) => {
    const count = counts.get(item) ?? 0;
    counts.set(item, count - 1);
    return count <= 0;
  });
}
