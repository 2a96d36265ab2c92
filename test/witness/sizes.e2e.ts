import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  expectOneChain,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getWindowThrough,
  listNamedRows,
  listVerdicts,
} from "./direct-access.ts";
import { computePlainDigests, runUntilSealed } from "./sizes.ts";

// The cases of budgets.e2e.ts at full size, under the limits of Workers Paid.

const log = useLog({ inMemory: true });
const DATE = getRelativeDay(-12);
const readPartDigests = async (date) => (await log.readSeal(date)).parts.map(({ digest }) => digest);
const SLOW = { timeout: 600_000 };

test("a day of 250,000 rows is sealed completely, and a change to its last row is named", SLOW, async () => {
  await log.seedDays(DATE, 250_000);
  await log.sealThrough(DATE);
  expect((await log.readSeal(DATE)).integrity.entries).toBe(250_000);
  expect(await readPartDigests(DATE)).toEqual(await computePlainDigests(log, DATE));
  expect(await log.verifyWindow(getDayWindow(DATE))).toMatchObject({ ok: true, days: [{ rows: 250_000 }] });
  await alterRow(log, getRowId(DATE, 249_999));
  await log.runDailyAfter(DATE);
  expect(listNamedRows((await log.readReport()).findings)).toEqual([`altered ${getRowId(DATE, 249_999)}`]);
});

test("a day of 10,001 rows of 16 KiB is sealed completely, and verified over two requests", {
  ...SLOW,
  ...ON_WORKERD,
}, async () => {
  await log.seedDays(DATE, 10_001, { detailBytes: 16_384 });
  await log.sealThrough(DATE);
  expect(await readPartDigests(DATE)).toEqual(await computePlainDigests(log, DATE, 500));
  expect(await log.verifyWindow(getDayWindow(DATE))).toMatchObject({ ok: true, pages: 2, days: [{ rows: 10_001 }] });
});

test("three years are sealed, verified, found wiped, and trimmed", SLOW, async () => {
  const first = getRelativeDay(-12 - 1095);
  await log.seedDays(first, 3, { days: 1096 });
  await log.configureWitness({ WITNESS_SINCE: DATE, AUDIT_RETENTION_DAYS: "30" });
  await log.imposeLimits({ listLength: 300, isLocked: true });
  expect(await runUntilSealed(log, DATE)).toBe(2);
  await expectOneChain(log, first, DATE);
  expect(await log.verifyWindow(getWindowThrough(DATE))).toMatchObject({ ok: true, days: { length: 1096 } });
  expect(listVerdicts(await fetchWitnessDays(log, getWindowThrough(DATE)))).toEqual(Array(1096).fill("intact"));

  await log.runSql("DELETE FROM audit_log WHERE id NOT LIKE '%0'");
  expect(await log.verifyWindow(getWindowThrough(DATE))).toMatchObject({ ok: false, findings: { length: 1096 } });
  expect(await log.runDailyAfter(DATE)).toContain("1,096 findings open.");
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect(await log.runDailyAfter(getRelativeDay(-5))).toBeNull();
  const [{ oldest }] = await log.runSql("SELECT min(at) AS oldest FROM audit_log");
  expect(oldest.slice(0, 10)).toBe(getRelativeDay(-34));
  expect(await log.runDailyAfter(getRelativeDay(-4))).toBeNull();
  expect((await log.verifyWindow(getWindowThrough(getRelativeDay(-4)))).ok).toBe(true);
});

test("a day that takes several runs is sealed though the database cannot count it in time", async () => {
  await log.seedDays(DATE, 150_000);
  await log.configureWitness({ WITNESS_SINCE: DATE, WITNESS_QUERY_BUDGET: "20" });
  let rejectedCount = 0;
  await log.interceptCalls(({ worker, sql }) => {
    const isCount = worker === "witness" && sql?.some((text) => text.includes("unattributed"));
    return isCount && ++rejectedCount ? { error: "D1 DB exceeded its CPU time limit and was reset." } : null;
  });
  expect([(await runUntilSealed(log, DATE)) > 1, rejectedCount > 0]).toEqual([true, true]);
  expect([(await log.readSeal(DATE)).integrity.entries, (await log.verifyWindow(getWindowThrough(DATE))).ok]).toEqual([
    150_000,
    true,
  ]);
});
