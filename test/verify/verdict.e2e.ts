import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import {
  copyBucket,
  LAST,
  listNamedRows,
  listVerdicts,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
} from "../commands/command-setup.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { useWebhookReceiver } from "../harness/posts.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  buildRepeatSql,
  fetchWitnessDays,
  getRowId,
  getSealKey,
  getWindowThrough,
  listKinds,
  resignNote,
} from "../witness/direct-access.ts";

// The cases of the verdict that need more than a row of damages.e2e.ts.

const log = useLog({ inMemory: true });
const receiver = useWebhookReceiver();

test("a change on each of 1,000 days is found in one daily run, and no run that stops short posts a heartbeat", async () => {
  await log.seedDays(getRelativeDay(-1001), 11, { days: 1000 });
  await log.configureWitness({ WITNESS_SINCE: LAST, ...receiver.getSettings() });
  for (let runs = 0; (await log.sink.get(getSealKey(LAST))) === null; runs++) {
    expect(runs).toBeLessThan(3);
    await log.runDailyAfter(LAST);
  }
  await log.runSql("UPDATE audit_log SET actor = actor || ' and a longer name' WHERE id GLOB '*-0000005'");
  expect(await receiver.recordStatuses(() => log.runDailyAfter(LAST, "03:10:00"))).toEqual(["alert"]);
  const { findings, night } = await log.readReport();
  expect([new Set(findings.map(({ day }) => day)).size, night.isDone]).toEqual([1000, true]);

  await log.runSql("UPDATE audit_log SET actor = replace(actor, ' and a longer name', '')");
  await log.runDailyAfter(LAST, "03:15:00");
  await log.imposeLimits({ queries: 20 });
  await log.configureWitness({ WITNESS_QUERY_BUDGET: "20" });
  await log.runSql("UPDATE audit_log SET actor = 'eve' WHERE id = ?", getRowId(getRelativeDay(-10), 0));
  await log.interceptCalls(({ sql }) => (sql?.length > 50 ? { error: "D1 DB is overloaded." } : null));
  expect(await receiver.recordStatuses(() => log.runDailyAfter(LAST, "03:20:00"))).toEqual([]);
  expect((await log.owner.witness()).verdict.reasons.map(({ code }) => code)).toContain("unfinished");
});

test("mirror does not copy an old report that a retired key has signed again, and a copy that holds one fails", async () => {
  await log.seedDays(getRelativeDay(-4), 2, { days: 3 });
  await log.sealThrough(getRelativeDay(-4));
  await log.runDailyAfter(getRelativeDay(-3));
  const next = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: next.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  await log.runDailyAfter(LAST);
  const old = (await log.sink.list("runs/")).at(-1);
  await log.sink.put(old, await resignNote(log, old, { ranAt: `${getRelativeDay(-3)}T04:00:00.000Z` }));

  const [directory, env] = [createTempDirectory(), { SIGNPOST_AUDIT_KEY: next.publicKey }];
  expect(await runJsonAsOwner(log, ["mirror", directory], env)).toMatchObject({ code: 1, skipped: [old] });
  expect(existsSync(join(directory, old))).toBe(false);
  expect(await runJsonAsOwner(log, ["verify", "--from", await copyBucket(log), "--seals-only"], env)).toMatchObject({
    code: 1,
    otherFindings: [{ kind: "foreign", message: expect.stringContaining(old) }],
  });
});

async function sealWithRetention(firstOffset) {
  await log.seedDays(getRelativeDay(firstOffset), 3, { days: -1 - firstOffset });
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "9" });
  await log.sealThrough(getRelativeDay(-10));
}

test("a mirror that has lost the rows of a trimmed day does not pass, and one that never had them does", async () => {
  await sealWithRetention(-14);
  const archive = createTempDirectory();
  await runAsOwner(log, ["mirror", archive, "--rows"]);
  await log.runDailyAfter(LAST);
  const [late, incomplete] = [createTempDirectory(), createTempDirectory()];
  for (const directory of [archive, late])
    expect((await runAsOwner(log, ["mirror", directory, "--rows"])).code).toBe(0);
  expect(await runJsonAsOwner(log, ["verify", "--from", late])).toMatchObject({ code: 0, verdicts: { expired: 4 } });

  for (const missingOffsets of [[-14], [-12], [-14, -13, -12, -11]]) {
    cpSync(archive, incomplete, { recursive: true });
    for (const offset of missingOffsets) rmSync(join(incomplete, `rows/${getRelativeDay(offset)}.jsonl`));
    expect((await runAsOwner(log, ["mirror", incomplete, "--rows"])).code).toBe(1);
    expect(await runJsonAsOwner(log, ["verify", "--from", incomplete])).toMatchObject({
      code: 2,
      verdicts: { unchecked: missingOffsets.length },
    });
  }

  // A mirror without rows-held.txt still shows the gap, also after that file is written again.
  cpSync(archive, incomplete, { recursive: true });
  for (const name of ["rows-held.txt", `rows/${getRelativeDay(-12)}.jsonl`]) rmSync(join(incomplete, name));
  expect((await runAsOwner(log, ["verify", "--from", incomplete])).code).toBe(2);
  await runAsOwner(log, ["mirror", incomplete, "--rows"]);
  expect((await runAsOwner(log, ["verify", "--from", incomplete])).code).toBe(2);
});

