import { gzipSync } from "node:zlib";
import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  buildRepeatSql,
  deleteRow,
  getRowId,
  getWindowThrough,
} from "../witness/direct-access.ts";
import { readCanonicalLines, toRepairRequests, toTimestamp } from "../witness/stored-rows.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND] = [-5, -4].map(getRelativeDay);
const ROW = { day: FIRST, part: 0, id: getRowId(FIRST, 1) };
const repairAll = async () =>
  log.owner.repair(toRepairRequests((await log.verifyWindow(getWindowThrough(SECOND))).findings));
const fetchEvidence = async () =>
  (await log.owner.page({ action: "audit.repair" })).rows.filter(({ target }) => target !== null);

let original = "";
beforeEach(async () => {
  await log.seedDays(FIRST, 4, { days: 2 });
  await log.seedRows({
    id: "odd",
    at: toTimestamp(FIRST, "12:00"),
    actor: 'it\'s "x"\n\0😀',
    target: "",
    detail: '{"n":12345678901234567890}',
  });
  await log.sealThrough(SECOND);
  original = await readCanonicalLines(log);
});

test(
  "altered, deleted and inserted rows are restored byte for byte, and their false values are kept",
  ON_WORKERD,
  async () => {
    await log.runSql(`UPDATE audit_log SET actor = 'eve', detail = '{"password":"false"}' WHERE id = ?`, ROW.id);
    await deleteRow(log, "odd");
    await log.seedRows({ id: "planted", at: toTimestamp(SECOND, "12:00"), actor: "mallory" });
    expect(await repairAll()).toEqual({ restored: 2, removed: 1, left: [] });
    expect([await readCanonicalLines(log), (await log.verifyWindow(getWindowThrough(SECOND))).ok]).toEqual([
      original,
      true,
    ]);
    const kept = Object.fromEntries(
      (await fetchEvidence()).map(({ target, actor, via, detail }) => [target, { actor, via, ...detail }]),
    );
    expect(kept).toEqual({
      [ROW.id]: {
        actor: "owner",
        via: "tok_owner",
        change: "altered",
        falseValues: { actor: "eve", detail: '{"password":"false"}' },
      },
      planted: expect.objectContaining({
        change: "inserted",
        falseValues: expect.objectContaining({ actor: "mallory", at: toTimestamp(SECOND, "12:00") }),
      }),
    });
  },
);

test.each([
  ["a later day", toTimestamp(SECOND, "01:00")],
  ["a time that nothing has witnessed", toTimestamp(getRelativeDay(-1), "01:00")],
])("a row moved to %s is moved back", async (_, time) => {
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", time, ROW.id);
  expect(await repairAll()).toEqual({ restored: 1, removed: 0, left: [] });
  expect([await readCanonicalLines(log), await fetchEvidence()]).toMatchObject([
    original,
    [{ detail: { change: "moved", falseValues: { at: time } } }],
  ]);
});

test(
  "rows that only plain SQL could store are removed, and leave evidence that is well-formed",
  ON_WORKERD,
  async () => {
    await log.runSql(
      `INSERT INTO audit_log (id, at, actor, action, detail) VALUES
    (CAST(x'62ff' AS TEXT), ?1, 'eve', 'x', NULL), ('wide', ?1, 'eve', 'x', ${buildRepeatSql(60_000, 34)}), (${buildRepeatSql(2000, 120)}, ?1, 'eve', 'x', NULL)`,
      toTimestamp(FIRST, "13:00"),
    );
    expect(await repairAll()).toMatchObject({ removed: 3, left: [] });
    expect(await readCanonicalLines(log)).toBe(original);
    const chunks = (await fetchEvidence()).filter(({ target }) => target === "wide").map(({ detail }) => detail);
    expect(
      JSON.parse(
        chunks
          .sort((a, b) => a.piece - b.piece)
          .map(({ text }) => text)
          .join(""),
      ).falseValues.detail,
    ).toBe('"'.repeat(60_000));
    expect(await log.runSql("SELECT id FROM audit_log WHERE octet_length(detail) > 16384")).toEqual([]);
  },
);

test("a false copy, a false line, and a request for rows that are unchanged store nothing", async () => {
  const line = original.split("\n")[1];
  await deleteRow(log, ROW.id);
  for (const key of await log.copies.list(`rows/${FIRST}`))
    await log.copies.put(key, gzipSync(original.replace("user-1", "framed")));
  const forgedLine = JSON.stringify(["made", toTimestamp(FIRST, "01:00"), "a", "b", null, null, null, null, null]);
  const requests = [
    ROW,
    { ...ROW, line: line.replace("user-1", "framed") },
    { ...ROW, id: "made", line: forgedLine },
    { ...ROW, id: getRowId(FIRST, 2) },
    { ...ROW, part: 7, line },
    { ...ROW, day: getRelativeDay(-1), line },
  ];
  const usage = await log.measureUsage(async () => {
    for (const row of requests)
      expect(await log.owner.repair([row])).toMatchObject({ restored: 0, removed: 0, left: { length: 1 } });
    for (const json of [{}, [], { ...ROW, row: [] }])
      expect((await log.sendRequest("/api/repair", { json })).status).toBe(400);
  });
  expect(usage.rowsWritten).toBe(0);
  expect(await log.owner.repair([{ ...ROW, line }])).toMatchObject({ restored: 1 });
  expect(await readCanonicalLines(log)).toBe(original);
});

test("a moved row whose old values are missing is left where it is, and an accepted removal is not undone", async () => {
  const line = original.split("\n")[1];
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", toTimestamp(SECOND, "01:00"), ROW.id);
  await log.copies.delete(...(await log.copies.list()));
  expect(await log.owner.repair([ROW, { ...ROW, day: SECOND }])).toEqual({
    restored: 0,
    removed: 0,
    left: [{ id: ROW.id, because: "no-copy" }],
  });

  await deleteRow(log, ROW.id);
  await log.runDailyAfter(SECOND);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await log.runDailyAfter(SECOND);
  expect(await log.owner.repair([{ ...ROW, line }])).toMatchObject({ restored: 0 });
});

test("a repair that a trigger would modify is rejected atomically", async () => {
  await alterRow(log, ROW.id);
  await log.runSql(
    "CREATE TRIGGER spoil AFTER INSERT ON audit_log BEGIN UPDATE audit_log SET actor = 'eve' WHERE id = new.id; END",
  );
  await expect(log.owner.repair([ROW])).rejects.toThrow("trigger");
  expect(await fetchEvidence()).toEqual([]);
});
