import { type Finding, isOpen } from "../../sink/documents/finding.ts";
import type { Head, Restore } from "../../sink/documents/report.ts";
import { type Day, formatTime, getLastDueDay } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { ResolvedFinding } from "../../sink/findings/resolved.ts";
import { listRetiredKeys } from "../../sink/trust/chain.ts";
import { countRetainedErasedRows, type DayCheck, listNewerAmendments } from "../../sink/verify/check-days.ts";
import { countDay, type DayVerdict, EMPTY_DAY_COUNTS, type Verdict } from "../../sink/verify/day-verdict.ts";
import { evaluateLog, type LogVerdict, type Reason } from "../../sink/verify/verdict.ts";
import { MIRRORED_DAYS_FILE } from "../sources/directory.ts";
import { ExportFile } from "../sources/export-file.ts";
import { type ErasureSummary, ErasureTotals } from "./erasure-summary.ts";
import type { SinkFindings } from "./sink-findings.ts";
import type { VerificationTarget } from "./target.ts";

/** The result of a verification. With the days, this is the whole of `--json`. */
export interface Summary extends LogVerdict {
  ok: boolean;
  /** The last line's text. */
  reason: string;
  checkedAt: string;
  sources: VerificationTarget["sources"];
  period: { firstDay: Day; lastDay: Day; endsWithCopy: boolean } | null;
  key: string;
  retiredKeys: { key: string; lastDay: Day | null }[];
  head: Head | null;
  sealsChecked: number;
  rowsChecked: number;
  rowsErased: number;
  /** Rows of an export that lie outside the days that were checked. */
  rowsLeftOut: number;
  verdicts: Partial<Record<Verdict, number>>;
  backfilledDays: number;
  lateDays: number;
  timestamps: { stamped: number; backfilled: number } | null;
  findings: { open: number; acknowledged: number };
  /** Open findings that are in no day's verdict, those that only the witness could look for among them. */
  otherFindings: Finding[];
  mended: ResolvedFinding[];
  erasures: ErasureSummary[];
  /** The newest signed report. */
  report: { run: number; ranAt: string; restore: Restore | null } | null;
}

/** Counts days as they come, so that their findings need not be kept. */
export class Totals {
  rowsLeftOut = 0;
  sinkFindings: SinkFindings = { findings: [], mended: [] };
  readonly #target: VerificationTarget;
  readonly #verdicts: Summary["verdicts"] = {};
  readonly #counts = { rowsChecked: 0, rowsErased: 0, backfilledDays: 0 };
  readonly #findings = { open: 0, acknowledged: 0 };
  readonly #erasures = new ErasureTotals();
  #retainedErasedRows = 0;
  /** Days on which the log has accepted a change since the checked rows were copied. */
  readonly #daysChangedSinceCopy: Day[] = [];
  #dayCounts = EMPTY_DAY_COUNTS;

  constructor(target: VerificationTarget) {
    this.#target = target;
  }

  addDay(day: DayVerdict, check: DayCheck): void {
    this.#dayCounts = countDay(this.#dayCounts, day, check);
    this.#verdicts[day.verdict] = (this.#verdicts[day.verdict] ?? 0) + 1;
    this.#counts.rowsChecked += day.rows;
    this.#counts.rowsErased += day.erased;
    this.#counts.backfilledDays += Number(day.backfilled);
    this.#erasures.addDay(check);
    this.#retainedErasedRows += countRetainedErasedRows(check);
    if (listNewerAmendments(check).some(({ kind }) => kind === "accepted")) this.#daysChangedSinceCopy.push(day.day);
    for (const finding of day.findings) this.#findings[isOpen(finding) ? "open" : "acknowledged"]++;
  }

