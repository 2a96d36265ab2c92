import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { deleteRow } from "../witness/direct-access.ts";
import { readCanonicalLines, toTimestamp } from "../witness/stored-rows.ts";
import { getRelativeRowId, LAST, runAsOwner, runJsonAsOwner } from "./command-setup.ts";

// Which findings a repair or a revocation closes, and what stays in the history.

const log = useLog({ inMemory: true });

let original = "";
beforeEach(async () => {
  await log.seedDays(getRelativeDay(-4), 3, { days: 3 });
  await log.sealThrough(LAST);
  original = await readCanonicalLines(log);
});

test.each([
  ["a sealed day, before the next seal", -4, false],
  ["a sealed day, after the next seal", -4, true],
  ["earlier on the same day", -2, false],
])("a row that was witnessed again where it was moved to goes back to %s", async (_, from, isSealed) => {
  await log.reset();
  await log.seedDays(getRelativeDay(-4), 3, { days: 3 });
  await log.sealThrough(getRelativeDay(-3));
  await log.fireCron("checkpoint", toTimestamp(LAST, "13:00"));
  await log.runSql(
    "UPDATE audit_log SET at = ?, actor = 'eve' WHERE id = ?",
    toTimestamp(LAST, "14:00"),
    getRelativeRowId(from, 0),
  );
  await deleteRow(log, getRelativeRowId(-2, 1));
  await log.fireCron("checkpoint", toTimestamp(LAST, "14:01"));
  if (isSealed) await log.runDailyAfter(LAST);
  // Until it is sealed, the day fails as overdue.
  expect((await runAsOwner(log, ["repair", "--yes"])).code).toBe(isSealed ? 0 : 1);
  expect([(await log.readReport()).findings, await readCanonicalLines(log)]).toEqual([[], original]);
  expect(await log.runDailyAfter(LAST)).toBeNull();
  const { code, mended } = await runJsonAsOwner(log, ["verify"]);
  expect([code, mended.flatMap(({ rows }) => rows.map(({ id }) => id)).sort()]).toEqual([
    0,
    [getRelativeRowId(from, 0), getRelativeRowId(-2, 1)],
  ]);
  expect(mended.map(({ kind }) => kind).sort()).toEqual(["deleted", "moved"]);
});

test("the witness does not excuse a row's loss by a move back that it had not reported, or that is not as witnessed", async () => {
  const [first] = await log.runSql("SELECT at FROM audit_log WHERE id = ?", getRelativeRowId(-4, 0));
  const moveRow = (time, actor) =>
    log.runSql("UPDATE audit_log SET at = ?, actor = ? WHERE id = ?", time, actor, getRelativeRowId(-4, 0));
  const checkOpenKinds = async () => {
    await log.owner.check({ day: getRelativeDay(-4), through: getRelativeDay(-1) });
    return (await log.readReport()).findings.map(({ kind }) => kind);
  };
  await moveRow(toTimestamp(getRelativeDay(-1), "09:00"), "user-0");
  await log.fireCron("checkpoint", toTimestamp(getRelativeDay(-1), "09:01"));
  await moveRow(first.at, "user-0");
  expect([await checkOpenKinds(), await checkOpenKinds()]).toEqual([["deleted"], ["deleted"]]);
  await moveRow(toTimestamp(getRelativeDay(-1), "09:00"), "user-0");
  expect(await checkOpenKinds()).toEqual(["deleted"]);
  await moveRow(first.at, "eve");
  expect(await checkOpenKinds()).toEqual(["altered", "deleted"]);
});

test("rows that are restored while others of their finding stay changed are listed as resolved", async () => {
  await Promise.all([deleteRow(log, getRelativeRowId(-4, 0)), deleteRow(log, getRelativeRowId(-4, 1))]);
  await log.owner.check({ day: getRelativeDay(-4) });
  await log.owner.repair([{ day: getRelativeDay(-4), part: 0, id: getRelativeRowId(-4, 1) }]);
  await log.owner.check({ day: getRelativeDay(-4) });
  expect((await log.owner.witnessHistory()).mended).toMatchObject([
    { count: 1, rows: [{ id: getRelativeRowId(-4, 1) }] },
  ]);
});

test("revoking every token has a planted one signed as a finding, and then closed", async () => {
  await log.runSql("INSERT INTO audit_tokens VALUES ('hash', 'tok_x', 'eve', 'owner', '2020', NULL, NULL, NULL)");
  expect(await runAsOwner(log, ["token", "revoke", "--all"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("tok_x"),
  });
  expect([(await log.readReport()).findings, (await log.owner.witnessHistory()).mended]).toMatchObject([
    [],
    [{ kind: "access", message: expect.stringContaining("tok_x") }],
  ]);
});

test("the witness names a changed row by its fingerprints while the copies cannot be read", async () => {
  await deleteRow(log, getRelativeRowId(-4, 0));
  await log.interceptCalls(({ bucket, op }) =>
    bucket === "copies" && op === "get" ? { error: "The store is down." } : null,
  );
  await log.runDailyAfter(LAST);
  expect((await log.readReport()).findings).toMatchObject([
    { kind: "deleted", rows: [{ id: getRelativeRowId(-4, 0) }] },
  ]);
});