test("validly trimmed rows are no finding when the report that allowed it is missing", async () => {
  await sealWithRetention(-12);
  await log.runDailyAfter(LAST);
  await log.sink.delete((await log.sink.list("runs/"))[0]);
  const result = await runJsonAsOwner(log, ["verify", ...SEALED]);
  expect([listVerdicts(result).slice(0, 3), listNamedRows(result), listKinds(result.otherFindings)]).toEqual([
    ["expired", "expired", "intact"],
    [],
    ["report-missing"],
  ]);
  await log.runDailyAfter(LAST, "04:00:00");
  expect(listKinds((await log.readReport()).findings)).toEqual(["report-missing"]);
});

test("a new key that has yet to sign is no alarm, and signs at the next checkpoint", async () => {
  await log.seedDays(getRelativeDay(-3), 2, { days: 2 });
  await log.sealThrough(LAST);
  const next = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: next.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  const args = ["verify", ...SEALED, "--key", next.publicKey];
  expect(await runAsOwner(log, args)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("is new and has signed nothing"),
  });
  expect((await runAsOwner(log, ["verify", ...SEALED])).code).toBe(0);
  expect(await log.fireCron("checkpoint", `${getRelativeDay(-1)}T03:01:00Z`)).toBeNull();
  expect((await runAsOwner(log, args)).code).toBe(0);
});

test(
  "ids of 1.5 MB where parts would end leave a small seal, and a day that every verifier can check",
  ON_WORKERD,
  async () => {
    await log.seedDays(LAST, 20_010);
    const long = [9999, 20_000].map((index) => getRowId(LAST, index));
    await log.runSql(`UPDATE audit_log SET id = id || ${buildRepeatSql(1_500_000, 1)} WHERE id IN (?, ?)`, ...long);
    await log.configureWitness({ WITNESS_SINCE: LAST });
    await log.runDailyAfter(LAST);
    expect((await log.sink.get(getSealKey(LAST))).length).toBeLessThan(4000);
    expect((await log.readSeal(LAST)).parts.map(({ rows }) => rows)).toEqual([10_001, 10_001, 8]);
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    await log.runDailyAfter(LAST);
    const mirror = createTempDirectory();
    for (const args of [
      ["verify", ...SEALED],
      ["mirror", mirror, "--rows"],
      ["verify", "--from", mirror],
    ])
      expect((await runAsOwner(log, args)).code, args.join(" ")).toBe(0);
    await alterRow(log, getRowId(LAST, 10_001));
    expect(listNamedRows(await runJsonAsOwner(log, ["verify", ...SEALED]))).toContain(
      `altered ${getRowId(LAST, 10_001)}`,
    );
  },
);

test(
  "a seal whose part does end on an id of 1 MB is checked by the command, even once that row is deleted",
  ON_WORKERD,
  async () => {
    await log.seedDays(LAST, 10_002);
    await log.sealThrough(LAST);
    // Any key from the part's last row up to the next one gives the same parts.
    const { parts } = await log.readSeal(LAST);
    parts[0].last[1] += "x".repeat(1_000_000);
    await log.sink.put(getSealKey(LAST), await resignNote(log, getSealKey(LAST), { parts }));
    await log.sink.delete(...(await log.sink.list("runs/")), ...(await log.sink.list("spares/")));
    await log.runDailyAfter(LAST);
    expect(await runJsonAsOwner(log, ["verify", ...SEALED])).toMatchObject({ code: 0, rowsChecked: 10_002 });
  },
);

test("with the log's table dropped, no day shows as intact", async () => {
  await log.seedDays(getRelativeDay(-3), 2, { days: 2 });
  await log.sealThrough(LAST);
  await log.runSql("DROP TABLE audit_log");
  for (const _ of ["before the daily run", "after it"]) {
    expect(listVerdicts(await fetchWitnessDays(log, getWindowThrough(LAST)))).toEqual(["unchecked", "unchecked"]);
    await expect(log.verifyWindow()).rejects.toThrow("audit_log is missing");
    const { code, stdout } = await runAsOwner(log, ["verify", ...SEALED]);
    expect([code === 0, stdout.includes("intact")]).toEqual([false, false]);
    await log.runDailyAfter(LAST, "04:00:00");
  }
});
