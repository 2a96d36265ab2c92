import type { Finding } from "../sink/documents/finding.ts";
import { getDayEnd, getDayStart } from "../sink/encoding/days.ts";
import { formatQuantity } from "../sink/encoding/quantities.ts";
import { pairMoves } from "../sink/findings/moves.ts";
import type { AuditClient } from "../workers/client/client.ts";
import { fetchNewestReport } from "./newest-report.ts";
import { warn } from "./terminal.ts";
import { exitAfterFlush, withTimeout } from "./timeout.ts";

/** Measured from the start of the command, so a command that runs longer than this never waits for the report. */
const REPORT_TIMEOUT_MS = 2000;
const MAX_LISTED_FINDINGS = 3;

interface TimeWindow {
  since?: string | undefined;
  until?: string | undefined;
}

/**
 * Runs `readRows`, which must be the rest of the command, while fetching the witness's newest report, and warns if
 * `window` has an open finding. The warning comes last, or on arrival with `isStreaming`. Any failure to fetch the
 * report is ignored, including the 403 that a member gets whether or not a finding is open.
 */
export async function withFindingsWarning(
  client: AuditClient,
  window: TimeWindow,
  readRows: () => Promise<void>,
  { isStreaming = false } = {},
): Promise<void> {
  let warning: string | null = null;
  const lookup = fetchNewestReport(client).then((report) => {
    const text = formatFindingsWarning(report?.findings ?? [], window);
    if (text && isStreaming) warn(text);
    else warning = text;
  });
  const settled = withTimeout(lookup, REPORT_TIMEOUT_MS).catch(() => {});
  try {
    await readRows();
    await settled;
    if (warning) warn(warning);
  } finally {
    exitAfterFlush();
  }
}

/** Returns null if none of `findings` affects the window. One that belongs to no day affects every window. */
export function formatFindingsWarning(findings: Finding[], { since = "", until = "~" }: TimeWindow): string | null {
  // A row that is backdated to before the log began lies outside its finding's day.
  const isRelevant = ({ day, rows }: Finding): boolean =>
    day === null ||
    (getDayEnd(day) > since && getDayStart(day) < until) ||
    rows.some(({ at }) => at >= since && at < until);
  const others = findings.filter((finding) => !isRelevant(finding));
  const relevant = pairMoves(findings.filter(isRelevant), { findings: others, isShown: () => false });
  if (relevant.length === 0) return null;
  const labels = [...new Set(relevant.map(({ kind, day }) => (day === null ? kind : `${kind} on ${day}`)))];
  const listed = labels.slice(0, MAX_LISTED_FINDINGS).join(", ");
  const omitted = labels.length > MAX_LISTED_FINDINGS ? " and others" : "";
  return `Warning: this window has ${formatQuantity(relevant.length, "open finding")} (${listed}${omitted}). Its rows may differ from what was recorded. Run \`signpost-audit verify\`.`;
}
