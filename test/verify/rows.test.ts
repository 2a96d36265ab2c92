import * as fc from "fast-check";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  alterRow,
  countRowsOn,
  deleteRow,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getWindowThrough,
  listNamedRows,
  listVerdicts,
  snapshotRows,
} from "../witness/direct-access.ts";

const [FIRST, SECOND, EMPTY, LAST] = [-8, -7, -6, -5].map(getRelativeDay);

describe("on small days", () => {
  const log = useLog({ inMemory: true });
  const fetchNamedRows = async (window = getWindowThrough(LAST)) =>
    listNamedRows((await log.verifyWindow(window)).findings);
  let restoreRows: () => Promise<unknown>;
  beforeEach(async () => {
    await log.seedDays(FIRST, 12, { days: 2 });
    await log.seedDays(LAST, 12);
    await log.sealThrough(LAST);
    restoreRows = await snapshotRows(log);
  });

  test("an untouched log is intact, its empty day too", async () => {
    const { ok, days } = await log.verifyWindow(getWindowThrough(LAST));
    expect(ok).toBe(true);
    expect(days).toMatchObject([12, 12, 0, 12].map((rows) => ({ verdict: "intact", rows, findings: [] })));
  });

  const id = getRowId(SECOND, 4);
  test.each([
    "at = substr(at, 1, 20) || '999Z'",
    "actor = 'eve'",
    "action = action || ' '",
    "folder = NULL",
    "target = upper(target)",
    "occurred_at = ''",
    "via = ''",
    "via = 'null'",
    "detail = replace(detail, ':', ': ')",
    "actor = actor || char(0)",
    "folder = folder || target, target = ''",
  ])("SET %s names that row alone", async (change) => {
    await log.runSql(`UPDATE audit_log SET ${change} WHERE id = ?`, id);
    const result = await log.verifyWindow(getWindowThrough(LAST));
    expect([result.ok, ...listVerdicts(result)]).toEqual([false, "intact", "tampered", "intact", "intact"]);
    expect(listNamedRows(result.findings)).toEqual([`altered ${id}`]);
  });

  test("a changed id is one row deleted and one inserted", async () => {
    await log.runSql("UPDATE audit_log SET id = 'other' WHERE id = ?", id);
    expect(await fetchNamedRows()).toEqual([`deleted ${id}`, "inserted other"]);
  });

  test("a row moved to another day is named once, as moved, and fails both days in any window", async () => {
    const at = `${EMPTY}T00:00:00.000Z`;
    await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", at, id);
    const moved = { day: SECOND, kind: "moved", count: 1, rows: [{ id, movedTo: at, before: { id }, after: { at } }] };
    const { days, findings } = await log.verifyWindow(getWindowThrough(LAST));
    expect(findings).toMatchObject([moved]);
    expect(days.filter(({ failing }) => failing).map(({ day }) => day)).toEqual([SECOND, EMPTY].sort());
    expect((await log.verifyWindow(getDayWindow(SECOND))).findings).toMatchObject([moved]);
    expect((await log.verifyWindow(getDayWindow(EMPTY))).findings).toEqual(findings);
  });

  test("rows backdated to before the first seal, or to no time, fall on the first day", async () => {
    await log.seedRows({ id: "old", at: "1999-01-01T00:00:00.000Z" }, { id: "timeless", at: "" });
    expect(await fetchNamedRows(getDayWindow(FIRST))).toEqual(["inserted old", "inserted timeless"]);
  });

  test("an emptied day names every row", async () => {
    await log.runSql("DELETE FROM audit_log WHERE id LIKE ?", `${LAST}%`);
    expect(await fetchNamedRows()).toEqual(
      Array.from({ length: 12 }, (_, index) => `deleted ${getRowId(LAST, index)}`),
    );
  });

  test("a random mix of changes is named exactly", async () => {
    const changes = { altered: (target) => alterRow(log, target), deleted: (target) => deleteRow(log, target) };
    const ids = [FIRST, SECOND, LAST].flatMap((date) =>
      Array.from({ length: 12 }, (_, index) => getRowId(date, index)),
    );
    const edit = fc.tuple(fc.constantFrom("altered", "deleted"), fc.constantFrom(...ids));
    const time = fc.integer({ min: -86_400_000, max: 4 * 86_400_000 - 1 });
    const mix = [
      fc.uniqueArray(edit, { selector: ([, target]) => target, maxLength: 6 }),
      fc.array(time, { maxLength: 4 }),
    ];
    const property = fc.property(...mix, async (edits, times) => {
      await restoreRows();
      for (const [kind, target] of edits) await changes[kind](target);
      const added = await log.seedRows(...times.map((ms) => ({ at: new Date(Date.parse(FIRST) + ms).toISOString() })));
      const expected = [...edits, ...added.map((row) => ["inserted", row.id])].map((pair) => pair.join(" "));
      const { ok, findings } = await log.verifyWindow(getWindowThrough(LAST));
      expect([ok, listNamedRows(findings)]).toEqual([expected.length === 0, expected.sort()]);
    });
    await fc.assert(property, { seed: 3, numRuns: 15, examples: [[[], []]] });
  });

  test("the next run seals its day, names the rows, and closes the findings once they are restored", async () => {
    await alterRow(log, id);
    await deleteRow(log, getRowId(FIRST, 0));
    const expected = [`altered ${id}`, `deleted ${getRowId(FIRST, 0)}`];
    expect(await log.runDailyAfter(getRelativeDay(-4))).toBe("2 findings open.");
    const status = await log.owner.witness();
    expect(status).toMatchObject({ head: { day: getRelativeDay(-4) }, lastRun: { run: 2, status: "alert" } });
    expect(listNamedRows(status.findings)).toEqual(expected);

    await restoreRows();
    const witnessDays = await fetchWitnessDays(log, getWindowThrough(LAST));
    expect(listVerdicts(witnessDays)).toEqual(["tampered", "tampered", "intact", "intact"]);
    expect(witnessDays.days[1]).toMatchObject({
      integrity: { entries: 12 },
      checkedAt: `${getRelativeDay(-3)}T03:00:00.000Z`,
    });
    expect(await log.runDailyAfter(getRelativeDay(-3))).toBeNull();
    expect(await log.owner.witness()).toMatchObject({ findings: [], lastRun: { status: "ok" } });
  });
});

