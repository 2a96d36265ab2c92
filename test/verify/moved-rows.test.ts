import { describe, expect, test } from "vitest";
import { runAsOwner } from "../commands/command-setup.ts";
import { runCliInProcess } from "../harness/cli-in-process.ts";
import { addDays, getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, alterRow, deleteRow } from "../witness/direct-access.ts";

const log = useLog({ inMemory: true });
const DAYS = [-6, -5, -4, -3, -2].map(getRelativeDay);
const [FIRST, SECOND, THIRD, FOURTH, LAST] = DAYS;
const MANY_ROWS = 240;

const toWindow = (first, last = first) => ({ since: first, until: addDays(last, 1) });
const listFindings = (days) => days.flatMap(({ findings }) => findings);
const summarize = (findings) =>
  findings.map(({ id, kind, day, count, message }) => ({ id, kind, day, count, message }));

/** Each returns the findings that one interface shows for the days from `first` to `last`. */
const LIVE_SURFACES = {
  "GET /api/verify": async (first, last) => (await log.verifyWindow(toWindow(first, last))).findings,
  async verify(first, last) {
    const { since, until } = toWindow(first, last);
    const options = ["--since", since, "--until", until, "--key", log.key.publicKey, "--json", "--no-alert"];
    return listFindings(JSON.parse((await runCliInProcess(["verify", ...options], { log })).stdout).days);
  },
};
const REPORTED_SURFACES = {
  "GET /api/witness/days": async (first, last) =>
    listFindings(await Array.fromAsync(log.owner.witnessDays(toWindow(first, last)))),
  "POST /api/witness/check": async (day, through) => listFindings((await log.owner.check({ day, through })).days),
};

async function expectOnSurfaces(surfaces, windows, expected) {
  for (const [name, readFindings] of Object.entries(surfaces))
    for (const window of windows)
      expect(summarize(await readFindings(...window)), `${name} ${window}`).toEqual(expected);
}

async function sealDays(rowsPerDay = 4) {
  await log.seedDays(FIRST, rowsPerDay, { days: DAYS.length });
  await log.sealThrough(LAST);
}

const ONE_ROW = `id = '${FOURTH}-0000002'`;

describe.each([
  ["a valid time on another day", `at = '${FIRST}T09:00:00.000Z' WHERE ${ONE_ROW}`, [FIRST], 1],
  [
    "a time that names its own day and sorts into the day before",
    `at = datetime(at, '-2 hours') WHERE ${ONE_ROW}`,
    [THIRD],
    1,
  ],
  ["a time that names a third day", `at = '${THIRD} 09:00:00' WHERE ${ONE_ROW}`, [SECOND], 1],
  ["a time before the first seal", `at = '1999-01-01T00:00:00.000Z' WHERE ${ONE_ROW}`, [FIRST], 1],
  [
    "two other days, with more rows than a report names",
    `at = datetime(at, '-12 hours') WHERE id LIKE '${FOURTH}%'`,
    [SECOND, THIRD],
    MANY_ROWS,
  ],
])("a move to %s", (_name, assignment, destinations, count) => {
  const windows = [[FIRST, LAST], [FOURTH], ...destinations.map((day) => [day])];

  async function moveRows() {
    await sealDays(Math.max(count, 4));
    await log.runSql(`UPDATE audit_log SET ${assignment}`);
    const expected = summarize(await LIVE_SURFACES["GET /api/verify"](FIRST, LAST));
    expect(expected).toMatchObject([{ kind: "moved", day: FOURTH, count }]);
    return expected;
  }

  test("is one finding in any window before the witness has seen it, and fails only the days that changed", async () => {
    await expectOnSurfaces(LIVE_SURFACES, windows, await moveRows());
    const { days } = await log.verifyWindow(toWindow(FIRST, LAST));
    expect(days.filter(({ failing }) => failing).map(({ day }) => day)).toEqual([...destinations, FOURTH]);
  });

  test.each([
    ["origin", FOURTH],
    ["destination", destinations[0]],
  ])("is the same finding everywhere after a check of its %s alone", async (_side, day) => {
    const expected = await moveRows();
    expect(summarize(listFindings((await log.owner.check({ day })).days))).toEqual(expected);
    expect(summarize((await log.owner.witness()).findings)).toEqual(expected);
    await expectOnSurfaces(REPORTED_SURFACES, windows, expected);
  });

  test("is still that finding once it is acknowledged and amended", async () => {
    const expected = await moveRows();
    await log.owner.check({ day: FOURTH });
    await log.configureWitness({
      WITNESS_ACKNOWLEDGED: JSON.stringify([{ id: expected[0].id, by: "ada", reason: "a test" }]),
    });
    expect(await log.runDailyAfter(LAST)).toBeNull();
    expect((await log.sink.list("amendments/")).length).toBe(destinations.length + 1);
    const status = await log.owner.witness();
    expect([status.findings, summarize(status.acknowledged)]).toEqual([[], expected]);
    await expectOnSurfaces({ ...LIVE_SURFACES, ...REPORTED_SURFACES }, windows, expected);
  });
});

