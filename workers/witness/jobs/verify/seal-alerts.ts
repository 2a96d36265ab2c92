import { type Alert, getCheckTimes, type Report } from "../../../../sink/documents/report.ts";
import { isLate } from "../../../../sink/documents/seal.ts";
import { DAY_MS, type Day, formatTime, getDayEnd, maxTime } from "../../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../../sink/encoding/quantities.ts";
import { listChainDays } from "../../../../sink/trust/chain.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import type { ReportDraft } from "../../core/job.ts";

const MAX_UNCHECKED_DAYS = 2;

/** Returns the alerts about seals that `latest` had not checked, and about days that are overdue for a check. */
export function createSealAlerts(draft: ReportDraft, latest: Report | undefined, checks: DayCheck[]): Alert[] {
  const previousTimes = getCheckTimes(latest);
  const newSeals = checks
    .flatMap(({ seal, nextPart }) => (seal && nextPart === null && !previousTimes.has(seal.body.day) ? seal.body : []))
    .sort((a, b) => (a.day < b.day ? -1 : 1));
  const unattributed = newSeals.filter(({ integrity }) => integrity.unattributed > 0);
  const unattributedRows = unattributed.reduce((sum, { integrity }) => sum + integrity.unattributed, 0);
  const late = newSeals.filter(isLate);
  // A seal from today may be that of a concurrent run, whose report is still to come.
  const unreported = newSeals.find(
    ({ sealedAt }) => sealedAt > (latest?.ranAt ?? "") && sealedAt < draft.ranAt.slice(0, 10),
  );
  const staleDays = listStaleDays(draft);

  const alerts: (Alert | false | undefined)[] = [
    unattributedRows > 0 && {
      code: "unattributed",
      text: `${formatQuantity(unattributedRows, "newly sealed row")} without an actor, from ${unattributed[0]?.day} on.`,
    },
    late.length > 0 && {
      code: "late",
      text: `${formatQuantity(late.length, "day")} sealed late, from ${late[0]?.day} on.`,
    },
    staleDays.length > 0 && {
      code: "unchecked",
      text: `${formatQuantity(staleDays.length, "day")} not checked for ${MAX_UNCHECKED_DAYS} days, the first being ${staleDays[0]}.`,
    },
    unreported && {
      code: "unreported",
      text: `The run of ${unreported.sealedAt} left no report: it stopped early, or its report was removed.`,
    },
  ];
  return alerts.flatMap((alert) => alert || []);
}

function listStaleDays(draft: ReportDraft): Day[] {
  const { head, firstDay, witnessSince, ranAt } = draft;
  const checkTimes = getCheckTimes(draft);
  const staleBefore = formatTime(Date.parse(ranAt) - MAX_UNCHECKED_DAYS * DAY_MS);
  const isStale = (day: Day): boolean => (checkTimes.get(day) ?? getDayEnd(maxTime(day, witnessSince))) < staleBefore;
  return listChainDays({ firstDay, tip: head }).filter(isStale);
}