describe("on a day of two parts, with ids of invalid bytes where they meet", () => {
  const log = useLog({ keep: true });
  const fetchNamedRows = async (window) => listNamedRows((await log.verifyWindow(window)).findings);
  const buildIdSql = (hex) => `CAST(x'${hex}' AS TEXT)`;
  beforeAll(async () => {
    await log.seedDays(FIRST, 10_010);
    // Rows 9,998 to 10,001 share a time, and their ids all read back as "z\ufffd".
    const [{ at }] = await log.runSql("SELECT at FROM audit_log WHERE id = ?", getRowId(FIRST, 9998));
    for (const [index, hex] of ["7a80", "7afd", "7afe", "7aff"].entries()) {
      await log.runSql(
        `UPDATE audit_log SET id = ${buildIdSql(hex)}, at = ? WHERE id = ?`,
        at,
        getRowId(FIRST, 9998 + index),
      );
    }
    await log.configureWitness({ WITNESS_SINCE: FIRST });
    await log.runDailyAfter(FIRST);
  });
  const changes = async () =>
    (await fetchNamedRows(getDayWindow(FIRST))).filter((name) => !name.startsWith("malformed"));

  test("each row is sealed once, and only those ids are findings", async () => {
    expect((await log.readSeal(FIRST)).parts.map(({ rows }) => rows)).toEqual([10_000, 10]);
    expect(await fetchNamedRows(getDayWindow(FIRST))).toEqual(Array(4).fill("malformed z\ufffd"));
  });

  test("the first and last row of each part are named, in their part", async () => {
    const edges = `id IN ('${getRowId(FIRST, 0)}', ${buildIdSql("7afd")}, ${buildIdSql("7afe")}, '${getRowId(FIRST, 10_009)}')`;
    await log.runSql(
      `CREATE TABLE edges AS SELECT * FROM audit_log WHERE ${edges}; DELETE FROM audit_log WHERE ${edges}`,
    );
    onTestFinished(() => log.runSql("INSERT INTO audit_log SELECT * FROM edges; DROP TABLE edges"));
    const { findings } = await log.verifyWindow(getDayWindow(FIRST));
    expect(findings.filter(({ kind }) => kind !== "malformed")).toMatchObject([
      { part: 0, kind: "deleted", rows: [{ id: getRowId(FIRST, 0) }, { id: "z\ufffd" }] },
      { part: 1, kind: "deleted", rows: [{ id: "z\ufffd" }, { id: getRowId(FIRST, 10_009) }] },
    ]);
  });

  test("a row inserted into a full part, or after the last one, shifts no other", async () => {
    await log.seedRows({ id: "early", at: `${FIRST}T00:00:00.001Z` }, { id: "late", at: `${FIRST}T23:59:59.999Z` });
    onTestFinished(() => log.runSql("DELETE FROM audit_log WHERE id IN ('early', 'late')"));
    expect(await countRowsOn(log, FIRST)).toBe(10_012);
    expect(await changes()).toEqual(["inserted early", "inserted late"]);
  });
});
