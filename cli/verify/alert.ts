import type { Report } from "../../sink/documents/report.ts";
import { countDaysBetween, type Day, EMPTY_DAY, formatDay } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { fetchNewestReport } from "../newest-report.ts";
import { withTimeout } from "../timeout.ts";
import type { Summary } from "./summary.ts";

const CHECK_TIMEOUT_MS = 120_000;
/** Each request may post an alert, so failing days this close share one, at the cost of checking those between. */
const MAX_GAP_DAYS = 31;

type Failure = Pick<Summary, "reasons" | "otherFindings" | "checkedAt">;

interface DayRange {
  day: Day;
  through: Day;
}

/** Asks the witness to check what a verification found. Returns a message about the outcome, and never rejects. */
export async function requestAlert(client: AuditClient, failingDays: Day[], failure: Failure): Promise<string> {
  const runChecks = async (): Promise<Report | null> => {
    for (const range of planChecks(failingDays, failure)) await client.check(range);
    return fetchNewestReport(client);
  };
  try {
    return describeCoverage(await withTimeout(runChecks(), CHECK_TIMEOUT_MS), failingDays, failure);
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    return `The request for a witness check failed, so there may have been no alert: ${cause}`;
  }
}

/** Returns the bodies of the requests to POST /api/witness/check. */
export function planChecks(failingDays: Day[], { reasons, otherFindings, checkedAt }: Failure): DayRange[] {
  const outsideDays = { day: EMPTY_DAY, through: EMPTY_DAY };
  // With the wrong key pinned every day fails, and the witness would read the whole log for nothing.
  if (reasons.some(({ code }) => code === "wrong-key")) return [outsideDays];
  const today = formatDay(Date.parse(checkedAt));
  const days = [...failingDays, ...otherFindings.map(({ day }) => day)];
  // The API rejects a day that has not begun, which only a foreign object can name.
  const pastDays = days.filter((day): day is Day => day !== null && day <= today).sort();
  const ranges: DayRange[] = [];
  for (const day of pastDays) {
    const range = ranges.at(-1);
    if (range && countDaysBetween(range.through, day) <= MAX_GAP_DAYS) range.through = day;
    else ranges.push({ day, through: day });
  }
  return ranges.length === 0 || pastDays.length < days.length ? [...ranges, outsideDays] : ranges;
}

/** Compares the failure with the report that the witness has after its checks. */
function describeCoverage(report: Report | null, failingDays: Day[], { otherFindings }: Failure): string {
  const findings = report?.findings ?? [];
  const reportedDays = new Set(findings.map(({ day }) => day));
  const reportedIds = new Set(findings.flatMap(({ id, subject }) => [id, subject]));
  // The witness reports the days after its newest seal as one `overdue` alert, and not as findings.
  const isOverdue = (day: Day): boolean =>
    day > (report?.head?.day ?? "") && (report?.notices.some(({ code }) => code === "overdue") ?? false);
  const dayCount = failingDays.filter((day) => !reportedDays.has(day) && !isOverdue(day)).length;
  const findingCount = otherFindings.filter(({ id }) => !reportedIds.has(id)).length;
  const unreported = [
    dayCount > 0 && formatQuantity(dayCount, "failing day"),
    findingCount > 0 && `${formatQuantity(findingCount, "finding")} outside the days`,
  ].filter(Boolean);
  return unreported.length === 0 && report?.status === "alert"
    ? "The witness has reported the failure, so `signpost-audit status` fails too."
    : `The witness has not reported ${unreported.join(" and ") || "the failure"}. Do not rely on an alert: tell the log's owner.`;
}
