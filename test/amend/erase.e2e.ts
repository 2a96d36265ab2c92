import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LAST, readFiles, runAsOwner, runJsonAsOwner, SEALED, startProxy } from "../commands/command-setup.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { addDays } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  deleteRow,
  getRowId,
  getWindowThrough,
  interleaveAtCall,
  isPut,
  listNamedRows,
  snapshotBuckets,
  snapshotRows,
} from "../witness/direct-access.ts";
import {
  BEFORE_TODAY,
  createErasureRequest,
  expectErased,
  FIRST,
  findLocationsOf,
  NAME,
  runHourlyAfter,
  sealAndRequestErasure,
  seedDaysWithName,
  submitErasureRequests,
} from "./erasure-setup.ts";

const log = useLog({ inMemory: true });
const isDelete = ({ sql }) => sql?.some((text) => text.startsWith("DELETE"));
const findFilesWith = (directory, text) =>
  Object.entries(readFiles(directory)).flatMap(([key, content]) => (content.includes(text) ? key : []));

test("one actor is erased across 100 sealed days and today, and every other row can still be repaired", async () => {
  const [today, last, first] = [LAST, addDays(LAST, -1), addDays(LAST, -100)];
  await seedDaysWithName(log, first, 101);
  await log.sealThrough(last);
  await log.fireCron("checkpoint", `${today}T12:00:30Z`);
  const [mirror, old] = [createTempDirectory(), createTempDirectory()];
  for (const directory of [mirror, old]) await runAsOwner(log, ["mirror", directory, "--rows"]);
  expect(findFilesWith(mirror, NAME)).toHaveLength(100);

  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, { until: `${today}T12:00:00.000Z` }));
  expect(await log.fireCron("hourly", `${today}T12:01:00Z`)).toBeNull();
  expect(await findLocationsOf(log, NAME)).toEqual([getRowId(today, 1), expect.stringContaining(`rows/${today}/`)]);
  expect((await log.owner.witness()).erasing).toHaveLength(1);
  expect(await log.runDailyAfter(today)).toBeNull();
  await expectErased(log, Array(101).fill(1));
  expect(await log.runSql("SELECT count(*) AS n FROM audit_log WHERE action = 'audit.erase'")).toEqual([{ n: 101 }]);

  const kept = await runAsOwner(log, ["mirror", mirror, "--rows"]);
  expect(kept).toMatchObject({ code: 0, stdout: expect.stringContaining("still holds 100 rows") });
  expect(await runJsonAsOwner(log, ["verify", "--from", mirror])).toMatchObject({ code: 0, verdicts: { intact: 101 } });
  expect(await runJsonAsOwner(log, ["mirror", mirror, "--apply-erasures"])).toMatchObject({
    code: 0,
    erased: { kept: 0, removed: 100, unreached: [] },
  });
  expect(findFilesWith(mirror, NAME)).toEqual([]);
  expect(await runJsonAsOwner(log, ["verify", "--from", mirror])).toMatchObject({
    code: 0,
    rowsChecked: 303,
    rowsErased: 101,
  });

  await alterRow(log, getRowId(first, 0));
  expect((await log.verifyWindow(getWindowThrough(first))).findings).toMatchObject([
    { rows: [{ before: { actor: "user-0" }, after: { actor: "eve" } }] },
  ]);
  // Without the copies, the rows must come from a mirror that still contains the erased ones.
  await log.runSql("DELETE FROM audit_log WHERE at >= ? AND at < ?", last, today);
  await log.copies.delete(...(await log.copies.list(`rows/${last}`)));
  const repaired = await runAsOwner(log, ["repair", "--mirror", old, "--yes"]);
  expect(repaired).toMatchObject({ code: 0, stdout: expect.stringContaining("Put back 4 rows") });
  await expectErased(log, Array(101).fill(1));
});

describe("an erasure hides no other change:", () => {
  test.each([
    ["a deletion just before it", "deleted", (id) => deleteRow(log, id)],
    ["an actor changed to match it", "altered", (id) => alterRow(log, id, NAME)],
  ])("%s", async (_, kind, change) => {
    await sealAndRequestErasure(log);
    await change(getRowId(FIRST, 2));
    expect(await runHourlyAfter(log, LAST)).toBe("1 finding open.");
    expect(listNamedRows((await log.readReport()).findings)).toEqual([`${kind} ${getRowId(FIRST, 2)}`]);
    expect((await log.verifyWindow(getWindowThrough(LAST))).days).toMatchObject([
      { erased: 0, failing: true },
      { erased: 1 },
    ]);

    expect((await runAsOwner(log, ["repair", "--yes"])).code).toBe(0);
    expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
    expect((await log.verifyWindow(getWindowThrough(LAST))).days).toMatchObject(
      Array(2).fill({ rows: 3, erased: 1, findings: [] }),
    );
  });

  test.each([
    ["after the check", ({ sql }) => sql?.[0].startsWith("SELECT 1 FROM")],
    ["between the amendment and the deletion", isDelete],
  ])("an actor changed %s", async (_, matchesCall) => {
    await sealAndRequestErasure(log);
    await interleaveAtCall(
      log,
      matchesCall,
      () => alterRow(log, getRowId(FIRST, 2), NAME),
      () => runHourlyAfter(log, LAST),
    );
    const { findings } = await log.verifyWindow(getWindowThrough(LAST));
    expect(findings).toMatchObject([{ rows: [{ id: getRowId(FIRST, 2), before: { actor: "user-2" } }] }]);
  });
});

