import { beforeEach, describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  buildRepeatSql,
  expectOneChain,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getWindowThrough,
  listKinds,
  listNamedRows,
  readNoticeCodes,
  sha256,
} from "./direct-access.ts";
import { computePlainDigests, fetchOwnerDigests, runUntilSealed } from "./sizes.ts";

const log = useLog({ inMemory: true });
const DATE = getRelativeDay(-5);

async function limitQueries(queries) {
  await log.imposeLimits({ queries });
  await log.configureWitness({ WITNESS_QUERY_BUDGET: String(queries) });
}

test(
  "at 9,999, 10,000 and 10,001 rows, the seal, the owner and node:crypto give the same digests",
  ON_WORKERD,
  async () => {
    await log.seedDays(getRelativeDay(-7), 10_001, { days: 3 });
    await log.runSql(
      "DELETE FROM audit_log WHERE id IN (?, ?, ?)",
      getRowId(getRelativeDay(-7), 0),
      getRowId(getRelativeDay(-7), 1),
      getRowId(getRelativeDay(-6), 0),
    );
    await log.runSql("UPDATE audit_log SET target = ? WHERE target = 'note-5'", '"\\\n\0\x7fé\u2028😀');
    await log.sealThrough(DATE);
    for (const [offset, rows] of [[9999], [10_000], [10_000, 1]].entries()) {
      const date = getRelativeDay(offset - 7);
      const { digest, parts } = await log.readSeal(date);
      const plain = await computePlainDigests(log, date);
      expect(parts).toMatchObject(rows.map((count, index) => ({ rows: count, digest: plain[index] })));
      expect(await fetchOwnerDigests(log, date)).toEqual(plain);
      expect(digest).toBe(rows.length === 1 ? plain[0] : sha256(`${plain[0]}\n${plain[1]}\n`));
    }
    const reads = [];
    await log.interceptCalls(({ op, key }) => void (op === "get" && reads.push(key)));
    expect((await log.verifyWindow(getWindowThrough(DATE))).ok).toBe(true);
    expect(reads.filter((key) => key.startsWith("fingerprints/"))).toEqual([]);
  },
);

test("a day of 16 KiB rows after narrow ones is sealed completely", async () => {
  await log.seedDays(DATE, 400, { detailBytes: 16_384 });
  await log.runSql("UPDATE audit_log SET detail = NULL WHERE id < ?", getRowId(DATE, 50));
  await log.sealThrough(DATE);
  expect((await log.readSeal(DATE)).parts).toMatchObject([
    { rows: 400, digest: (await computePlainDigests(log, DATE))[0] },
  ]);
  await alterRow(log, getRowId(DATE, 399));
  expect(listNamedRows((await log.verifyWindow(getDayWindow(DATE))).findings)).toEqual([
    `altered ${getRowId(DATE, 399)}`,
  ]);
});

test("a backlog makes progress on every run and is finished, even where the budget does not know the limit", async () => {
  await log.seedDays(getRelativeDay(-44), 1, { days: 40 });
  await log.configureWitness({ WITNESS_SINCE: DATE });
  await log.imposeLimits({ queries: 20 });
  expect(await log.runDailyAfter(DATE)).toContain("Set WITNESS_QUERY_BUDGET");
  // Two queries read D1's clock and the oldest row. Each of the other 18 seals one day.
  expect((await log.readReport()).head.day).toBe(getRelativeDay(-27));
  await limitQueries(20);
  expect(await runUntilSealed(log, DATE)).toBe(2);
  await expectOneChain(log, getRelativeDay(-44), DATE);
  expect(await log.readReport()).toMatchObject({ status: "ok" });
});

/** The witness then falls back to smaller reads, which take more queries, so a small log exceeds a small budget. */
const rejectLargeReads = () =>
  log.interceptCalls(({ sql }) => (sql?.[0].includes("group_concat") ? { error: "D1 DB is overloaded." } : null));

