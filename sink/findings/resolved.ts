import { type Finding, isRowChangeFinding, type RowName } from "../documents/finding.ts";
import { listAllFindings, type Report } from "../documents/report.ts";
import { pairMoves } from "./moves.ts";
import { narrowFinding } from "./row-change.ts";

/** A finding that one report had open, and that a later report has neither open nor acknowledged. */
export interface ResolvedFinding extends Finding {
  foundAt: string;
  mendedAt: string;
}

/** Derives the resolved findings from a sequence of reports. */
export class ResolvedFindings {
  readonly #resolved: ResolvedFinding[] = [];
  #newerReport: Report | undefined;
  /** The resolved findings whose `foundAt` an older report may still lower. */
  #tracked: ResolvedFinding[] = [];

  /** Reports must be added newest first. */
  addReport(report: Report): void {
    const openKeys = new Set(report.findings.flatMap(listIncidentKeys));
    this.#tracked = this.#tracked.filter((finding) => listIncidentKeys(finding).some((key) => openKeys.has(key)));
    for (const finding of this.#tracked) finding.foundAt = report.ranAt;

    const newer = this.#newerReport;
    for (const finding of newer ? findResolved(report.findings, listAllFindings(newer)) : []) {
      const resolved = { ...finding, foundAt: report.ranAt, mendedAt: (newer as Report).ranAt };
      this.#resolved.push(resolved);
      this.#tracked.push(resolved);
    }
    this.#newerReport = report;
  }

  /** Returns the findings that `isInWindow` accepts, the most recently resolved first, with moves paired. */
  listFindings(isInWindow: (finding: ResolvedFinding) => boolean): ResolvedFinding[] {
    return [...Map.groupBy(this.#resolved, ({ mendedAt }) => mendedAt).values()].flatMap((group) =>
      pairMoves(group.filter(isInWindow), {
        findings: group.filter((finding) => !isInWindow(finding)),
        isShown: () => false,
      }),
    );
  }
}

/** Returns the findings of `earlier`, or the subsets of their rows, that `later` no longer has. */
function findResolved(earlier: Finding[], later: Finding[]): Finding[] {
  const laterKeys = new Set(later.flatMap(listIncidentKeys));
  const truncated = later.filter(({ count, rows }) => count > rows.length);
  return earlier.flatMap((finding) => {
    if (laterKeys.has(finding.subject ?? finding.id)) return [];
    const rows = finding.rows.filter((row) => !laterKeys.has(formatRowIncidentKey(finding, row)));
    if (rows.length === finding.rows.length) return finding;
    // A later finding that names only its first rows may still cover these.
    const mayBeOpen = truncated.some(({ kind, day }) => kind === finding.kind && day === finding.day);
    return rows.length === 0 || !isRowChangeFinding(finding) || mayBeOpen ? [] : narrowFinding(finding, rows);
  });
}

/** A finding's id changes with a further change, and when its day is sealed. Two that share a key are one incident. */
const listIncidentKeys = (finding: Finding): string[] => [
  finding.subject ?? finding.id,
  ...finding.rows.map((row) => formatRowIncidentKey(finding, row)),
];

/** Deletions of one id at two times are two incidents. An altered row keeps its incident whatever its `at`. */
const formatRowIncidentKey = ({ kind, day }: Finding, { id, at }: RowName): string =>
  `${kind} ${day} ${id} ${kind === "deleted" ? at : ""}`;
