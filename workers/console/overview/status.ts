import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { Finding, WitnessDay, WitnessStatus } from "../../client/client.ts";
import { getDayMark, type Mark } from "../components/verdict.tsx";
import { deduplicateFindings } from "../findings.ts";
import { capitalize, formatList, formatShortDate, formatTimesInText } from "../format.ts";

export interface Status {
  mark: Mark;
  headline: string;
}

/** Merges the findings of `witness` and `days` by id, newest day first. Findings without a day come last. */
export function collectFindings(
  witness: WitnessStatus,
  days: WitnessDay[],
): { open: Finding[]; acknowledged: Finding[] } {
  // The open findings go last, to win over an acknowledged change that was reverted and then repeated with the same id.
  const listed = [...witness.acknowledged, ...days.flatMap((day) => day.findings), ...witness.findings];
  const findings = deduplicateFindings(listed).sort((a, b) => (b.day ?? "").localeCompare(a.day ?? ""));
  return {
    open: findings.filter((finding) => !finding.acknowledged),
    acknowledged: findings.filter((finding) => finding.acknowledged),
  };
}

/** Returns the banner's mark and headline for the server's verdict. The headline summarizes any open findings. */
export function summarizeStatus(witness: WitnessStatus, days: WitnessDay[]): Status {
  const { open, acknowledged } = collectFindings(witness, days);
  const { outcome, reasons } = witness.verdict;
  const countDays = (verdict: string): number => days.filter((day) => day.verdict === verdict).length;

  if (open.length > 0) return { mark: "broken", headline: `${capitalize(formatList(describeFindings(open, days)))}.` };
  if (reasons[0])
    return { mark: outcome === "failed" ? "broken" : "unchecked", headline: formatTimesInText(reasons[0].text) };
  if (witness.lastRun === null) return { mark: "pending", headline: "The witness has not finished its first run yet." };
  if (acknowledged.length > 0) {
    const headline = `No finding is open, but the log has ${formatQuantity(acknowledged.length, "acknowledged finding")}.`;
    return { mark: "acknowledged", headline };
  }
  const intactCount = countDays("intact");
  if (intactCount === 0) return { mark: "pending", headline: "There is no sealed day with rows to check yet." };
  const qualifier = countDays("expired") > 0 ? " within retention" : "";
  const subject =
    intactCount === 1
      ? `its one sealed day${qualifier} passed its`
      : `all ${formatCount(intactCount)} sealed days${qualifier} passed their`;
  return { mark: "intact", headline: `The log is intact: ${subject} last check.` };
}

const ROW_CHANGE_KINDS = ["altered", "deleted", "inserted", "moved", "unnamed", "flooded"];

function describeFindings(open: Finding[], days: WitnessDay[]): string[] {
  const changes = open.filter(({ kind }) => ROW_CHANGE_KINDS.includes(kind));
  // The calendar also marks a moved row's destination day, although the finding belongs to its original day.
  const movedInto = days.filter(
    (day) => getDayMark(day) === "tampered" && day.findings.every((finding) => finding.acknowledged),
  );
  const clauses = changes.length > 0 ? [describeRowChanges(changes, movedInto)] : [];
  let otherCount = open.length - changes.length;
  for (const sealKind of ["broken", "missing"]) {
    const sealFindings = open.filter(({ kind }) => kind === sealKind);
    otherCount -= sealFindings.length;
    if (sealFindings.length === 1) clauses.push(`the seal ${describeDays(sealFindings)} is ${sealKind}`);
    if (sealFindings.length > 1) clauses.push(`the seals ${describeDays(sealFindings)} are ${sealKind}`);
  }
  const noun = clauses.length > 0 ? "other finding" : "finding";
  return otherCount > 0
    ? [...clauses, `${formatQuantity(otherCount, noun)} ${otherCount === 1 ? "is" : "are"} open`]
    : clauses;
}

function describeRowChanges(changes: Finding[], movedInto: WitnessDay[]): string {
  const isCounted = changes.every(({ kind }) => kind !== "unnamed" && kind !== "flooded");
  const rowCount = isCounted ? changes.reduce((sum, finding) => sum + finding.count, 0) : null;
  const [kind, secondKind] = new Set(changes.map((finding) => finding.kind));
  const verb = `${rowCount === 1 ? "was" : "were"} ${isCounted && !secondKind ? kind : "changed"}`;
  const since = changes.some(({ unsealed }) => unsealed) ? "being witnessed" : "sealing";
  const subject = rowCount === null ? "rows" : formatQuantity(rowCount, "row");
  return `${subject} ${describeDays([...changes, ...movedInto], "across")} ${verb} after ${since}`;
}

function describeDays(items: Pick<Finding, "day">[], pluralPreposition = "of"): string {
  const days = [...new Set(items.map(({ day }) => day))];
  return days.length === 1 && days[0]
    ? `of ${formatShortDate(days[0])}`
    : `${pluralPreposition} ${formatQuantity(days.length, "day")}`;
}
