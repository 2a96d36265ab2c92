import { once } from "node:events";
import { expect, test } from "vitest";
import { startCli } from "../harness/cli.ts";
import { AT_NOON_YESTERDAY, getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { buildRepeatSql, sha256 } from "../witness/direct-access.ts";
import { readCanonicalLines, toTimestamp } from "../witness/stored-rows.ts";
import { getRelativeRowId, LAST, runAsOwner } from "./command-setup.ts";

const log = useLog({ inMemory: true });
const countRows = async () =>
  (await log.runSql("SELECT count(*) AS n FROM audit_log WHERE at < ?", getRelativeDay(0)))[0].n;

test("a restore that lost 100,000 rows over four days is repaired, though the first repair is killed", {
  timeout: 600_000,
}, async () => {
  await log.seedDays(getRelativeDay(-6), 26_000, { days: 5 });
  await log.sealThrough(LAST);
  const original = sha256(await readCanonicalLines(log));
  await log.runSql(
    "DELETE FROM audit_log WHERE (at, id) IN (SELECT at, id FROM audit_log ORDER BY at DESC LIMIT 100000)",
  );

  const env = { SIGNPOST_AUDIT_KEY: log.key.publicKey, NODE_OPTIONS: AT_NOON_YESTERDAY };
  const first = startCli(["repair", "--yes"], { log, env });
  first.stdout.resume();
  let writes = 0;
  await log.interceptCalls(({ worker, sql }) => {
    if (worker === "api" && sql?.some((text) => text.includes("INSERT")) && ++writes === 7) first.kill("SIGKILL");
  });
  expect(await once(first, "close")).toEqual([null, "SIGKILL"]);
  await log.interceptCalls(null);
  expect(await countRows()).toSatisfy((rows) => rows > 30_000 && rows < 130_000);

  expect(await runAsOwner(log, ["repair", "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("OK: Put back"),
  });
  expect([sha256(await readCanonicalLines(log)), (await log.readReport()).findings]).toEqual([original, []]);
  expect((await runAsOwner(log, ["verify"])).code).toBe(0);
});

test("rows too wide for one copy are checkpointed, sealed and restored from their chunks", async () => {
  await log.sealThrough(getRelativeDay(-3));
  await log.seedDays(LAST, 1500);
  await log.runSql(`UPDATE audit_log SET detail = '{"text":"' || ${buildRepeatSql(15_000, 120)} || id || '"}'`);
  const original = sha256(await readCanonicalLines(log));
  const [first, last] = (await log.runSql("SELECT min(id) AS a, max(id) AS b FROM audit_log")).flatMap(Object.values);
  await log.fireCron("checkpoint", toTimestamp(LAST, "23:59:59"));
  await log.fireCron("checkpoint", toTimestamp(getRelativeDay(-1), "00:01"));
  for (const isSealed of [false, true]) {
    await log.runSql("DELETE FROM audit_log WHERE id IN (?, ?)", first, last);
    if (isSealed) await log.runDailyAfter(LAST);
    expect(await log.copies.list()).toContainEqual(expect.stringMatching(/\.pieces$/));
    expect((await runAsOwner(log, ["repair", "--yes"])).stdout).toContain("Put back 2 rows");
    expect(sha256(await readCanonicalLines(log))).toBe(original);
  }
});

test("a row deleted from each of 30 days is restored, though one request has the budget for only some days", async () => {
  await log.seedDays(getRelativeDay(-31), 60, { days: 30, detailBytes: 16_000 });
  await log.sealThrough(LAST);
  const original = sha256(await readCanonicalLines(log));
  await log.runSql("DELETE FROM audit_log WHERE id GLOB '*-0000001'");
  const rows = Array.from({ length: 30 }, (_, index) => ({
    day: getRelativeDay(index - 31),
    part: 0,
    id: getRelativeRowId(index - 31, 1),
  }));
  const { restored, left } = await log.owner.repair(rows);
  expect([restored > 0, new Set(left.map(({ because }) => because))]).toEqual([true, new Set(["later"])]);
  expect((await runAsOwner(log, ["repair", "--yes"])).stdout).toContain(`OK: Put back ${30 - restored} rows`);
  expect(sha256(await readCanonicalLines(log))).toBe(original);
});
