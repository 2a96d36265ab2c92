import { type Finding, isOpen, type NamedRow } from "../../../../sink/documents/finding.ts";
import { createAcknowledgement } from "../../../../sink/findings/acknowledgements.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import type { JobContext } from "../../core/job.ts";

const SIGNATORY = { by: "the witness", reason: "Moved back to the time at which it was first witnessed" };

/**
 * A row that is moved to a later time is witnessed there too, so moving it back deletes it from there. The witness
 * acknowledges that deletion itself, but only if it had reported each row missing from where it now is, and the row
 * matches what was first witnessed.
 */
export function acknowledgeRevertedMoves({ chain, runTimeMs }: JobContext, checks: DayCheck[]): Finding[] {
  const reported = chain.report?.body.findings.filter(({ kind }) => kind === "deleted") ?? [];
  const cleanDays = new Set(checks.filter(hasOnlyWitnessedRows).map(({ result }) => result.day));
  const isReverted = (finding: Finding, { id, at, movedTo = at }: NamedRow): boolean => {
    const originDay = movedTo.slice(0, 10);
    const namesOrigin = ({ id: findingId, day, count, rows }: Finding): boolean =>
      findingId !== finding.id &&
      day === originDay &&
      (count > rows.length || rows.some((row) => row.id === id && row.at === movedTo));
    return movedTo < at && cleanDays.has(originDay) && reported.some(namesOrigin);
  };
  return checks
    .flatMap(({ observed }) => observed)
    .filter(({ kind, count, rows }) => kind === "deleted" && rows.length === count)
    .filter((finding) => finding.rows.every((row) => isReverted(finding, row)))
    .map((finding) => ({
      ...finding,
      acknowledged: createAcknowledgement({ id: finding.id, ...SIGNATORY }, runTimeMs),
    }));
}

/** All of the day was compared, and at worst some of its rows are missing or its seal is overdue. */
const hasOnlyWitnessedRows = ({ result, segmentChecks, firstPart, nextPart }: DayCheck): boolean =>
  segmentChecks.length > 0 &&
  firstPart === 0 &&
  nextPart === null &&
  result.findings
    .filter(isOpen)
    .every(({ kind }) => kind === "deleted" || (kind === "missing" && !segmentChecks[0]?.segment.isSealed));
