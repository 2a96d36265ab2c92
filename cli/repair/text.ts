import type { AcknowledgementEntry, Finding } from "../../sink/documents/finding.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { pairMoves } from "../../sink/findings/moves.ts";
import { type Repaired, SKIP_REASONS } from "../../workers/contract/witness.ts";
import { formatFinding, formatNextSteps, MAX_LISTED_ROWS } from "../finding-text.ts";
import { escapeText } from "../terminal.ts";
import type { RepairPlan } from "./plan.ts";

const MAX_LISTED_FINDINGS = 50;

export function formatPlanFindings(found: Finding[]): string {
  const findings = pairMoves(found);
  const more = findings.length - MAX_LISTED_FINDINGS;
  return `${[...findings.slice(0, MAX_LISTED_FINDINGS).map(formatFinding), ...(more > 0 ? [`and ${formatQuantity(more, "more finding")}`] : [])].join("\n")}\n`;
}

export function formatRepairIntent(
  { findings, rows, isPartial }: RepairPlan,
  entriesToCancel: AcknowledgementEntry[],
): string {
  const inserted = pairMoves(findings).reduce(
    (sum, { kind, rows: named }) => sum + (kind === "inserted" ? named.length : 0),
    0,
  );
  const more = isPartial ? ", and then any more that are found" : "";
  const summary = `This puts back ${formatQuantity(rows.length - inserted, "row")} as witnessed and takes out ${formatQuantity(inserted, "inserted row")}${more}. The false values are kept in audit.repair rows, unless they were erased before.`;
  if (entriesToCancel.length === 0) return summary;
  return [
    summary,
    `It also cancels ${formatQuantity(entriesToCancel.length, "waiting acknowledgement")}:`,
    ...entriesToCancel.map(({ id, by, reason }) => `  ${escapeText(`${id} by ${by}: ${reason}`)}`),
  ].join("\n");
}

/** Findings that no repair can close. */
interface RemainingFindings {
  unrepairable: Finding[];
  /** Findings at the destination of a reverted move, which the witness could not acknowledge itself. */
  revertedMoves: Finding[];
  /** Findings on no day, such as those on a token, a trigger or the sink. */
  others: Finding[];
}

export function formatRepairOutcome(
  { restored, removed, left }: Repaired,
  failingDays: number,
  { unrepairable, revertedMoves, others }: RemainingFindings,
): string {
  const skipped = left.filter(({ because }) => because !== "unchanged");
  const summary =
    restored + removed > 0
      ? `Put back ${formatQuantity(restored, "row")} and took out ${formatQuantity(removed, "row")}.`
      : "";
  if (failingDays + skipped.length + others.length === 0)
    return summary ? `OK: ${summary} The witness has checked those days again.` : "OK: no row needs repair.";
  const skippedText = skipped.length > 0 && `${formatQuantity(skipped.length, "row")} could not be repaired.`;
  const daysText = failingDays > 0 && `Findings are still open on ${formatQuantity(failingDays, "day")}.`;
  const othersText =
    others.length > 0 && `Still open, and not repairable: ${formatQuantity(others.length, "finding")}.`;
  const lines = [
    ...skipped
      .slice(0, MAX_LISTED_ROWS)
      .map(({ id, because }) => escapeText(`${id} was left as it is: ${SKIP_REASONS[because]}.`)),
    skipped.some(({ because }) => because === "no-copy") && "If a mirror has the rows, give it with --mirror.",
    ...revertedMoves.map(
      ({ id, day, count }) =>
        `${formatQuantity(count, "moved row")} had been witnessed at the false time too, on ${day}. Going back leaves a finding there, which is to be accepted:\n  signpost-audit witness acknowledge ${id} --by NAME --reason "Moved back by a repair"`,
    ),
    ...others.slice(0, MAX_LISTED_FINDINGS).map(formatFinding),
    formatNextSteps([...unrepairable, ...others].map(({ kind }) => kind)),
    `FAILED: ${[summary, skippedText, daysText, othersText].filter(Boolean).join(" ")}`,
  ];
  return lines.filter(Boolean).join("\n");
}
