import { openDocument, type Signed } from "../documents/document.ts";
import { parseReportKey } from "../documents/object-keys.ts";
import { type Report, ReportSchema } from "../documents/report.ts";
import { type Keyring, listVerifierKeys } from "../documents/seal.ts";
import type { VerifierKey } from "../encoding/keys.ts";
import { readObjectsLazily, type SinkReader } from "../storage/reader.ts";
import { isTrusted } from "./signers.ts";

export interface ReadReport {
  key: string;
  run: number;
  bytes: Uint8Array;
  /** It is signed by the pinned key, or by one that it retired. */
  isSigned: boolean;
  /** Null unless it is trusted. */
  report: Signed<Report> | null;
  /** It is proven invalid. A report that is neither refuted nor trusted is older than a gap in the reports. */
  isRefuted: boolean;
}

/** Returns null unless one of `keys` signed `bytes` as the report for `key`. */
async function openReport(
  key: string,
  bytes: Uint8Array,
  keys: readonly VerifierKey[],
): Promise<Signed<Report> | null> {
  const opened = await openDocument(bytes, keys, ReportSchema);
  return "body" in opened && opened.body.run === parseReportKey(key) ? opened : null;
}

/** Returns those of `keys` that are reports or their spares: the newest first, and each report before its spare. */
export const sortReportKeys = (keys: Iterable<string>): string[] =>
  [...keys]
    .map((key) => ({ key, run: parseReportKey(key) ?? -1 }))
    .filter(({ run }) => run >= 0)
    .sort((a, b) => b.run - a.run || (a.key < b.key ? -1 : 1))
    .map(({ key }) => key);

/**
 * Reads the reports of `keys`, which must be sorted newest first, and decides whether each is trusted. The new key
 * attests a retired key's last report, and each report for the one before it.
 */
export async function* readReports(sink: SinkReader, keyring: Keyring, keys: string[]): AsyncGenerator<ReadReport> {
  const attestedHashes = new Set(keyring.retired.map(({ lastReport }) => lastReport));
  /** The hash of each run's report, according to the next run's. */
  const expectedHashes = new Map<number, string | null>();
  let isFirst = true;
  for await (const [key, bytes] of readObjectsLazily(sink, keys)) {
    if (!bytes) continue;
    const run = parseReportKey(key) as number;
    const opened = await openReport(key, bytes, listVerifierKeys(keyring));
    const report = opened && isTrusted(opened, keyring, attestedHashes) ? opened : null;
    const isRefuted = !opened || (!report && (isFirst || (expectedHashes.get(run) ?? opened.hash) !== opened.hash));
    if (report) attestedHashes.add(report.body.prev);
    if (opened && !isRefuted) expectedHashes.set(run - 1, opened.body.prev);
    isFirst &&= !report;
    yield { key, run, bytes, isSigned: opened !== null, report, isRefuted };
  }
}

export async function readNewestTrustedReport(
  sink: SinkReader,
  keyring: Keyring,
  keys: Iterable<string>,
): Promise<Signed<Report> | null> {
  for await (const { report } of readReports(sink, keyring, sortReportKeys(keys))) if (report) return report;
  return null;
}
