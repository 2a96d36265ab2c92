import { expect, test } from "vitest";
import { LAST, runAsOwner } from "../commands/command-setup.ts";
import { addDays } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import { getRowId, getWindowThrough, snapshotRows } from "../witness/direct-access.ts";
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
const countRows = async () =>
  (await log.runSql("SELECT count(*) AS n FROM audit_log WHERE action NOT LIKE 'audit.%'"))[0].n;
const isDelete = ({ sql }) => sql?.some((text) => text.startsWith("DELETE"));

test("`mentions` erases the person in every field and encoding, and no similar identifier", ON_WORKERD, async () => {
  const at = `${FIRST}T10:00:00.000Z`;
  const encoded = encodeURIComponent(NAME);
  await log.seedRows(
    ...[
      { actor: NAME.toUpperCase() },
      { folder: `home/${NAME}` },
      { via: `session:${NAME}` },
      { target: `GET /join?email=${encoded}` },
      { detail: JSON.stringify({ body: JSON.stringify({ to: `\n${NAME}` }) }) },
      { detail: `{"to":"${NAME.replace("@", "\\u0040")}"}` },
      { id: "kept-1", actor: `gri${NAME}` },
      { id: "kept-2", detail: JSON.stringify({ url: `/join?email=j.${encoded}` }) },
    ].map((row) => ({ at, ...row })),
  );
  await log.runSql("INSERT INTO audit_log (id, at, actor, action) VALUES (CAST(x'62ff' AS TEXT), ?, ?, 'x')", at, NAME);
  await log.configureWitness({ WITNESS_SINCE: LAST });
  await log.runDailyAfter(LAST);
  const [malformed] = (await log.owner.witness()).findings;
  await log.configureWitness({
    WITNESS_ACKNOWLEDGED: JSON.stringify([{ id: malformed.id, by: "ops", reason: "known" }]),
  });
  await submitErasureRequests(log, createErasureRequest({ mentions: NAME }, BEFORE_TODAY));
  expect(await runHourlyAfter(log, LAST)).toBeNull();
  expect(await log.runSql("SELECT id FROM audit_log WHERE at = ?", at)).toEqual([{ id: "kept-1" }, { id: "kept-2" }]);
  expect(await log.verifyWindow(getWindowThrough(LAST))).toMatchObject({
    ok: true,
    days: [{ erased: 7 }, { erased: 0 }],
  });
  expect((await log.owner.witness()).erasing).toEqual([]);
});

test("an erasure request with `search` erases nothing, and is reported", async () => {
  await sealAndRequestErasure(log, { ...BEFORE_TODAY, filters: { search: NAME } });
  expect(await runHourlyAfter(log, LAST)).toMatch(/WITNESS_ERASURES .*`search`/);
  expect(await countRows()).toBe(8);
});

/** Seals 12 days from `firstDay`, and announces a retention of 3 days that is in force on the last. */
async function sealWithRetention() {
  const firstDay = addDays(LAST, -11);
  await seedDaysWithName(log, firstDay, 12);
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "3" });
  await log.sealThrough(addDays(LAST, -8));
  return firstDay;
}

async function raiseRetentionAndErase() {
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "365" });
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  await runHourlyAfter(log, LAST);
  expect(await findLocationsOf(log, NAME)).toEqual([]);
  expect(await log.owner.witness()).toMatchObject({ findings: [], erasing: [] });
  expect((await log.verifyWindow(getWindowThrough(LAST))).ok).toBe(true);
}

test.each([
  ["its DELETE", isDelete],
  ["its removal of copies", ({ op }) => op === "delete"],
])("rows that a purge left when %s failed are erased, after retention is raised", async (_, shouldFail) => {
  await sealWithRetention();
  await log.interceptCalls((call) => (shouldFail(call) ? { error: "injected" } : null));
  await log.runDailyAfter(LAST);
  await log.interceptCalls(null);
  expect([(await log.readReport()).expiredBefore, await countRows()]).toEqual([addDays(LAST, -2), 48]);
  await raiseRetentionAndErase();
  expect(await countRows()).toBe(36);
});

test("rows of purged days are erased after a restore has brought back all or some of them", async () => {
  const firstDay = await sealWithRetention();
  const restoreRows = await snapshotRows(log);
  await log.runDailyAfter(LAST);
  expect(await countRows()).toBe(12);
  await restoreRows();
  await log.runSql("DELETE FROM audit_log WHERE id = ?", getRowId(firstDay, 0));
  await raiseRetentionAndErase();
  expect(await countRows()).toBe(35);
});

test("an erasure request is not done while a restore has brought back rows on a day that it had finished", async () => {
  await seedDaysWithName(log, FIRST, 2);
  await log.sealThrough(FIRST);
  const restoreRows = await snapshotRows(log);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  await runHourlyAfter(log, FIRST);
  expect(await countRows()).toBe(7);
  // The restore happens after the daily run has checked the first day.
  await log.interceptCalls(async (call) => {
    if (!isDelete(call)) return null;
    await log.interceptCalls(null);
    await restoreRows();
  });
  await log.runDailyAfter(LAST);
  expect([(await log.owner.witness()).erasing.length, await countRows()]).toEqual([1, 7]);
  await runHourlyAfter(log, LAST);
  await expectErased(log);
});

test("a replayed request succeeds and stores no erased row, also after the table of erased ids is lost", async () => {
  const events = [NAME, "other"].map((actor) => ({ id: `aud_${crypto.randomUUID()}`, actor, action: "login" }));
  const at = `${LAST}T10:00:00.000Z`;
  await log.seedRows(...events.map((event) => ({ ...event, at })));
  await log.sealThrough(LAST);
  await submitErasureRequests(log, createErasureRequest({ mentions: NAME }, BEFORE_TODAY));
  await runHourlyAfter(log, LAST);
  const expectReplayIgnored = async () => {
    const response = await log.sendRequest("/api/audit", { json: events });
    expect([response.status, await response.json()]).toEqual([201, { rows: events.map(({ id }) => ({ id, at })) }]);
    expect([await countRows(), await findLocationsOf(log, NAME)]).toEqual([1, []]);
  };
  await expectReplayIgnored();

  await log.runSql("DELETE FROM audit_erased");
  expect(await log.runDailyAfter(LAST)).toBeNull();
  await expectReplayIgnored();
  const { rowsWritten } = await log.measureUsage(() => log.runDailyAfter(LAST));
  expect(rowsWritten).toBe(0);
});

test("a repair keeps no value of an erased row that SQL inserted again on another day", async () => {
  await sealAndRequestErasure(log);
  await runHourlyAfter(log, LAST);
  await log.seedRows({ id: getRowId(FIRST, 1), at: `${LAST}T23:00:00.000Z`, actor: NAME });
  expect(await runAsOwner(log, ["repair", "--yes", "--until", addDays(LAST)])).toMatchObject({
    stdout: expect.stringContaining("took out 1 row"),
  });
  expect(await findLocationsOf(log, NAME)).toEqual([]);
  const { rows } = await log.owner.page({ action: "audit.repair", target: getRowId(FIRST, 1) });
  expect(rows.map(({ detail }) => detail)).toEqual([{ change: "inserted", wasErased: true }]);
});
