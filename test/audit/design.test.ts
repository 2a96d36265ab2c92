// The log is witnessed and not chained. These are the reasons for that design, and its consequences.

import { expect, test } from "vitest";
import { EVENT, readStoredRows } from "../api/responses.ts";
import { useSharedLog } from "../api/reusable-log.ts";
import { getRelativeDay } from "../harness/days.ts";

const log = useSharedLog();
const DAY = getRelativeDay(-3);
const readDigest = async () =>
  (await log.owner.page({ since: DAY, until: getRelativeDay(-2), digest: true })).digest.value;

test("a row is nine text columns, with no hash, sequence or signature", async () => {
  const columns = await log.runSql(`SELECT name, type, "notnull" AS required FROM pragma_table_info('audit_log')`);
  const names = ["id", "at", "actor", "action", "folder", "target", "occurred_at", "via", "detail"];
  expect(columns).toEqual(names.map((name, index) => ({ name, type: "TEXT", required: Number(index < 4) })));
  await expect(
    log.runSql("INSERT INTO audit_log (id, at, actor, action) VALUES ('a', 'b', x'00', 'd')"),
  ).rejects.toThrow(/cannot store BLOB/);
});

test("a writer waits for no other, and needs neither the witness nor its key", async () => {
  await log.configureApi({ SINK_READER: null });
  let second = null;
  await log.interceptCalls(async ({ params }) => {
    if (!params.join().includes("slow")) return;
    second = await log.owner.record(EVENT);
  });
  await log.owner.record({ ...EVENT, actor: "slow" });
  expect(await readStoredRows(log, "actor = 'ada'")).toMatchObject(second.rows);
  expect(await readStoredRows(log)).toHaveLength(2);
});

test("the digest does not depend on the order in which rows were written", async () => {
  const rows = await log.seedRows(...["b", "a", "B", "a0"].map((id) => ({ id, at: `${DAY}T10:00:00.000Z` })));
  const first = await readDigest();
  await log.runSql("DELETE FROM audit_log");
  for (const row of rows.reverse()) await log.seedRows(row);
  expect(await readDigest()).toBe(first);
});

test("any change, deletion or insertion inside a window changes its digest, and none outside it does", async () => {
  const row = { id: "b", at: `${DAY}T10:00:00.000Z`, actor: "ab", action: "c" };
  const changes = [
    ...["id", "actor", "action"].map((column) => `UPDATE audit_log SET ${column} = ${column} || ' '`),
    ...["folder", "target", "occurred_at", "via", "detail"].map((column) => `UPDATE audit_log SET ${column} = ''`),
    "UPDATE audit_log SET target = 'null'",
    "UPDATE audit_log SET actor = 'a', action = 'bc'",
    "UPDATE audit_log SET at = replace(at, '.000', '.001')",
    "INSERT INTO audit_log (id, at, actor, action) SELECT 'c', at, actor, action FROM audit_log",
    "DELETE FROM audit_log",
  ];
  await log.seedRows(row);
  const digests = [await readDigest()];
  await log.seedRows({ at: `${getRelativeDay(-4)}T23:59:59.999Z` }, { at: `${getRelativeDay(-2)}T00:00:00.000Z` });
  expect(await readDigest()).toBe(digests[0]);
  for (const change of changes) {
    await log.runSql("DELETE FROM audit_log");
    await log.seedRows(row);
    await log.runSql(change);
    digests.push(await readDigest());
  }
  expect(new Set(digests).size).toBe(changes.length + 1);
});

test("a page and its integrity block cost one query, and reading writes nothing", async () => {
  await log.seedDays(DAY, 5);
  expect(await log.measureUsage(() => log.owner.page())).toMatchObject({ queries: 1, rowsWritten: 0 });
  expect(await log.measureUsage(readDigest)).toMatchObject({ rowsWritten: 0, r2Calls: 0 });
});

test("a bug at write time verifies clean, and shows as unattributed on every response from then on", async () => {
  await log.seedRows({ at: `${DAY}T10:00:00.000Z`, actor: "[redacted]" }, { at: `${DAY}T11:00:00.000Z` });
  await log.sealThrough(DAY);
  expect(await log.verifyWindow({ since: DAY, until: getRelativeDay(-2) })).toMatchObject({ ok: true });
  for (const query of [{}, { actor: "ada" }, { digest: true }, { follow: true }])
    expect((await log.owner.page(query)).integrity.unattributed).toBe(1);
});

test("a member's block is of their own slice alone, while an owner's is of the whole log", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.owner.putFolder({ path: "hr", posture: "private" });
  await log.owner.record([EVENT, { actor: "[redacted]", action: "x", folder: "hr" }]);
  expect((await ada.page()).integrity).toMatchObject({ entries: 1, actors: 1, unattributed: 0 });
  expect((await log.owner.page()).integrity).toMatchObject({ entries: 4, actors: 3, unattributed: 1 });
});

test("a change before the digest is recorded is undetected, and one after it does not", async () => {
  await log.seedDays(DAY, 2);
  await log.owner.putFolder({ path: "team-0", posture: "private" });
  await log.runSql("UPDATE audit_log SET actor = 'early' WHERE target = 'note-0'");
  await log.sealThrough(DAY);
  const window = { since: DAY, until: getRelativeDay(-2) };
  expect([(await log.readSeal(DAY)).digest, (await log.verifyWindow(window)).ok]).toEqual([await readDigest(), true]);
  await log.runSql("UPDATE audit_log SET actor = 'late' WHERE target = 'note-0'");
  expect((await log.verifyWindow(window)).ok).toBe(false);
});