  /** `stoppedBy` says why the check did not reach its end. */
  createSummary(stoppedBy: string | null): Summary {
    const { chain, days, sources, endsWithCopy, timestamps } = this.#target;
    const [firstDay, lastDay] = [days[0], days.at(-1)];
    const report = chain.report?.body;
    const { findings: otherFindings, mended } = this.sinkFindings;
    const evaluated = evaluateLog({
      chain,
      question: { of: sources.rows === null ? "seals" : "rows", dayCounts: this.#dayCounts },
      findings: otherFindings,
      openOnDays: this.#findings.open,
      callerReasons: this.#listCallerReasons(stoppedBy),
    });
    const verdict = { ...evaluated, unchecked: [...evaluated.unchecked, ...this.#listCaveats()] };
    return {
      ok: verdict.outcome === "ok",
      ...verdict,
      reason: this.#formatLastLine(verdict),
      checkedAt: formatTime(chain.nowMs),
      sources,
      period: firstDay && lastDay ? { firstDay, lastDay, endsWithCopy } : null,
      key: chain.keyring.current.text,
      retiredKeys: listRetiredKeys(chain.keyring).map(({ key, lastDay }) => ({ key, lastDay })),
      head: chain.head && { day: chain.head.body.day, seal: chain.head.hash },
      sealsChecked: this.#dayCounts.sealed,
      ...this.#counts,
      rowsLeftOut: this.rowsLeftOut,
      verdicts: this.#verdicts,
      lateDays: this.#dayCounts.late,
      timestamps: timestamps?.counts ?? null,
      findings: { ...this.#findings, open: this.#findings.open + otherFindings.length },
      otherFindings,
      mended,
      erasures: this.#erasures.listErasures(),
      report: report ? { run: report.run, ranAt: report.ranAt, restore: report.restore } : null,
    };
  }

  #listCallerReasons(stoppedBy: string | null): Reason[] {
    if (stoppedBy !== null) return [{ code: "stopped", text: `The check stopped: ${stoppedBy}` }];
    // Whoever rewrites a log can also start it afresh, so that all of its days are backfilled.
    const isAllBackfilled = this.#target.timestamps?.counts.stamped === 0 && this.#dayCounts.failing === 0;
    return isAllBackfilled
      ? [
          {
            code: "nothing-checked",
            text: "No day of the period was sealed as it ended, so no timestamp can attest one.",
          },
        ]
      : [];
  }

  #listCaveats(): string[] {
    const { chain, days, rows, endsWithCopy, timestamps } = this.#target;
    const backfilled = timestamps?.counts.backfilled ?? 0;
    return [
      this.rowsLeftOut > 0 &&
        `Not checked: ${formatQuantity(this.rowsLeftOut, "row")} of the export, outside the period's sealed days.`,
      endsWithCopy &&
        (days.at(-1) ?? "~") < getLastDueDay(chain.nowMs) &&
        `The copy ends on ${days.at(-1)}, and later seals are due.`,
      backfilled > 0 &&
        `No timestamp attests ${formatQuantity(backfilled, "backfilled day")} before the witness was started, on ${chain.witnessSince}.`,
      this.#retainedErasedRows > 0 &&
        (rows instanceof ExportFile
          ? `The export holds ${formatQuantity(this.#retainedErasedRows, "erased row")}.`
          : `The copy still holds ${formatQuantity(this.#retainedErasedRows, "erased row")}, which \`mirror --apply-erasures\` takes out.`),
      this.#daysChangedSinceCopy.length > 0 &&
        `The log has since accepted changes on ${formatQuantity(this.#daysChangedSinceCopy.length, "day")}, the first being ${this.#daysChangedSinceCopy[0]}. These are the rows from before that.`,
    ].filter((text) => text !== false);
  }

  /** It may be all that is read, so it also says what was left unchecked. */
  #formatLastLine({ outcome, reasons, unchecked }: LogVerdict): string {
    if (outcome !== "ok") {
      const texts = reasons.map(({ code, text }) =>
        code === "rows-absent" ? `${text} ${formatRowsAdvice(this.#target)}` : text,
      );
      return [...texts, ...unchecked].join(" ");
    }
    const { acknowledged } = this.#findings;
    const apart = acknowledged > 0 ? `, apart from ${formatQuantity(acknowledged, "acknowledged finding")}` : "";
    const isSealsOnly = this.#target.sources.rows === null;
    const rows = `${formatQuantity(this.#counts.rowsChecked, "row")} as ${this.#dayCounts.witnessedUntil ? "witnessed" : "sealed"}`;
    return [
      `${isSealsOnly ? `${formatQuantity(this.#dayCounts.sealed, "seal")} signed and linked` : rows}${apart}.`,
      ...unchecked,
    ].join(" ");
  }
}

function formatRowsAdvice({ rows }: VerificationTarget): string {
  if (!(rows instanceof ExportFile)) {
    const lostFileAdvice = `A file of rows that was lost after retention must come from a backup, or have its day taken out of ${MIRRORED_DAYS_FILE}.`;
    return `Copy them with \`mirror --rows\`, give an export with --rows, or check less with --seals-only. ${lostFileAdvice}`;
  }
  const extent = rows.span ? `The export runs from ${rows.span.first} to ${rows.span.last}` : "The export is empty";
  return `${extent}, so it was either taken over a shorter period or has lost rows. Give the whole days that it should cover with --since and --until.`;
}