describe("with the budget to check a few days per run", () => {
  const DAYS = Array.from({ length: 12 }, (_, index) => getRelativeDay(index - 50));
  const LAST = DAYS[11];
  const listDaysCheckedAt = async (time) =>
    (await fetchWitnessDays(log, getWindowThrough(LAST))).days.flatMap((day, index) =>
      day.checkedAt === time ? index : [],
    );

  beforeEach(async () => {
    await log.seedDays(DAYS[0], 1, { days: 12 });
    await log.sealThrough(LAST);
  });

  test("a run takes the newest day and open findings, then the last seven, longest unchecked first", async () => {
    await alterRow(log, getRowId(DAYS[2], 0));
    await log.runDailyAfter(LAST);
    await Promise.all([limitQueries(24), rejectLargeReads()]);
    const order = [];
    for (const time of ["04:00:00", "05:00:00"]) {
      await log.runDailyAfter(LAST, time);
      order.push(await listDaysCheckedAt(`${getRelativeDay(-38)}T${time}.000Z`));
    }
    expect(order).toEqual([
      [2, 5, 6, 11],
      [2, 7, 8, 11],
    ]);
  });

  test("a day unchecked for over two days alerts, and the runs eventually check it", async () => {
    const readsOldDay = ({ sql, params }) => sql?.[0].includes("group_concat") && `${params}`.includes(DAYS[4]);
    await log.interceptCalls((call) => (readsOldDay(call) ? { error: "The store is down." } : null));
    await alterRow(log, getRowId(DAYS[4], 0));
    await log.runDailyAfter(getRelativeDay(-37));
    expect(await readNoticeCodes(log)).not.toContain("unchecked");
    await log.runDailyAfter(getRelativeDay(-36));
    expect(await readNoticeCodes(log)).toContain("unchecked");

    await Promise.all([limitQueries(40), rejectLargeReads()]);
    for (let runs = 0; (await readNoticeCodes(log)).includes("unchecked"); runs++) {
      expect(runs).toBeLessThan(6);
      await log.runDailyAfter(getRelativeDay(-36), `0${runs + 4}:00:00`);
    }
    expect(listNamedRows((await log.readReport()).findings)).toEqual([`altered ${getRowId(DAYS[4], 0)}`]);
  });
});

test("a budget too small for one part says so, in sealing and in checking", async () => {
  await log.seedDays(DATE, 20);
  await log.runSql(`UPDATE audit_log SET detail = ${buildRepeatSql(1_500_000, 120)}`);
  await log.configureWitness({ WITNESS_SINCE: DATE });
  await limitQueries(20);
  expect(await log.runDailyAfter(DATE)).toContain("sealing is stuck");
  await limitQueries(1000);
  await log.runDailyAfter(DATE);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await limitQueries(20);
  await log.runDailyAfter(DATE);
  expect(await log.runDailyAfter(DATE)).toContain("checking is stuck");
});

test("a day too large for one run is sealed and checked over several runs, and verified over several requests", async () => {
  const ENDS = [getRowId(DATE, 0), getRowId(DATE, 89_999)];

  await log.seedDays(DATE, 90_000, { detailBytes: 12 });
  await log.configureWitness({ WITNESS_SINCE: DATE });
  await Promise.all([limitQueries(20), rejectLargeReads()]);
  expect(await runUntilSealed(log, DATE)).toBe(2);
  // The run that finished the seal began to verify it, and the next one completes that.
  expect((await log.readReport()).resume.day).toBe(DATE);
  await log.runDailyAfter(DATE, "03:10:00");
  expect((await log.readReport()).resume).toBeNull();
  await log.interceptCalls(null);
  expect((await log.readSeal(DATE)).parts.map(({ digest }) => digest)).toEqual(await fetchOwnerDigests(log, DATE));

  // No run loses what another found.
  await Promise.all([...ENDS.map((id) => alterRow(log, id)), rejectLargeReads()]);
  const found = [];
  for (const time of ["04:00:00", "05:00:00"]) {
    await log.runDailyAfter(DATE, time);
    const { findings, resume } = await log.readReport();
    found.push([listNamedRows(findings), resume?.day]);
  }
  expect(found).toEqual([
    [[`altered ${ENDS[0]}`], DATE],
    [ENDS.map((id) => `altered ${id}`), undefined],
  ]);

  // The last request fails the day for what only the first one found.
  await Promise.all([log.interceptCalls(null), log.imposeLimits({})]);
  await alterRow(log, ENDS[1], "user-4");
  await log.runSql("DELETE FROM audit_log WHERE id < ?", getRowId(DATE, 50_000));
  const { ok, days, findings, pages } = await log.verifyWindow(getDayWindow(DATE));
  expect([ok, pages, findings.flatMap(({ rows }) => rows).length]).toEqual([false, 2, 50_000]);
  expect(days).toMatchObject([{ partial: true }, { verdict: "tampered", failing: true, rows: 40_000, findings: [] }]);
});

test("a flood of inserted rows is a finding that cannot be acknowledged, and is read only so far", async () => {
  await log.sealThrough(DATE);
  await log.seedDays(DATE, 16_000);
  await log.runSql("UPDATE audit_log SET id = id || printf('%.*c', 490, 'x')");
  await log.runDailyAfter(DATE);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect(await log.runDailyAfter(DATE)).toBe("1 finding open.");
  const { findings } = await log.readReport();
  expect(listKinds(findings)).toEqual(["flooded"]);
  expect(findings[0].count).toBeLessThan(16_000);
});
