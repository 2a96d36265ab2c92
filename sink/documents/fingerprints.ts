import { fromUtf8 } from "../encoding/bytes.ts";
import { hashEach } from "../encoding/hash.ts";
import { ID_PATTERN, iterateLines, type Lines, parseLine, type StoredRow } from "../encoding/line.ts";
import type { RowName } from "./finding.ts";

// A fingerprint is one line, JSON.stringify([at, id, h]), where h is the first 32 hex digits of the
// SHA-256 of the row's canonical line, newline included.

const HASH_DIGITS = 32;
const TRUNCATED_NAME_LENGTH = 64;

/**
 * Returns a fingerprint for each line. A last line with no newline counts as a row, and matches no sealed one.
 * `onRow` is called with each parsed row, or with null for an invalid line, so that no line is parsed twice.
 */
export async function computeFingerprints(lines: Lines, onRow?: (row: StoredRow | null) => void): Promise<string[]> {
  const fingerprints: string[] = [];
  for await (const chunk of lines) {
    const texts = fromUtf8(chunk).split("\n");
    for (const [index, hash] of (await hashEach([...iterateLines(chunk)])).entries()) {
      const row = parseLine(texts[index] as string);
      const { id, at } = getRowName(row);
      fingerprints.push(JSON.stringify([at, id, hash.slice(0, HASH_DIGITS)]));
      onRow?.(row);
    }
  }
  return fingerprints;
}

/** A malformed id or time may be megabytes long, so it is truncated, and any part's fingerprints fit one object. */
export const createRowName = (id: string, at: string): RowName => ({
  id: ID_PATTERN.test(id) ? id : truncateName(id),
  at: truncateName(at),
});

export const getRowName = (row: StoredRow | null): RowName => createRowName(row?.[0] ?? "", row?.[1] ?? "");

/** The prefix is copied, because a slice keeps the whole text in memory. */
const truncateName = (text: string): string =>
  text.length > TRUNCATED_NAME_LENGTH ? structuredClone(text.slice(0, TRUNCATED_NAME_LENGTH)) : text;

export function parseFingerprintName(fingerprint: string): RowName {
  const [at, id] = JSON.parse(fingerprint) as [string, string];
  return { id, at };
}
