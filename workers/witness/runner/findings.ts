import {
  createAcknowledger,
  createGroupId,
  dedupeFindings,
  type Finding,
  isOpen,
  isRowChangeFinding,
} from "../../../sink/documents/finding.ts";
import { listAllFindings, MAX_ROWS_PER_FINDING, type Report } from "../../../sink/documents/report.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import { isBacklogFinding } from "../../../sink/trust/seals.ts";
import type { Observation } from "../core/job.ts";
import {
  type EntryContext,
  type EntryStates,
  getDaysWithStaleEntries,
  processEntries,
  type ReportPair,
} from "./entries.ts";

/** A report names this many rows in all. GET /api/verify names the rest. */
const MAX_ROWS_PER_REPORT = 2000;

interface FindingSources extends EntryContext {
  /** Its report is the one that the run started from. */
  chain: Chain;
  observations: Observation[];
}

/** Returns the next report's findings, from those of `latest` and from what this run observed. */
export function mergeFindings(
  sources: FindingSources,
  latest: Report | undefined,
): EntryStates & Pick<Report, "findings" | "findingsId" | "acknowledged"> {
  const { chain, observations } = sources;
  const reports = { startedFrom: chain.report?.body, latest };
  const staleDays = getDaysWithStaleEntries(sources.services.settings, reports);
  const carriedOver = observations
    .flatMap(({ acknowledged = [] }) => acknowledged)
    .filter(({ day }) => !staleDays.has(day));
  const acknowledge = createAcknowledger([...(latest?.acknowledged ?? []), ...carriedOver]);
  const current = listCurrentFindings(sources, reports)
    .map(({ acknowledged: _, ...finding }) => acknowledge(finding))
    .sort((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));

  const { findings: processed, ...entryStates } = processEntries(sources, current, reports);
  const truncated = truncateRows(processed);
  const findings = truncated.filter(isOpen);
  const acknowledged = truncated.filter((finding) => !isOpen(finding));
  return { findings, findingsId: createGroupId(findings), acknowledged, ...entryStates };
}

/**
 * A finding closes only if this run knew of it, covered it, and did not observe it again. One that a concurrent
 * run added to `latest` may be newer than this run's observation, so it stays.
 */
function listCurrentFindings({ chain, observations }: FindingSources, { startedFrom, latest }: ReportPair): Finding[] {
  const [knownIds, latestIds] = [startedFrom, latest].map(
    (report) => new Set(listAllFindings(report).map(({ id }) => id)),
  );
  const isCovered = (finding: Finding): boolean => observations.some(({ covers }) => covers(finding));
  const unverified = listAllFindings(latest).filter((finding) => !(knownIds?.has(finding.id) && isCovered(finding)));

  // A concurrent run may have stored amendments, and dropped the findings that they accept.
  const wasAmended = (latest?.amendments.count ?? 0) > (startedFrom?.amendments.count ?? 0);
  const wasAccepted = (finding: Finding): boolean =>
    Boolean(wasAmended && isRowChangeFinding(finding) && knownIds?.has(finding.id) && !latestIds?.has(finding.id));
  const observed = observations
    .flatMap(({ findings }) => findings)
    .filter((finding) => !isBacklogFinding(finding, chain.tip) && !wasAccepted(finding));
  return dedupeFindings([...unverified, ...observed]);
}

/** Every finding keeps its first row, by which a restore is recognised. */
function truncateRows(findings: Finding[]): Finding[] {
  let remaining = MAX_ROWS_PER_REPORT;
  return findings.map((finding) => {
    const rows = finding.rows.slice(0, Math.max(1, Math.min(MAX_ROWS_PER_FINDING, remaining)));
    remaining -= rows.length;
    return { ...finding, rows };
  });
}

const getSortKey = ({ day, part, kind, id }: Finding): string =>
  `${day ?? "~"} ${String(part ?? "").padStart(6)} ${kind} ${id}`;
