import { type FindingKind, isOpen } from "../../sink/documents/finding.ts";
import { toDaySpans } from "../../sink/documents/report.ts";
import { addDays, type Day } from "../../sink/encoding/days.ts";
import { formatCount, formatQuantity } from "../../sink/encoding/quantities.ts";
import type { ResolvedFinding } from "../../sink/findings/resolved.ts";
import type { DayVerdict } from "../../sink/verify/day-verdict.ts";
import { formatFinding, formatNextSteps } from "../finding-text.ts";
import { escapeText, formatTable, print, writeStdout } from "../terminal.ts";
import type { ErasureSummary } from "./erasure-summary.ts";
import type { Summary } from "./summary.ts";

/** Takes the days one at a time, so that a log in which every row changed needs no more memory than a day. */
export interface Output {
  writeDay(day: DayVerdict): Promise<void>;
  writeSummary(summary: Summary): Promise<void>;
}

const HEADLINES = { ok: "OK", failed: "FAILED", "could-not-check": "COULD NOT CHECK" } as const;
/** The text lists this many ranges of days for one erasure. */
const MAX_ERASURE_SPANS = 4;

/** Writes one JSON object: `days`, then the summary's fields. */
export function createJsonOutput(): Output {
  let hasStarted = false;
  return {
    async writeDay(day) {
      await writeStdout(`${hasStarted ? "," : '{"days":['}\n${escapeText(JSON.stringify(day))}`);
      hasStarted = true;
    },
    writeSummary: (summary) =>
      writeStdout(`${hasStarted ? "" : '{"days":['}\n],${escapeText(JSON.stringify(summary).slice(1))}\n`),
  };
}

interface Span {
  first: Day;
  last: Day;
  verdict: string;
  rows: number;
  erased: number;
  notes: string;
}

/** Writes a table in which similar days share a line, then the exceptions, then the summary. */
export function createTextOutput(): Output {
  const spans: Span[] = [];
  const exceptions: Exception[] = [];
  const openKinds = new Set<FindingKind>();
  return {
    async writeDay({ day, verdict, rows, findings, failing, backfilled, late, erased, witnessedUntil }) {
      const notes = [
        backfilled && "backfilled",
        late && "late",
        // A move is listed under the day that its rows left.
        verdict === "tampered" && findings.length === 0 && "rows were moved here",
        (findings.length > 0 || verdict === "tampered") && !failing && "acknowledged",
        witnessedUntil && `checked up to ${witnessedUntil}`,
      ]
        .filter(Boolean)
        .join(", ");
      const span = spans.at(-1);
      if (span?.verdict === verdict && span.notes === notes && addDays(span.last, 1) === day)
        Object.assign(span, { last: day, rows: span.rows + rows, erased: span.erased + erased });
      else spans.push({ first: day, last: day, verdict, rows, erased, notes });
      for (const finding of findings) {
        const isMissingSeal = finding.kind === "missing" && !finding.expected && !finding.acknowledged;
        if (isOpen(finding)) openKinds.add(finding.kind);
        exceptions.push({ day, isMissingSeal, text: formatFinding(finding) });
      }
    },
    async writeSummary(summary) {
      const days = spans.map(({ first, last, verdict, rows, erased, notes }) => [
        formatRange(first, last),
        verdict,
        rows,
        [notes, erased > 0 && `${formatQuantity(erased, "row")} erased`].filter(Boolean).join(", "),
      ]);
      const texts = formatExceptions(exceptions, summary);
      const others = summary.otherFindings.map(formatFinding);
      const sections = [
        days.length > 0 && formatTable([["Days (UTC)", "Verdict", "Rows checked", "Notes"], ...days]),
        texts.length > 0 && `Exceptions\n${texts.join("\n")}`,
        others.length > 0 && `Other exceptions\n${others.join("\n")}`,
        summary.mended.length > 0 && `Mended\n${summary.mended.map(formatResolvedFinding).join("\n")}`,
        summary.erasures.length > 0 && `Erasures\n${summary.erasures.map(formatErasure).join("\n")}`,
        summary.report?.restore && escapeText(summary.report.restore.text),
        formatNextSteps([...openKinds, ...summary.otherFindings.map(({ kind }) => kind)]),
        formatTable(listSummaryRows(summary)),
        `${HEADLINES[summary.outcome]}: ${escapeText(summary.reason)}`,
      ];
      await print(sections.filter(Boolean).join("\n\n"));
    },
  };
}

interface Exception {
  day: Day;
  isMissingSeal: boolean;
  text: string;
}

