import type { Finding } from "../../../../sink/documents/finding.ts";
import { listAllFindings, listPendingEntries, type Report } from "../../../../sink/documents/report.ts";
import type { Day } from "../../../../sink/encoding/days.ts";
import { createAcknowledgement, resolveFindingIds } from "../../../../sink/findings/acknowledgements.ts";
import {
  type ChangeSet,
  formatChangeKey,
  narrowChangeSet,
  type RowChange,
} from "../../../../sink/findings/row-change.ts";
import { listCheckpointSegments } from "../../../../sink/segments/segment.ts";
import { readCheckpoints } from "../../../../sink/trust/checkpoints.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import { SegmentChecker } from "../../../../sink/verify/check-segments.ts";
import type { JobContext } from "../../core/job.ts";
import { openLiveSource } from "../../core/services.ts";

// A change that was acknowledged against the checkpoints gets another finding id once its day is sealed, because
// the parts differ. Its acknowledgement is carried over, row change by row change.

type Acknowledgement = NonNullable<Finding["acknowledged"]>;

interface CarriedOver {
  /** The sealed findings whose every change was acknowledged before the seal. */
  acknowledged: Finding[];
  /** The acknowledged changes of sealed findings that also have other changes. */
  partlyAcknowledged: ChangeSet[];
}

/** Selects the sealed findings on days for which `report` has unsealed ones. The carry-over needs their changes. */
export function createCarryOverFilter(report: Report | undefined): (finding: Finding) => boolean {
  const days = new Set(listAllFindings(report).flatMap(({ day, unsealed }) => (unsealed ? day : [])));
  return ({ day, unsealed }) => !unsealed && days.has(day as Day);
}

export const listChangeSets = ({ segmentChecks }: DayCheck): ChangeSet[] =>
  segmentChecks.flatMap(({ changeSets }) => changeSets.filter(({ changes }) => changes.length > 0));

export async function carryOverAcknowledgements(context: JobContext, checks: DayCheck[]): Promise<CarriedOver> {
  const changeSets = checks.flatMap(listChangeSets);
  const days = new Set(changeSets.map(({ finding }) => finding.day));
  const earlier = listAcknowledgedUnsealed(context).filter(({ day }) => days.has(day));
  const byChangeKey = await indexAcknowledgedChanges(context, earlier);
  // A row that moved within the day was deleted from one checkpoint and inserted into another.
  const getAcknowledgements = ({ expected, actual }: RowChange): (Acknowledgement | undefined)[] => {
    const whole = byChangeKey.get(formatChangeKey({ expected, actual }));
    return whole ? [whole] : [{ expected }, { actual }].map((half) => byChangeKey.get(formatChangeKey(half)));
  };

  const result: CarriedOver = { acknowledged: [], partlyAcknowledged: [] };
  for (const { finding, changes } of changeSets) {
    const covered = changes.filter((change) => !getAcknowledgements(change).includes(undefined));
    if (covered.length === 0) continue;
    const acknowledged = mergeAcknowledgements(covered.flatMap(getAcknowledgements) as Acknowledgement[]);
    if (covered.length === changes.length) result.acknowledged.push({ ...finding, acknowledged });
    else result.partlyAcknowledged.push(narrowChangeSet({ ...finding, acknowledged }, covered));
  }
  return result;
}

/** Returns the report's unsealed findings that are acknowledged or, in a cron run, that a waiting entry covers. */
function listAcknowledgedUnsealed({ chain, settings, plan, runTimeMs }: JobContext): Finding[] {
  const report = chain.report?.body;
  const entries = plan.isCron ? listPendingEntries(settings.acknowledgements, report) : [];
  const coverage = entries.map((entry) => ({ entry, findingIds: new Set(resolveFindingIds(entry, report)) }));
  return listAllFindings(report).flatMap((finding) => {
    if (!finding.unsealed) return [];
    const entry = coverage.find(({ findingIds }) => findingIds.has(finding.id))?.entry;
    const acknowledged = finding.acknowledged ?? (entry && createAcknowledgement(entry, runTimeMs));
    return acknowledged ? { ...finding, acknowledged } : [];
  });
}

/** Compares the checkpoints of `findings` with the live rows again, because a report stores no fingerprints. */
async function indexAcknowledgedChanges(
  context: JobContext,
  findings: Finding[],
): Promise<Map<string, Acknowledgement>> {
  const byChangeKey = new Map<string, Acknowledgement>();
  const days = [...new Set(findings.map(({ day }) => day as Day))].sort();
  if (!days[0]) return byChangeKey;
  const checkpoints = await readCheckpoints(context.chain, days[0]);
  const segments = days
    .flatMap((day) => listCheckpointSegments(day, checkpoints.days.get(day)?.spans))
    .filter((segment) => findings.some(({ day, part }) => day === segment.day && part === segment.index));
  const byFindingId = new Map(findings.map(({ id, acknowledged }) => [id, acknowledged as Acknowledgement]));
  const checker = new SegmentChecker(context.chain, openLiveSource(context), {
    maxRowsPerFinding: 0,
    retainChanges: ({ id }) => byFindingId.has(id),
  });
  for await (const { changeSets } of checker.checkSegments(segments))
    for (const { finding, changes } of changeSets)
      for (const change of changes)
        byChangeKey.set(formatChangeKey(change), byFindingId.get(finding.id) as Acknowledgement);
  return byChangeKey;
}

/** Findings of several checkpoints become one sealed finding, which keeps every name and reason. */
function mergeAcknowledgements(acknowledgements: Acknowledgement[]): Acknowledgement {
  const joinValues = (field: "by" | "reason"): string =>
    [...new Set(acknowledgements.map((each) => each[field]))].join("; ");
  return { ...(acknowledgements.at(-1) as Acknowledgement), by: joinValues("by"), reason: joinValues("reason") };
}
