import { beforeEach, describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  deleteRow,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getSealKey,
  getWindowThrough,
  listKinds,
  listNamedRows,
  readNoticeCodes,
  snapshotRows,
} from "./direct-access.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND, THIRD, FOURTH, FIFTH] = [-8, -7, -6, -5, -4].map(getRelativeDay);
const readRowTime = async (id) => (await log.runSql("SELECT at FROM audit_log WHERE id = ?", id))[0].at;

describe("a database restored to an earlier copy", () => {
  test("is reported as a restore, passes once acknowledged, and alerts on a further change", async () => {
    await log.seedDays(FIRST, 6, { days: 2 });
    await log.runSql("CREATE TABLE afternoon AS SELECT * FROM audit_log WHERE id > ?", getRowId(SECOND, 3));
    await log.runSql("DELETE FROM audit_log WHERE id IN (SELECT id FROM afternoon)");
    const about = await readRowTime(getRowId(SECOND, 3));
    const restore = await snapshotRows(log);
    await log.runSql("INSERT INTO audit_log SELECT * FROM afternoon");
    await log.seedDays(THIRD, 150);
    await log.sealThrough(THIRD);

    await restore();
    // The application keeps writing, so the log no longer ends at the gap.
    await log.seedDays(FOURTH, 2, { days: 2 });
    for (const date of [FOURTH, FIFTH]) {
      expect(await log.runDailyAfter(date)).toContain(`looks like a restore of the database to about ${about}`);
      const status = await log.owner.witness();
      expect(status.restore).toMatchObject({ about, lostRows: 152 });
      expect(status.restore.text).toMatch(/152 rows.*tokens revoked.*old folder rules/);
    }

    await acknowledgeFindings(log, (await log.owner.witness()).findingsId);
    expect(await log.runDailyAfter(FIFTH)).toBeNull();
    await log.configureWitness({ WITNESS_ACKNOWLEDGED: null });
    expect(await log.runDailyAfter(getRelativeDay(-3))).toBeNull();
    expect(await log.owner.witness()).toMatchObject({
      lastRun: { status: "ok" },
      restore: null,
      acknowledged: { length: 2 },
    });
    expect((await log.verifyWindow(getWindowThrough(FIFTH))).ok).toBe(true);

    await deleteRow(log, getRowId(SECOND, 0));
    expect(await log.runDailyAfter(getRelativeDay(-3))).toBe("1 finding open.");
    expect((await log.verifyWindow(getDayWindow(SECOND))).ok).toBe(false);
  });

  test("is still recognised when the first run after it seals a day and then cannot check", async () => {
    await log.seedDays(FIRST, 4, { days: 2 });
    await log.sealThrough(SECOND);
    await log.runSql("DELETE FROM audit_log WHERE at >= ?", SECOND);
    await log.seedDays(THIRD, 2);
    await log.interceptCalls(({ op, key }) => (op === "get" && key === getSealKey(FIRST) ? { error: "lost" } : null));
    expect(await log.runDailyAfter(THIRD)).toBe("lost");
    await log.interceptCalls(null);
    await log.runDailyAfter(FOURTH);
    expect((await log.readReport()).restore).toMatchObject({
      about: await readRowTime(getRowId(FIRST, 3)),
      lostRows: 4,
    });
  });

  test("is not supposed when later rows survive", async () => {
    await log.seedDays(FIRST, 4, { days: 2 });
    await log.sealThrough(SECOND);
    // The second of these shares its millisecond with the last row.
    await log.runSql("DELETE FROM audit_log WHERE at < ? OR id = ?", SECOND, getRowId(SECOND, 2));
    await log.runDailyAfter(THIRD);
    expect(await readNoticeCodes(log)).toEqual(["findings"]);
  });
});