/** The days past the newest seal have a single cause, and may be hundreds while history is being sealed. */
function formatExceptions(exceptions: Exception[], { head }: Summary): string[] {
  const isBacklog = ({ day, isMissingSeal }: Exception): boolean => isMissingSeal && head !== null && day > head.day;
  const backlog = exceptions.filter(isBacklog);
  const [first, last] = [backlog[0]?.day, backlog.at(-1)?.day];
  if (!first || !last || first === last) return exceptions.map(({ text }) => text);
  return [
    ...exceptions.filter((exception) => !isBacklog(exception)).map(({ text }) => text),
    `${formatRange(first, last)}  missing`,
    `  The seals end on ${head?.day}, and ${formatCount(backlog.length)} later ones are due.`,
    "  Either the witness is behind, as it is for some hours after a long import, or the newest seals were removed.",
  ];
}

const formatResolvedFinding = (finding: ResolvedFinding): string =>
  formatFinding({
    ...finding,
    message: `${finding.message} Found at ${finding.foundAt}, and mended by ${finding.mendedAt}.`,
  });

/** Each line is escaped separately, so that a line break in `by` or `reason` cannot start a line of the output. */
function formatErasure({
  order,
  by,
  reason,
  firstErasedAt,
  lastErasedAt,
  rows,
  rowsKept,
  days,
}: ErasureSummary): string {
  const spans = toDaySpans(days.map(({ day }) => day));
  const listed = spans.slice(0, MAX_ERASURE_SPANS).map(({ from, to }) => formatRange(from, to));
  const omittedFrom = spans[MAX_ERASURE_SPANS]?.from;
  if (omittedFrom) {
    const omittedCount = formatCount(days.filter(({ day }) => day >= omittedFrom).length);
    listed.push(`and ${omittedCount} more up to ${days.at(-1)?.day}, which \`verify --json\` lists`);
  }
  const kept = rowsKept > 0 ? `; the checked rows still include ${formatCount(rowsKept)} of them` : "";
  const lines = [
    `${order}  ${formatQuantity(rows, "row")} on ${formatQuantity(days.length, "day")}${kept}`,
    `  By      ${by}`,
    `  Reason  ${reason}`,
    `  Erased  ${formatRange(firstErasedAt, lastErasedAt)}`,
    `  Days    ${listed.join(", ")}`,
  ];
  return lines.map(escapeText).join("\n");
}

const formatRange = (first: Day, last: Day): string => (first === last ? first : `${first} to ${last}`);

function listSummaryRows(summary: Summary): string[][] {
  const { period, sources, head, report, findings } = summary;
  const ending = period?.endsWithCopy ? ", where the copy ends; later days were not looked for" : "";
  const verdicts = Object.entries(summary.verdicts).map(([verdict, count]) => `${formatCount(count)} ${verdict}`);
  return [
    ["Period", period ? `${formatRange(period.firstDay, period.lastDay)} (UTC)${ending}` : "no days"],
    ["Key", summary.key],
    ...summary.retiredKeys.map(({ key, lastDay }) => [
      "Retired key",
      `${key}, ${lastDay ? `up to ${lastDay}` : "which sealed no day"}`,
    ]),
    ["Seals checked", `${formatCount(summary.sealsChecked)}, from ${sources.sink}`],
    ...(sources.mirror === null ? [] : [["Compared with", `the mirror in ${sources.mirror}`]]),
    [
      "Rows checked",
      sources.rows === null ? "none (seals only)" : `${formatCount(summary.rowsChecked)}, from ${sources.rows}`,
    ],
    ["Days", verdicts.join(", ") || "none"],
    [
      "Backfilled",
      `${formatQuantity(summary.backfilledDays, "day")} sealed from history, when the witness was started`,
    ],
    ["Late", `${formatQuantity(summary.lateDays, "day")} sealed after the due time`],
    ...(summary.rowsErased > 0 ? [["Erased", `${formatQuantity(summary.rowsErased, "row")}, on signed orders`]] : []),
    ...(summary.timestamps
      ? [["Timestamps", `${formatQuantity(summary.timestamps.stamped, "day")} shown to have been sealed in time`]]
      : []),
    [
      "Exceptions",
      `${formatCount(findings.open)} open, ${formatCount(findings.acknowledged)} acknowledged, ${formatCount(summary.mended.length)} mended`,
    ],
    ["Newest seal", head ? `${head.day}, SHA-256 ${head.seal}` : "none"],
    ["Last report", report ? `run ${report.run} at ${report.ranAt}` : "none"],
    ["Checked at", summary.checkedAt],
  ];
}
