import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  backdateFutureDay,
  countRowsOn,
  deleteRow,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getWindowThrough,
  interleaveAtCall,
  isPut,
  listKinds,
  listNamedRows,
  listVerdicts,
  readNoticeCodes,
  snapshotRows,
} from "./direct-access.ts";

const log = useLog({ inMemory: true });
const DAYS = [-20, -19, -18, -17].map(getRelativeDay);
const LAST = DAYS[3];
/** The run after this day is the first a week past the announcement. It keeps LAST and nothing older. */
const DUE = getRelativeDay(-10);

const countRowsByDay = () => Promise.all(DAYS.map((date) => countRowsOn(log, date)));
const fetchVerdicts = async () => listVerdicts(await log.verifyWindow(getWindowThrough(LAST))).join(" ");
const isTrim = ({ sql }) => sql?.[0].startsWith("DELETE");
const setRetention = (days) => log.configureWitness({ AUDIT_RETENTION_DAYS: days });

async function announceRetention() {
  await log.seedDays(DAYS[0], 3, { days: 4 });
  await setRetention("8");
  await log.sealThrough(LAST);
}

test("a retention is announced, trims a week later, and its days then read expired", ON_WORKERD, async () => {
  await announceRetention();
  expect((await log.readReport()).notices).toEqual([
    { code: "retention", text: expect.stringContaining(getRelativeDay(-9)) },
  ]);
  await log.runDailyAfter(getRelativeDay(-11));
  expect([await countRowsByDay(), await readNoticeCodes(log)]).toEqual([[3, 3, 3, 3], ["late"]]);

  expect(await log.runDailyAfter(DUE)).toBeNull();
  expect(await countRowsByDay()).toEqual([0, 0, 0, 3]);
  expect(await log.copies.list()).toEqual([expect.stringContaining(`rows/${LAST}/`)]);
  expect(await log.owner.witness()).toMatchObject({ expiredBefore: LAST, retention: { days: 8, announced: null } });
  expect(await fetchVerdicts()).toBe("expired expired expired intact");
  expect(listVerdicts(await fetchWitnessDays(log, getWindowThrough(LAST))).join(" ")).toBe(
    "expired expired expired intact",
  );
  expect([
    (await log.verifyWindow(getWindowThrough(LAST))).ok,
    (await log.verifyWindow(getDayWindow(DAYS[0]))).ok,
  ]).toEqual([true, false]);
  const { rows } = await log.owner.page({ action: "audit.trim" });
  expect(rows.map(({ actor, target }) => `${actor} ${target}`).sort()).toEqual(
    DAYS.slice(0, 3).map((date) => `witness ${date}`),
  );
  expect(await log.runDailyAfter(DUE, "04:00:00")).toBeNull();
});

test("the same rows deleted by SQL read tampered, and do not expire", async () => {
  await announceRetention();
  await log.runSql("DELETE FROM audit_log WHERE at < ?", LAST);
  expect(await log.runDailyAfter(DUE)).toContain("3 findings open.");
  expect((await log.readReport()).expiredBefore).toBeNull();
  expect(await fetchVerdicts()).toBe("tampered tampered tampered intact");
});

test("a day with an open finding delays the trim of itself and the later days, until that is acknowledged", async () => {
  await announceRetention();
  await alterRow(log, getRowId(DAYS[1], 0));
  await log.runDailyAfter(DUE);
  expect([await countRowsByDay(), await fetchVerdicts()]).toEqual([[0, 3, 3, 3], "expired tampered intact intact"]);

  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect(await log.runDailyAfter(DUE)).toBeNull();
  expect(await log.runDailyAfter(DUE)).toBeNull();
  expect([await countRowsByDay(), await fetchVerdicts()]).toEqual([[0, 0, 0, 3], "expired expired expired intact"]);
  expect((await log.verifyWindow(getDayWindow(DAYS[1]))).ok).toBe(false);
});

test("a row that was dated ahead delays the trim of the day that it now belongs to", async () => {
  await announceRetention();
  await log.seedRows({ id: "ahead", at: `${getRelativeDay(9)}T00:00:00.000Z` });
  await log.runDailyAfter(LAST);
  await backdateFutureDay(log, getRelativeDay(9), getRelativeDay(-16));
  await setRetention("1");
  await log.runDailyAfter(LAST);
  await log.runDailyAfter(DUE);
  const { expiredBefore, findings } = await log.readReport();
  expect([expiredBefore, listNamedRows(findings), await countRowsOn(log, getRelativeDay(-16))]).toEqual([
    getRelativeDay(-16),
    ["future ahead"],
    1,
  ]);
});

