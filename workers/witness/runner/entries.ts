import { canAcknowledge, type Finding, hashAcknowledgementEntry, isOpen } from "../../../sink/documents/finding.ts";
import { listAllFindings, listPendingEntries, type Report } from "../../../sink/documents/report.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import { createAcknowledgement, resolveFindingIds } from "../../../sink/findings/acknowledgements.ts";
import { pairMoves } from "../../../sink/findings/moves.ts";
import type { RunPlan } from "../core/plan.ts";
import type { Services } from "../core/services.ts";
import type { Settings } from "../core/settings.ts";

// The state of each entry of WITNESS_ACKNOWLEDGED: waiting, or spent once it is signed or cancelled. A spent entry
// may stay in the secret, and must not apply again, because a change that is undone and repeated has the same id.

export type EntryStates = Pick<Report, "spentEntries" | "waitingEntries">;

export interface EntryContext {
  services: Pick<Services, "settings" | "runTimeMs">;
  plan: RunPlan;
}

export interface ReportPair {
  /** The report that this run started from. */
  startedFrom: Report | undefined;
  /** The newest report, which a concurrent run may have stored since. */
  latest: Report | undefined;
}

/**
 * A cron run signs each waiting entry into `findings`. A check signs none: it cancels an entry if a repair asks it to
 * or if one of the entry's findings has closed, and otherwise records which findings the entry covers.
 */
export function processEntries(
  { services: { settings, runTimeMs }, plan: { request, isCron } }: EntryContext,
  findings: Finding[],
  reports: ReportPair,
): EntryStates & { findings: Finding[] } {
  const { latest } = reports;
  const entries = settings.acknowledgements;
  const waitingHashes = new Set(listPendingEntries(entries, latest).map(hashAcknowledgementEntry));
  for (const hash of request.kind === "check" ? request.cancelledEntries : [])
    if (!waitingHashes.delete(hash)) throw new Error(`Acknowledgement ${hash} is not waiting, so none was cancelled.`);

  const findingsById = new Map(findings.map((finding) => [finding.id, finding]));
  const openFindings = findings.filter(isOpen);
  const waitingEntries: Record<string, string[]> = {};
  for (const entry of entries) {
    const hash = hashAcknowledgementEntry(entry);
    const findingIds = waitingHashes.has(hash) ? resolveFindingIds(entry, latest, openFindings) : [];
    if (findingIds.length === 0) continue;
    const covered = findingIds.flatMap((id) => findingsById.get(id) ?? []);
    if (!isCron && covered.length === findingIds.length) waitingEntries[hash] = findingIds;
    else waitingHashes.delete(hash);
    const acknowledged = createAcknowledgement(entry, runTimeMs);
    for (const finding of isCron ? selectSignable(covered, openFindings, findingIds) : [])
      findingsById.set(finding.id, { ...finding, acknowledged });
  }
  // This run's settings may predate an entry that a concurrent run has spent.
  const spentHashes = [...entries.map(hashAcknowledgementEntry), ...listConcurrentlySpent(reports)];
  return {
    findings: [...findingsById.values()],
    spentEntries: [...new Set(spentHashes)].filter((hash) => !waitingHashes.has(hash)),
    ...(Object.keys(waitingEntries).length > 0 && { waitingEntries }),
  };
}

/**
 * If a moved row has changed again, the entry no longer covers its destination. Accepting the origin alone would
 * discard the witnessed values and leave the row to be deleted as an insertion, so that move is left out.
 */
function selectSignable(covered: Finding[], openFindings: Finding[], findingIds: string[]): Finding[] {
  const changedMoves = pairMoves(findingIds.length > 1 ? openFindings : []).filter(
    ({ kind, includes = [] }) => kind === "moved" && !includes.every((id) => findingIds.includes(id)),
  );
  const excludedIds = new Set(changedMoves.flatMap(({ includes = [] }) => includes));
  return covered.filter((finding) => isOpen(finding) && canAcknowledge(finding) && !excludedIds.has(finding.id));
}

const listConcurrentlySpent = ({ startedFrom, latest }: ReportPair): string[] =>
  latest?.spentEntries.filter((hash) => !startedFrom?.spentEntries.includes(hash)) ?? [];

/**
 * Returns the days of the entries that were waiting when this run started and are spent now. A repair may have
 * cancelled them, so this run must drop the acknowledgements that it carried over to those days' seals.
 */
export function getDaysWithStaleEntries(settings: Settings, reports: ReportPair): Set<Day | null> {
  const spentHashes = listConcurrentlySpent(reports);
  const staleEntries = settings.acknowledgements.filter((entry) =>
    spentHashes.includes(hashAcknowledgementEntry(entry)),
  );
  const findingIds = new Set(staleEntries.flatMap((entry) => resolveFindingIds(entry, reports.startedFrom)));
  return new Set(listAllFindings(reports.startedFrom).flatMap(({ id, day }) => (findingIds.has(id) ? [day] : [])));
}
