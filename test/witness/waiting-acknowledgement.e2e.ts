import { beforeEach, describe, expect, test } from "vitest";
import { LAST, runAsOwner } from "../commands/command-setup.ts";
import { addDays, getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  deleteRow,
  getRowId,
  interleaveAtCall,
  isPut,
  listNamedRows,
  readNoticeCodes,
} from "./direct-access.ts";
import { rotateKey } from "./fault-injection.ts";
import { readCanonicalLines, toTimestamp } from "./stored-rows.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND] = [-4, -3].map(getRelativeDay);
const [ROW_A, ROW_B] = [FIRST, SECOND].map((date) => ({ day: date, part: 0, id: getRowId(date, 0) }));

const runHourly = (date = SECOND) => log.fireCron("hourly", toTimestamp(addDays(date), "04:30"));
const checkAllDays = () => log.owner.check({ day: FIRST, through: LAST });
const getWaitingIds = async () => (await log.owner.witness()).acknowledging.map(({ id }) => id);
const getOpenRows = async () => listNamedRows((await log.owner.witness()).findings);
const getSignedRows = async () => listNamedRows((await log.owner.witness()).acknowledged);
const isRepairWrite = ({ worker, sql }) => worker === "api" && sql?.some((text) => text.includes("INSERT"));

/** Runs a check, and acknowledges the ids that `selectIds` picks from the witness's status. */
async function acknowledgeReported(selectIds = ({ findingsId }) => [findingsId]) {
  await checkAllDays();
  const ids = selectIds(await log.owner.witness());
  await acknowledgeFindings(log, ...ids);
  return ids;
}
const selectEachId = ({ findings }) => findings.map(({ id }) => id);

let originalLines = "";
beforeEach(async () => {
  await log.seedDays(FIRST, 4, { days: 3 });
  await log.sealThrough(SECOND);
  originalLines = await readCanonicalLines(log);
});

describe("a check", () => {
  test("leaves an acknowledgement waiting for the next hourly run", async () => {
    await alterRow(log, ROW_A.id);
    const ids = await acknowledgeReported(selectEachId);
    expect(await log.owner.check({ day: FIRST })).toMatchObject({ reported: false, days: [{ failing: true }] });
    expect([await getWaitingIds(), await getSignedRows()]).toEqual([ids, []]);
    expect(await runHourly()).toBeNull();
    expect([await getWaitingIds(), await getSignedRows()]).toEqual([[], [`altered ${ROW_A.id}`]]);
  });

  test("that reports a new finding keeps a group id waiting, for its original findings only", async () => {
    await alterRow(log, ROW_A.id);
    const ids = await acknowledgeReported();
    for (const id of [ROW_B.id, getRowId(SECOND, 1)]) {
      await deleteRow(log, id);
      await checkAllDays();
      expect([await getWaitingIds(), await getSignedRows()]).toEqual([ids, []]);
    }
    expect(await runHourly()).toBe("1 finding open.");
    expect([await getWaitingIds(), await getSignedRows()]).toEqual([[], [`altered ${ROW_A.id}`]]);
  });

  test("that finds one change of a group undone cancels its acknowledgement", async () => {
    await Promise.all([alterRow(log, ROW_A.id), alterRow(log, ROW_B.id)]);
    await acknowledgeReported();
    await alterRow(log, ROW_A.id, "user-0");
    await checkAllDays();
    expect(await getWaitingIds()).toEqual([]);
    await alterRow(log, ROW_A.id);
    expect(await log.runDailyAfter(SECOND)).toBe("2 findings open.");
  });

  test("by the checkpoint run, after a key rotation, signs no acknowledgement", async () => {
    await alterRow(log, ROW_A.id);
    const ids = await acknowledgeReported();
    const previousRun = (await log.readReport()).run;
    await rotateKey(log, log.key);
    expect(await log.fireCron("checkpoint", toTimestamp(LAST, "05:00"))).toBeNull();
    expect(await log.readReport()).toMatchObject({ run: previousRun + 1, acknowledged: [] });
    expect(await getWaitingIds()).toEqual(ids);
  });

  test("does not start the notice period of a retention setting, which the next hourly run announces", async () => {
    await log.configureWitness({ AUDIT_RETENTION_DAYS: "1" });
    await checkAllDays();
    expect((await log.readReport()).retention).toEqual({ days: null, announced: null });
    await runHourly();
    expect(await readNoticeCodes(log)).toContain("retention");
  });
});