test("a row that is moved into the future is a moved row in the report too", async () => {
  await sealDays();
  await log.runSql(`UPDATE audit_log SET at = '2999-01-01T00:00:00.000Z' WHERE ${ONE_ROW}`);
  const expected = summarize(await LIVE_SURFACES["GET /api/verify"](FOURTH));
  expect(expected).toMatchObject([{ kind: "moved", count: 1 }]);
  await log.owner.check({ day: FOURTH });
  await expectOnSurfaces(REPORTED_SURFACES, [[FOURTH]], expected);
});

test("a forged row beside a moved one stays an insertion, and another day's deletion is not shown", async () => {
  await sealDays();
  await log.runSql(`UPDATE audit_log SET at = '${FIRST}T09:00:00.000Z' WHERE ${ONE_ROW}`);
  await log.runSql(`DELETE FROM audit_log WHERE id IN ('${FOURTH}-0000001', '${LAST}-0000001')`);
  await log.seedRows({ id: "forged", at: `${FIRST}T10:00:00.000Z` });
  const { findings } = await log.verifyWindow(toWindow(FIRST));
  expect(findings.map(({ kind, rows }) => `${kind} ${rows.map(({ id }) => id)}`)).toEqual([
    "inserted forged",
    `moved ${FOURTH}-0000002`,
  ]);
});

describe("a waiting acknowledgement of a move", () => {
  test.each([
    ["edited", "actor = 'mallory'"],
    ["moved again", `at = '${SECOND}T09:00:00.000Z'`],
  ])("accepts nothing once the row is %s, and the row can still be repaired", async (_name, assignment) => {
    await sealDays();
    const readRow = () => log.runSql(`SELECT * FROM audit_log WHERE ${ONE_ROW}`);
    const original = await readRow();
    await log.runSql(`UPDATE audit_log SET at = '${FIRST}T09:00:00.000Z' WHERE ${ONE_ROW}`);
    const [{ id }] = listFindings((await log.owner.check({ day: FOURTH })).days);
    await acknowledgeFindings(log, id);
    await log.runSql(`UPDATE audit_log SET ${assignment} WHERE ${ONE_ROW}`);
    expect(await log.runDailyAfter(LAST)).toContain("open");
    const { findings, acknowledged, acknowledging } = await log.owner.witness();
    expect([findings.map(({ kind }) => kind), acknowledged, acknowledging]).toEqual([["moved"], [], []]);
    expect(findings[0].id).not.toBe(id);
    await runAsOwner(log, ["repair", "--yes"]);
    expect(await readRow()).toEqual(original);
  });
});

test("the command says why a day that rows were moved to is tampered", async () => {
  await sealDays();
  await log.runSql(`UPDATE audit_log SET at = '${FIRST}T09:00:00.000Z' WHERE ${ONE_ROW}`);
  const { stdout } = await runAsOwner(log, ["verify", "--no-alert"]);
  expect(stdout).toMatch(new RegExp(`^${FIRST} +tampered .*rows were moved here$`, "m"));
});

test("a repair of a window succeeds although a day that its rows were moved to has another finding", async () => {
  await sealDays();
  await log.runSql(`UPDATE audit_log SET at = '${FIRST}T09:00:00.000Z' WHERE ${ONE_ROW}`);
  await alterRow(log, `${FIRST}-0000001`);
  const { code, stdout } = await runAsOwner(log, ["repair", "--yes", "--since", FOURTH, "--until", LAST]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("OK: Put back 1 row")]);
});

test("a row that was moved ahead, sealed there and deleted is restored as it was first witnessed", async () => {
  await log.seedDays(FIRST, 2, { days: 2 });
  await log.sealThrough(FIRST);
  const id = `${FIRST}-0000001`;
  const readRow = () => log.runSql("SELECT * FROM audit_log WHERE id = ?", id);
  const original = await readRow();
  await log.runSql("UPDATE audit_log SET actor = 'mallory', at = ? WHERE id = ?", `${SECOND}T09:00:00.000Z`, id);
  await log.runDailyAfter(SECOND);
  await deleteRow(log, id);
  await log.owner.repair([FIRST, SECOND].map((day) => ({ day, part: 0, id })));
  expect(await readRow()).toEqual(original);
});