test.each([
  ["a crash at", (count, failing) => (count >= failing ? { error: "crashed" } : null)],
  ["a lost response to", (count, failing) => (count === failing ? { error: "lost", stored: true } : null)],
])("%s any call of the erasing run raises no finding, and the next run finishes", async (_, getFault) => {
  await seedDaysWithName(log, LAST, 1);
  await log.sealThrough(LAST);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  const restoreFunctions = [await snapshotRows(log), await snapshotBuckets(log)];
  let failing = 0;
  for (let wasReached = true; wasReached; failing++) {
    await Promise.all(restoreFunctions.map((restore) => restore()));
    let count = 0;
    await log.interceptCalls(() => getFault(count++, failing));
    await runHourlyAfter(log, LAST);
    await log.interceptCalls(null);
    wasReached = count > failing;
    expect(await log.verifyWindow(getWindowThrough(LAST))).toMatchObject({
      findings: [],
      days: [{ verdict: "intact" }],
    });
    expect([failing, await runHourlyAfter(log, LAST, "05:30:00")]).toEqual([failing, null]);
    await expectErased(log, [1]);
    expect(await log.copies.list("rows/")).toHaveLength(1);
    expect((await log.readReport()).amendments.count).toBe(1);
  }
  expect(failing).toBeGreaterThan(20);
});

describe("no false alarm results from", () => {
  test.each([
    ["the amendment", isPut("amendments/")],
    ["the deletion", isDelete],
    ["the removal of the old copies", ({ op }) => op === "delete"],
  ])("a verification, a mirror and another run just before %s", async (_, matchesCall) => {
    await sealAndRequestErasure(log);
    const runOthers = async () => [
      (await log.verifyWindow(getWindowThrough(LAST))).ok,
      (await runAsOwner(log, ["mirror", createTempDirectory(), "--rows"])).code,
      await runHourlyAfter(log, LAST, "04:31:00"),
    ];
    expect(await interleaveAtCall(log, matchesCall, runOthers, () => runHourlyAfter(log, LAST))).toEqual([
      null,
      [true, 0, null],
    ]);
    await runHourlyAfter(log, LAST, "05:30:00");
    await expectErased(log);
    expect(await log.copies.list("rows/")).toHaveLength(2);
  });

  test.each([
    ["lists the reports", ({ op, key }) => op === "list" && !key?.startsWith("amendments/")],
    ["reads the rows", ({ sql, params }) => sql && params.flat().includes(`${addDays(FIRST)}T00:00:00.000Z`)],
    ["reports", isPut("runs/")],
  ])("a complete erasure just before a daily run %s", async (_, matchesCall) => {
    await sealAndRequestErasure(log);
    const runs = [() => runHourlyAfter(log, LAST), () => log.runDailyAfter(LAST, "04:00:00")];
    expect(await interleaveAtCall(log, matchesCall, ...runs)).toEqual([null, null]);
    await expectErased(log);
    expect(await log.copies.list("rows/")).toHaveLength(2);
  });

  test.each(["verify", "mirror"])("a complete erasure while `%s` reads the rows", async (command) => {
    await sealAndRequestErasure(log);
    const directory = createTempDirectory();
    let erasing = null;
    const env = await startProxy(log, async (url) => {
      if (!url.pathname.endsWith("/export")) return;
      erasing ??= runHourlyAfter(log, LAST);
      await erasing;
      return (await log.sendRequest(url.pathname + url.search)).text();
    });
    const args = command === "verify" ? ["verify", ...SEALED] : ["mirror", directory, "--rows"];
    expect(await runJsonAsOwner(log, args, env)).toMatchObject({ code: 0 });
    expect([await erasing, (await log.readReport()).amendments.count]).toEqual([null, 2]);
    if (command === "mirror")
      expect(await runJsonAsOwner(log, ["verify", "--from", directory])).toMatchObject({ code: 0, rowsChecked: 6 });
  });
});

test("two erasure requests on one part are both applied, even if the rows come back while they wait", async () => {
  const first = await sealAndRequestErasure(log, {});
  const restore = await snapshotRows(log);
  // The first day's finding keeps both requests pending.
  await alterRow(log, getRowId(FIRST, 3));
  await submitErasureRequests(
    log,
    ...[first, createErasureRequest({ target: "note-6" })].map((request) => ({ ...request, ...BEFORE_TODAY })),
  );
  await runHourlyAfter(log, LAST);
  expect((await log.verifyWindow(getWindowThrough(LAST))).days).toMatchObject([{ erased: 0 }, { erased: 2 }]);
  await restore();
  expect(await log.runDailyAfter(LAST, "05:00:00")).toBeNull();
  await expectErased(log, [1, 2]);
  expect(await findLocationsOf(log, "note-6")).toEqual([]);
});