test("a row put into a trimmed day is a finding and is kept, and trimmed rows that come back are trimmed again", async () => {
  await announceRetention();
  const restoreRows = await snapshotRows(log);
  await log.runDailyAfter(DUE);
  await restoreRows();
  await log.seedRows({ id: "planted", at: `${DAYS[1]}T12:00:00.000Z` });
  expect(await log.runDailyAfter(DUE)).toBe("1 finding open.");
  expect([await countRowsByDay(), await fetchVerdicts()]).toEqual([[0, 4, 0, 3], "expired tampered expired intact"]);
});

describe("a trim that stops", () => {
  const crash = { error: "The store is down." };
  async function runWithFaults(getFault) {
    await log.interceptCalls(getFault);
    expect(await log.runDailyAfter(DUE)).toContain(crash.error);
    await log.interceptCalls(null);
  }

  test("before its report is stored deletes nothing", async () => {
    await announceRetention();
    await runWithFaults((call) => (isPut("runs/")(call) ? crash : null));
    expect([await countRowsByDay(), await fetchVerdicts()]).toEqual([[3, 3, 3, 3], "intact intact intact intact"]);
  });

  test.each([
    ["lost", false],
    ["done but reported failed", true],
  ])("midway, with a delete %s, raises no finding and is resumed", async (_, stored) => {
    // More days than one batch deletes.
    await log.seedDays(getRelativeDay(-62), 1, { days: 42 });
    await announceRetention();
    let trims = 0;
    await runWithFaults((call) => (isTrim(call) && ++trims === (stored ? 1 : 2) ? { ...crash, stored } : null));
    expect([await countRowsOn(log, getRelativeDay(-62)), await countRowsByDay()]).toEqual([0, [3, 3, 3, 3]]);
    expect(await log.verifyWindow(getWindowThrough(LAST))).toMatchObject({ ok: true, findings: [] });
    expect(await log.runDailyAfter(DUE)).toBeNull();
    expect(await countRowsByDay()).toEqual([0, 0, 0, 3]);
  });

  test("leaves rows whose change is a finding, which deleting them does not close", async () => {
    await announceRetention();
    await runWithFaults((call) => (isTrim(call) ? crash : null));
    await alterRow(log, getRowId(DAYS[0], 1));
    await log.runDailyAfter(DUE);
    expect(await countRowsByDay()).toEqual([3, 0, 0, 3]);
    await deleteRow(log, getRowId(DAYS[0], 1));
    expect(await log.runDailyAfter(DUE)).toBe("1 finding open.");
    expect(await fetchVerdicts()).toBe("tampered expired expired intact");
  });
});

describe("a trim that comes between reading the report and reading the rows raises no alarm", () => {
  const readsFirstDay = ({ sql, params }) => sql?.[0].includes("json_array") && `${params}`.includes(DAYS[1]);
  const runTrim = () => log.runDailyAfter(DUE, "03:00:01");

  test("in a verify", async () => {
    await announceRetention();
    const [result] = await interleaveAtCall(log, readsFirstDay, runTrim, () =>
      log.verifyWindow(getWindowThrough(LAST)),
    );
    expect([result.ok, ...listVerdicts(result)]).toEqual([true, "expired", "expired", "expired", "intact"]);
  });

  test("in a racing run", async () => {
    await announceRetention();
    expect(await interleaveAtCall(log, readsFirstDay, runTrim, () => log.runDailyAfter(DUE))).toEqual([null, null]);
    expect(await countRowsByDay()).toEqual([0, 0, 0, 3]);
  });
});

test("a mistyped value trims nothing and says why", async () => {
  await announceRetention();
  for (const value of ["0", "-1", "30d", "1.5", "1e1", "off"]) {
    await setRetention(value);
    expect(await log.runDailyAfter(DUE)).toContain(`AUDIT_RETENTION_DAYS is "${value}", so nothing is trimmed`);
  }
  const { expiredBefore, problems, findings } = await log.owner.witness();
  expect([await countRowsByDay(), expiredBefore, listKinds(findings)]).toEqual([[3, 3, 3, 3], null, []]);
  expect(problems).toEqual([expect.stringContaining("AUDIT_RETENTION_DAYS")]);
});

test("a longer retention holds at once, a shorter one waits a week, and none trims nothing", async () => {
  await announceRetention();
  const runWithRetention = async (days, date) => {
    await setRetention(days);
    await log.runDailyAfter(date);
    return [await countRowsByDay(), (await readNoticeCodes(log)).includes("retention")];
  };
  expect(await runWithRetention("10", DUE)).toEqual([[0, 3, 3, 3], false]);
  expect(await runWithRetention("12", getRelativeDay(-9))).toEqual([[0, 3, 3, 3], false]);
  expect(await runWithRetention("1", getRelativeDay(-8))).toEqual([[0, 3, 3, 3], true]);
  expect(await runWithRetention("1", getRelativeDay(-7))).toEqual([[0, 0, 3, 3], false]);
  expect(await runWithRetention(null, getRelativeDay(-3))).toEqual([[0, 0, 3, 3], false]);
});