describe("POST /api/repair", () => {
  test("cancels the acknowledgement of the row that it restores, and no other", async () => {
    await Promise.all([alterRow(log, ROW_A.id), alterRow(log, ROW_B.id)]);
    const [, otherId] = await acknowledgeReported(selectEachId);
    expect(await log.owner.repair([ROW_A])).toMatchObject({ restored: 1 });
    expect(await getWaitingIds()).toEqual([otherId]);
    await alterRow(log, ROW_A.id);
    await runHourly();
    expect([await getOpenRows(), await getSignedRows()]).toEqual([[`altered ${ROW_A.id}`], [`altered ${ROW_B.id}`]]);
    expect([(await log.owner.repair([ROW_A])).restored, await readCanonicalLines(log, SECOND)]).toEqual([
      1,
      originalLines.slice(0, originalLines.indexOf(`["${ROW_B.id}`)),
    ]);
  });

  test.each([
    ["is the current one", () => {}],
    ["is from before a later report", () => deleteRow(log, getRowId(SECOND, 1)).then(checkAllDays)],
  ])("of part of a group cancels a group id that %s", async (_, changeReport) => {
    await Promise.all([alterRow(log, ROW_A.id), alterRow(log, ROW_B.id)]);
    await acknowledgeReported();
    await changeReport();
    await log.owner.repair([ROW_A, { ...ROW_B, id: getRowId(SECOND, 1) }]);
    expect(await getWaitingIds()).toEqual([]);
    await alterRow(log, ROW_A.id);
    await runHourly();
    expect(await getSignedRows()).toEqual([]);
  });

  test("cancels an acknowledgement of a finding that no report has yet", async () => {
    await alterRow(log, ROW_A.id);
    await acknowledgeFindings(log, (await log.verifyWindow()).findings.find(({ kind }) => kind === "altered").id);
    await log.owner.repair([ROW_A]);
    await alterRow(log, ROW_A.id);
    await checkAllDays();
    expect([await getWaitingIds(), await runHourly()]).toEqual([[], "1 finding open."]);
  });

  test("cancels the acknowledgement of a finding that has the row but names only its first 100", async () => {
    await log.seedRows(
      ...Array.from({ length: 101 }, (_, index) => ({ id: `x${100 + index}`, at: toTimestamp(FIRST, "12:00") })),
    );
    await acknowledgeReported(selectEachId);
    expect(await log.owner.repair([{ ...ROW_A, id: "x200" }])).toMatchObject({ removed: 1 });
    expect(await getWaitingIds()).toEqual([]);
  });

  test("cancels the acknowledgement of a move, when given only the row's original day", async () => {
    const moveRow = () =>
      log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", toTimestamp(SECOND, "01:00"), ROW_A.id);
    await moveRow();
    await acknowledgeReported(selectEachId);
    expect(await log.owner.repair([ROW_A])).toMatchObject({ restored: 1 });
    await moveRow();
    expect([await getWaitingIds(), await runHourly()]).toEqual([[], "2 findings open."]);
  });

  test("keeps the acknowledgement of a row that it cannot restore", async () => {
    await alterRow(log, ROW_A.id);
    const ids = await acknowledgeReported();
    await log.copies.delete(...(await log.copies.list()));
    expect(await log.owner.repair([ROW_A])).toMatchObject({ left: [{ because: "no-copy" }] });
    expect(await getWaitingIds()).toEqual(ids);
  });

  test("writes no row if the cancellation cannot be stored", ON_WORKERD, async () => {
    await alterRow(log, ROW_A.id);
    await acknowledgeReported();
    const alteredLines = await readCanonicalLines(log);
    await log.interceptCalls((call) => (isPut("runs/")(call) ? { error: "lost" } : null));
    await expect(log.owner.repair([ROW_A])).rejects.toMatchObject({ code: "unavailable" });
    expect(await readCanonicalLines(log)).toBe(alteredLines);
  });

  test("whose response from D1 is lost has already cancelled", async () => {
    await alterRow(log, ROW_A.id);
    await acknowledgeReported();
    await log.interceptCalls((call) => (isRepairWrite(call) ? { error: "lost", stored: true } : null));
    await expect(log.owner.repair([ROW_A])).rejects.toThrow();
    await log.interceptCalls(null);
    await alterRow(log, ROW_A.id);
    expect([await getWaitingIds(), await runHourly()]).toEqual([[], "1 finding open."]);
  });

  test("writes no row if a concurrent hourly run signs the acknowledgement first", async () => {
    await alterRow(log, ROW_A.id);
    await acknowledgeReported();
    const alteredLines = await readCanonicalLines(log);
    const [error] = await interleaveAtCall(log, isPut("runs/"), runHourly, () =>
      log.owner.repair([ROW_A]).catch((e) => e),
    );
    expect([error.code, await readCanonicalLines(log)]).toEqual(["unavailable", alteredLines]);
    expect([await getOpenRows(), await getSignedRows()]).toEqual([[], [`altered ${ROW_A.id}`]]);
  });

  test("stays cancelled when a run that started before the acknowledgement reports afterwards", async () => {
    await alterRow(log, ROW_A.id);
    const acknowledgeAndRepair = () => acknowledgeReported().then(() => log.owner.repair([ROW_A]));
    await interleaveAtCall(log, isPut("runs/"), acknowledgeAndRepair, () => log.runDailyAfter(SECOND));
    expect(await getWaitingIds()).toEqual([]);
  });
});