describe("an acknowledgement", () => {
  let findings = [];
  beforeEach(async () => {
    await log.seedDays(FIRST, 4, { days: 2 });
    await log.sealThrough(SECOND);
    await Promise.all([alterRow(log, getRowId(FIRST, 0)), alterRow(log, getRowId(SECOND, 0))]);
    await log.runDailyAfter(SECOND);
    ({ findings } = await log.readReport());
  });

  test("counts once it is signed, for that finding alone, which stays listed", async () => {
    await acknowledgeFindings(log, findings[0].id, "fnd_unknown");
    expect((await log.verifyWindow(getDayWindow(FIRST))).ok).toBe(false);
    expect(await log.runDailyAfter(THIRD)).toBe("1 finding open.");
    const acknowledged = { id: findings[0].id, by: "ops", reason: "explained", at: `${FOURTH}T03:00:00.000Z` };
    expect(await log.owner.witness()).toMatchObject({
      findings: [{ id: findings[1].id }],
      acknowledged: [{ acknowledged }],
      acknowledging: [{ id: "fnd_unknown" }],
    });
    const listed = [{ verdict: "tampered", failing: false, findings: [{ acknowledged }] }];
    expect(await log.verifyWindow(getDayWindow(FIRST))).toMatchObject({ ok: true, days: listed });
    expect((await fetchWitnessDays(log, getDayWindow(FIRST))).days).toMatchObject(listed);
  });

  test("does not cover a second change to the same row", async () => {
    await acknowledgeFindings(log, ...findings.map(({ id }) => id));
    expect(await log.runDailyAfter(THIRD)).toBeNull();
    await alterRow(log, getRowId(FIRST, 0), "mallory");
    await log.runDailyAfter(FOURTH);
    expect(listNamedRows((await log.readReport()).findings)).toEqual([`altered ${getRowId(FIRST, 0)}`]);
  });

  const setActors = (...actors) =>
    Promise.all([FIRST, SECOND].map((date, index) => alterRow(log, getRowId(date, 0), actors[index])));

  test("that came after the repair, and stays set, does not cover the same change made again", async () => {
    const ids = findings.map(({ id }) => id);
    await acknowledgeFindings(log, ...ids);
    await setActors("user-0", "user-4");
    expect(await log.runDailyAfter(THIRD)).toBeNull();
    expect(await log.owner.witness()).toMatchObject({ acknowledged: [], acknowledging: [] });

    await setActors("eve", "eve");
    expect(await log.runDailyAfter(FOURTH)).toBe("2 findings open.");
    expect((await log.readReport()).findings).toEqual(findings);
    const again = ids.map((id) => ({ id, by: "ops", reason: "explained", givenAt: FOURTH }));
    await log.configureWitness({ WITNESS_ACKNOWLEDGED: JSON.stringify(again) });
    expect(await log.runDailyAfter(FIFTH)).toBeNull();
  });

  test("makes the changed rows the true ones, so undoing the change is a finding, and so is making it once more", async () => {
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    expect(await log.runDailyAfter(SECOND)).toBeNull();
    await setActors("user-0", "user-4");
    expect(await log.runDailyAfter(THIRD)).toBe("2 findings open.");
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    expect(await log.runDailyAfter(THIRD)).toBeNull();
    await setActors("eve", "eve");
    expect(await log.runDailyAfter(FOURTH)).toBe("2 findings open.");
    expect((await log.verifyWindow(getWindowThrough(SECOND))).ok).toBe(false);
  });

  test("of them all does not cover a change made since", async () => {
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    await deleteRow(log, getRowId(FIRST, 1));
    await log.runDailyAfter(THIRD);
    expect(listNamedRows((await log.readReport()).findings)).toEqual([`deleted ${getRowId(FIRST, 1)}`]);
  });

  test("that would make the report unreadable is rejected, and costs no seal", async () => {
    const entry = { id: (await log.readReport()).findingsId, by: "ops", reason: "x".repeat(8_400_000) };
    await log.configureWitness({ WITNESS_ACKNOWLEDGED: JSON.stringify([entry]) });
    expect(await log.runDailyAfter(THIRD)).toContain("The report is too large");
    expect([(await log.readReport()).findings, (await log.readSeal(THIRD)).day]).toEqual([findings, THIRD]);
  });

  test("of a missing seal closes no finding on its rows, and pins the rows as they stand", async () => {
    await log.sink.delete(getSealKey(FIRST));
    await log.runDailyAfter(THIRD);
    await acknowledgeFindings(log, (await log.readReport()).findings.find(({ kind }) => kind === "missing").id);
    await log.runDailyAfter(FOURTH);
    expect(listKinds((await log.readReport()).findings)).toEqual(["altered", "altered"]);
    const result = await log.verifyWindow(getDayWindow(FIRST));
    expect(result).toMatchObject({ ok: false, days: [{ verdict: "missing", failing: true }] });

    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    expect(await log.runDailyAfter(FOURTH)).toBeNull();
    expect(await log.verifyWindow(getDayWindow(FIRST))).toMatchObject({
      ok: true,
      days: [{ verdict: "missing", rows: 4 }],
    });
    await alterRow(log, getRowId(FIRST, 2));
    expect(await log.runDailyAfter(FIFTH)).toBe("1 finding open.");
    expect(listNamedRows((await log.readReport()).findings)).toEqual([`altered ${getRowId(FIRST, 2)}`]);
  });
});