test("erased rows that a restore brings back are a finding, and repairing it keeps none of their values", async () => {
  await sealAndRequestErasure(log);
  const restore = await snapshotRows(log);
  await runHourlyAfter(log, LAST);
  await restore();
  expect(listNamedRows((await log.verifyWindow(getWindowThrough(LAST))).findings)).toEqual(
    [FIRST, LAST].map((d) => `inserted ${getRowId(d, 1)}`),
  );
  expect((await runAsOwner(log, ["repair", "--yes"])).code).toBe(0);
  await expectErased(log);
});

test("an erasure request that is withdrawn unfinished excuses no rows, and resumes if it is submitted again", async () => {
  const request = await sealAndRequestErasure(log);
  const restore = await snapshotRows(log);
  await alterRow(log, getRowId(FIRST, 3));
  await runHourlyAfter(log, LAST);
  await submitErasureRequests(log);
  await runHourlyAfter(log, LAST, "05:30:00");
  await restore();
  expect(listNamedRows((await log.verifyWindow(getWindowThrough(LAST))).findings)).toEqual([
    `inserted ${getRowId(LAST, 1)}`,
  ]);
  await runAsOwner(log, ["repair", "--yes"]);
  await submitErasureRequests(log, request);
  await runHourlyAfter(log, LAST, "06:30:00");
  await expectErased(log);
});

test("an orphaned copy is deleted too, and a mirror names the files that no erasure reached", async () => {
  const request = await sealAndRequestErasure(log);
  await submitErasureRequests(log);
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  const [copy] = await log.copies.list(`rows/${FIRST}`);
  await log.copies.put(`rows/${FIRST}/${"0".repeat(64)}.jsonl.gz`, await log.copies.get(copy));
  await deleteRow(log, getRowId(FIRST, 1));
  await log.runDailyAfter(LAST, "04:00:00");
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await submitErasureRequests(log, request);
  expect(await runHourlyAfter(log, LAST)).toBeNull();
  expect(await findLocationsOf(log, NAME)).toEqual([]);

  const { code, stdout } = await runAsOwner(log, ["mirror", mirror, "--apply-erasures"]);
  expect([code, findFilesWith(mirror, NAME)]).toEqual([0, [join("rows", `${FIRST}.jsonl`)]]);
  expect(stdout).toContain(`on 1 day: rows/${FIRST}.jsonl`);
});

test("a day that retention had emptied is named by the mirror that keeps it, until its file is deleted", async () => {
  const old = addDays(LAST, -12);
  await seedDaysWithName(log, old, 1);
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "5" });
  await log.sealThrough(old);
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  await log.runDailyAfter(LAST);
  expect([await findLocationsOf(log, NAME), (await log.owner.witness()).erasing]).toEqual([[], []]);
  const applyErasures = () => runJsonAsOwner(log, ["mirror", mirror, "--rows", "--apply-erasures"]);
  expect((await applyErasures()).erased.unreached).toEqual([old]);
  rmSync(join(mirror, `rows/${old}.jsonl`));
  writeFileSync(join(mirror, "rows-held.txt"), readFiles(mirror)["rows-held.txt"].replace(`${old}\n`, ""));
  expect([await applyErasures(), findFilesWith(mirror, NAME)]).toMatchObject([
    { code: 0, erased: { unreached: [] } },
    [],
  ]);
});

test("rows are erased from a day whose missing seal was acknowledged", async () => {
  await sealAndRequestErasure(log);
  await log.sink.delete(`seals/${FIRST}.note`);
  await runHourlyAfter(log, LAST);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  for (const time of ["05:30:00", "06:30:00"]) expect(await runHourlyAfter(log, LAST, time)).toBeNull();
  expect([await findLocationsOf(log, NAME), (await log.owner.witness()).erasing]).toEqual([[], []]);
  expect(await log.verifyWindow(getWindowThrough(FIRST))).toMatchObject({ ok: true, days: [{ rows: 3, erased: 1 }] });
});

test("a day of two parts, one copied in chunks, loses the rows at their ends and a whole part", async () => {
  await log.seedDays(LAST, 10_002, { detailBytes: 800 });
  await log.runSql(
    "UPDATE audit_log SET actor = ? WHERE id = ? OR id >= ?",
    NAME,
    getRowId(LAST, 0),
    getRowId(LAST, 9999),
  );
  await log.sealThrough(LAST);
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  expect(await runHourlyAfter(log, LAST)).toBeNull();
  await expectErased(log, [4]);
  expect(await runJsonAsOwner(log, ["mirror", mirror, "--apply-erasures"])).toMatchObject({
    code: 0,
    erased: { removed: 4 },
  });
});