describe("on an unsealed day", () => {
  const ROW = { day: LAST, part: 0, id: getRowId(LAST, 0) };
  beforeEach(async () => {
    await log.fireCron("checkpoint", toTimestamp(LAST, "23:59:59"));
    await log.fireCron("checkpoint", toTimestamp(getRelativeDay(-1), "00:01"));
    await alterRow(log, ROW.id);
    await acknowledgeReported((status) => [status.findings.find(({ kind }) => kind === "altered").id]);
  });

  test("a repair cancels the acknowledgement, so sealing does not carry it over", async () => {
    await checkAllDays();
    expect(await log.owner.repair([ROW])).toMatchObject({ restored: 1 });
    await alterRow(log, ROW.id);
    expect([await log.runDailyAfter(LAST), await getSignedRows()]).toEqual(["1 finding open.", []]);
  });

  test("a repair during the sealing run cancels it too", async () => {
    const repairAndAlter = () => log.owner.repair([ROW]).then(() => alterRow(log, ROW.id));
    await interleaveAtCall(log, isPut("runs/"), repairAndAlter, () => log.runDailyAfter(LAST));
    expect([await getOpenRows(), await getSignedRows()]).toEqual([[`altered ${ROW.id}`], []]);
  });

  test("a check after an unreported seal does not carry it over", async () => {
    await log.interceptCalls((call) => (isPut("runs/")(call) ? { error: "lost" } : null));
    expect(await log.runDailyAfter(LAST)).toContain("lost");
    await log.interceptCalls(null);
    await checkAllDays();
    expect([await getOpenRows(), await getSignedRows()]).toEqual([[`altered ${ROW.id}`], []]);
  });
});

test(
  "`repair` says before it asks that it cancels an acknowledgement, and then restores the row",
  ON_WORKERD,
  async () => {
    await log.runDailyAfter(LAST);
    await alterRow(log, ROW_A.id);
    const ids = await acknowledgeReported();
    expect(await runAsOwner(log, ["repair"])).toMatchObject({
      code: 2,
      stdout: expect.stringContaining(`cancels 1 waiting acknowledgement:\n  ${ids[0]} by ops: explained`),
    });
    expect(await getWaitingIds()).toEqual(ids);
    expect(await runAsOwner(log, ["repair", "--yes"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Put back 1 row"),
    });
    expect([await getWaitingIds(), await readCanonicalLines(log)]).toEqual([[], originalLines]);
  },
);
