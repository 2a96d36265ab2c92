import {
  type AcknowledgementEntry,
  createGroupId,
  type Finding,
  hashAcknowledgementEntry,
  isRowChangeFinding,
} from "../documents/finding.ts";
import { listAllFindings, type Report } from "../documents/report.ts";
import { type Day, formatTime } from "../encoding/days.ts";
import { pairMoves } from "./moves.ts";

// Matches waiting acknowledgement entries with findings.

/** Returns the acknowledgement that the witness signs for `entry` at `timeMs`. */
export const createAcknowledgement = (
  { id, by, reason }: AcknowledgementEntry,
  timeMs: number,
): NonNullable<Finding["acknowledged"]> => ({ id, by, reason, at: formatTime(timeMs) });

/**
 * Returns the ids of the findings that `entry` covers, or none if its id is unknown. `openFindings` are those of
 * a run in progress, which `report` may not have yet.
 */
export function resolveFindingIds(
  entry: AcknowledgementEntry,
  report: Report | undefined,
  openFindings: Finding[] = report?.findings ?? [],
): string[] {
  const recordedIds = report?.waitingEntries?.[hashAcknowledgementEntry(entry)];
  if (recordedIds) return recordedIds;
  const listIds = (findings: Finding[]): string[] => findings.map(({ id }) => id);
  if (entry.id === report?.findingsId) return listIds(report.findings);
  if (entry.id === createGroupId(openFindings)) return listIds(openFindings);
  // The id of a move covers the findings at its source and at its destinations.
  const move = [openFindings, report?.findings ?? []]
    .flatMap((findings) => pairMoves(findings))
    .find(({ id, kind }) => id === entry.id && kind === "moved");
  return (
    move?.includes ?? (listIds([...openFindings, ...listAllFindings(report)]).includes(entry.id) ? [entry.id] : [])
  );
}

/** The rows that a repair changes, and the days that it writes them to or deletes them from. */
export interface RepairTargets {
  rowIds: ReadonlySet<string>;
  days: ReadonlySet<Day>;
}

/**
 * Returns the `waitingEntries` that a repair of `targets` cancels: every entry that `report` does not prove to be
 * unrelated. An entry is cancelled whole, even if it also covers other findings.
 */
export function selectEntriesToCancel(
  waitingEntries: AcknowledgementEntry[],
  report: Report | undefined,
  targets: RepairTargets,
): AcknowledgementEntry[] {
  const findingsById = new Map(listAllFindings(report).map((finding) => [finding.id, finding]));
  return waitingEntries.filter((entry) => {
    const findings = resolveFindingIds(entry, report).map((id) => findingsById.get(id));
    return findings.length === 0 || findings.some((finding) => !finding || mayIncludeTarget(finding, targets));
  });
}

function mayIncludeTarget(finding: Finding, { rowIds, days }: RepairTargets): boolean {
  if (!isRowChangeFinding(finding) && finding.kind !== "future") return false;
  const { day, count, rows } = finding;
  const namesEveryRow = rows.length > 0 && rows.length >= count;
  return rows.some(({ id }) => rowIds.has(id)) || (!namesEveryRow && (day === null || days.has(day)));
}
