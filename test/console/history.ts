import { expect } from "vitest";
import { getRelativeDay } from "../harness/days.ts";

export const LONG_HISTORY_DAYS = 400;
export const TAMPERED_DAY = getRelativeDay(-5);
export const ALTERED_ID = `${TAMPERED_DAY}-0000003`;
export const DELETED_ID = `${TAMPERED_DAY}-0000005`;
export const INSERTED_ID = "aud_00000000-0000-4000-8000-000000000000";

/** A past day for seeded rows, and the URL fragment of the Log page for that day. */
export const DAY = getRelativeDay(-3);
export const DAY_LOG_HASH = `#/log?since=${DAY}&until=${getRelativeDay(-2)}`;

/** Formats `date` as `1 Jan 2027`, without using the console's code. */
export function formatDate(date) {
  const [, dayOfMonth, month, year] = new Date(date).toUTCString().split(" ");
  return `${Number(dayOfMonth)} ${month} ${year}`;
}

/** Runs today's daily run. In the first hour of a UTC day it leaves yesterday pending. */
export const runDailyNow = (log) => log.runDailyAfter(getRelativeDay(-1));

/** Starts the witness, whose first daily run seals every finished day. */
async function sealAllDays(log) {
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1) });
  expect(await runDailyNow(log)).toBeNull();
}

/** Seals over a year of days. Row counts are higher on weekdays and grow over time, and a few rows are unattributed. */
export async function sealLongHistory(log) {
  await log.seedDays(getRelativeDay(-LONG_HISTORY_DAYS - 1), 40, { days: LONG_HISTORY_DAYS + 1 });
  await log.runSql(
    `DELETE FROM audit_log WHERE CAST(substr(id, -7) AS INTEGER) >= iif(strftime('%w', at) IN ('0', '6'), 7, 34)
       + CAST(julianday(date(at)) AS INTEGER) * 37 % 11 * iif(strftime('%w', at) IN ('0', '6'), 0.3, 0.6)
       - iif(strftime('%w', at) IN ('0', '6'), 0, (julianday(?) - julianday(at)) / 22)`,
    getRelativeDay(0),
  );
  await log.runSql(
    "UPDATE audit_log SET actor = '[redacted]' WHERE at < ? AND strftime('%j', at) % 47 = 0 AND substr(id, -7) < '0000002'",
    getRelativeDay(-30),
  );
  await log.sealThrough(getRelativeDay(-2));
  await runDailyNow(log);
}

/** Seals eight rows on each of the last 13 days: enough for `tamperWithRows` and for moving a week back from its day. */
export async function sealTwoWeeks(log) {
  await log.seedDays(getRelativeDay(-13), 8, { days: 13 });
  await sealAllDays(log);
}

export async function tamperWithRows(log) {
  await log.runSql("UPDATE audit_log SET actor = 'someone-else' WHERE id = ?", ALTERED_ID);
  await log.runSql("DELETE FROM audit_log WHERE id = ?", DELETED_ID);
  await log.seedRows({ id: INSERTED_ID, at: `${TAMPERED_DAY}T12:00:00.000Z` });
}

/** Seals four rows on each day from six to three days ago. */
export async function sealShortHistory(log) {
  await log.seedDays(getRelativeDay(-6), 4, { days: 4 });
  await sealAllDays(log);
}
