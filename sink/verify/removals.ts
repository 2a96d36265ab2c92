import type { AmendmentSummary } from "../documents/amendment.ts";
import type { Finding } from "../documents/finding.ts";
import { isExpired, type Report } from "../documents/report.ts";
import type { RowSource } from "../segments/row-source.ts";
import { listAmendmentKeys, readAmendments, withLatestAmendments } from "../trust/amendments.ts";
import { type Chain, readNewerReport } from "../trust/chain.ts";
import type { SegmentCheck } from "./segment-check.ts";

// Rows that the witness itself deleted, for retention or erasure, are not findings.

const isLoss = ({ kind }: Finding): boolean => kind === "deleted" || kind === "unnamed";

/** Whether the witness has signed this erasure, and may not have deleted its rows yet. */
export function isBeingErased({ erasure, day }: AmendmentSummary, report: Report | undefined): boolean {
  const resumeDay = erasure && report?.erasures[erasure.order];
  return erasure !== undefined && resumeDay !== null && day >= (resumeDay ?? "");
}

/** The witness signs a removal before it deletes, so reading the sink after the rows reveals any that is in progress. */
export async function excuseSignedRemovals(
  chain: Chain,
  source: RowSource,
  checks: SegmentCheck[],
): Promise<SegmentCheck[]> {
  if (source.kind === "file") return checks;
  const knownReport = chain.report?.body;
  const hasUnexplainedLoss = checks.some(
    ({ segment, findings }) => segment.isSealed && findings.some(isLoss) && !isExpired(knownReport, segment.day),
  );
  const [newerReport, erasedVersions] = hasUnexplainedLoss
    ? await Promise.all([readNewerReport(chain, knownReport), readNewErasures(chain)])
    : [];
  const report = newerReport?.body ?? knownReport;
  return checks.map((check) => {
    const { day, index } = check.segment;
    if (isExpired(report, day)) return { ...check, isExpired: true, findings: filterExpiredFindings(check, report) };
    return erasedVersions?.has(`${day} ${index} ${check.digest}`) ? { ...check, findings: [] } : check;
  });
}

/** Returns the day, part and new digest of each erasure that was signed after `chain` was opened. */
async function readNewErasures(chain: Chain): Promise<Set<string>> {
  const newKeys = listAmendmentKeys(await withLatestAmendments(chain)).filter((key) => !chain.objects.has(key));
  const versions = new Set<string>();
  for await (const { amendment } of readAmendments(chain, newKeys)) {
    if (amendment?.body.erasure)
      versions.add(`${amendment.body.day} ${amendment.body.part} ${amendment.body.parts[0]?.digest}`);
  }
  return versions;
}

/** Retention excuses missing rows, but their absence must not close a finding that was open before they went. */
function filterExpiredFindings({ segment, rows, findings }: SegmentCheck, report: Report | undefined): Finding[] {
  const remaining = rows === 0 ? [] : findings.filter(({ kind }) => kind !== "deleted");
  const isComplete =
    rows >= segment.content.rows && !findings.some((finding) => isLoss(finding) || finding.kind === "flooded");
  if (isComplete) return remaining;
  const stillOpen = (report?.findings ?? []).filter(
    (finding) =>
      finding.day === segment.day &&
      finding.part === segment.index &&
      (isLoss(finding) || finding.kind === "altered") &&
      !remaining.some(({ id }) => id === finding.id),
  );
  return [...remaining, ...stillOpen];
}
