import { createFinding, type Finding } from "../documents/finding.ts";
import { formatReportKey, parseReportKey, REPORTS_PREFIX, SPARES_PREFIX } from "../documents/object-keys.ts";
import { listAllFindings } from "../documents/report.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { readObject } from "../storage/reader.ts";
import type { Chain } from "../trust/chain.ts";
import { readReports, sortReportKeys } from "../trust/reports.ts";
import { type CheckScope, getObjects, type MirrorObject, type ObjectKind } from "./object-kind.ts";

/** This many of the newest spares are always read. An older one is read if its size or time differs from its report's. */
const RECENT_SPARES = 4;
const SPARE_MAX_LAG_MS = 15 * 60_000;

const parseRun = (key: string): number => parseReportKey(key) as number;

/** Reports, and the spare that is stored with each. */
export const reportKind: ObjectKind = {
  prefixes: [REPORTS_PREFIX, SPARES_PREFIX],
  isValidKey: (key) => parseReportKey(key) !== null,

  checkObjects: async (scope) => ({
    foreign: getObjects(scope.chain, await findRefutedReports(scope)),
    findings: await findMissingReports(scope.chain),
  }),

  async *readForMirror({ chain: { sink, keyring, objects, report: newestReport }, lacksKey }) {
    const keys = sortReportKeys(objects.keys());
    const oldestFirst: MirrorObject[] = [];
    const reads = readReports(sink, keyring, keys.slice(0, keys.findLastIndex(lacksKey) + 1));
    for await (const { key, run, bytes, report } of reads) {
      // A report that is newer than the chain's may name a seal that was not copied, so it waits for the next mirror.
      if (run > (newestReport?.body.run ?? -1) || !lacksKey(key)) continue;
      const counter = key.startsWith(REPORTS_PREFIX) ? "reports" : null;
      oldestFirst.unshift(report ? { key, bytes, counter } : { key, problem: "foreign" });
    }
    yield* oldestFirst;
  },
};

/** A reader skips an edited report in favour of an older one, which must not go unnoticed. */
async function findRefutedReports({ chain, newKeys, reportsSince, onReport }: CheckScope): Promise<string[]> {
  const { sink, keyring, objects } = chain;
  const newestRun = chain.report?.body.run ?? 0;
  const oldestRun = newKeys ? parseRun(sortReportKeys([...newKeys, formatReportKey(newestRun)]).at(-1) as string) : 0;
  const needsRead = (key: string): boolean => {
    const [spare, report] = [objects.get(key), objects.get(formatReportKey(parseRun(key)))];
    if (!spare || !report || key === report.key || parseRun(key) > newestRun - RECENT_SPARES) return true;
    return spare.size !== report.size || Date.parse(spare.uploaded) > Date.parse(report.uploaded) + SPARE_MAX_LAG_MS;
  };
  const keys = sortReportKeys(objects.keys()).filter((key) => parseRun(key) >= oldestRun && needsRead(key));
  const refutedKeys: string[] = [];
  let previousRun: number | undefined;
  for await (const { key, run, report, isRefuted } of readReports(sink, keyring, keys)) {
    if (isRefuted) refutedKeys.push(key);
    if (!report || run === previousRun || run > newestRun) continue;
    previousRun = run;
    onReport(report);
    if (report.body.ranAt < reportsSince) break;
  }
  return refutedKeys;
}

async function findMissingReports({ sink, objects, report, isMirror }: Chain): Promise<Finding[]> {
  // A mirror lacks whatever was missing or invalid in the bucket, and the report already has findings for that.
  if (isMirror && listAllFindings(report?.body).some(({ kind }) => kind === "foreign" || kind === "report-missing"))
    return [];
  const newestRun = report?.body.run ?? 0;
  const runs = Array.from({ length: newestRun }, (_, index) => index + 1);
  const missingRuns = runs.filter((run) => !objects.has(formatReportKey(run)));
  // A listing of several pages can miss a report that was written between them, and still show its spare.
  if (missingRuns.at(-1) === newestRun && (await readObject(sink, formatReportKey(newestRun)))) missingRuns.pop();
  if (missingRuns.length === 0) return [];
  const message = `The sink has lost ${formatQuantity(missingRuns.length, "run report")}, the first being that of run ${missingRuns[0]}.`;
  return [createFinding({ kind: "report-missing", day: null, message, evidence: missingRuns.join() })];
}
