import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { useLog } from "../harness/use-log.ts";
import { LAST, runAsOwner, runJsonAsOwner } from "./command-setup.ts";

const log = useLog({ inMemory: true });

/** Just after midnight the run's clock is now, and yesterday is neither sealed nor due. */
async function sealUpToNow() {
  await log.seedDays(getRelativeDay(-3), 5, { days: 2 });
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1) });
  await log.runDailyAfter(getRelativeDay(-1));
}

test("status exits 1 until the witness is started and up to date", async () => {
  expect(await runJsonAsOwner(log, ["status"])).toMatchObject({
    code: 1,
    attention: [expect.stringContaining("not started")],
  });
  await log.sealThrough(getRelativeDay(-5));
  expect(await runJsonAsOwner(log, ["status"])).toMatchObject({
    code: 1,
    attention: [expect.stringContaining("overdue")],
  });
});

test("a finding that belongs to no day fails both status and verify", async () => {
  await sealUpToNow();
  expect(await runAsOwner(log, ["status"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("OK: nothing needs"),
  });
  await log.runSql("CREATE TRIGGER drop_rows BEFORE INSERT ON audit_log BEGIN SELECT RAISE(IGNORE); END");
  await log.runDailyAfter(getRelativeDay(-1));
  const { findings, findingsId } = await log.readReport();
  const heading = `no day  schema  ${findings[0].id}`;

  const status = await runAsOwner(log, ["status", "--key", (await generateKey(ORIGIN)).publicKey]);
  expect(status.code).toBe(1);
  for (const text of [heading, findingsId, "not the pinned one"]) expect(status.stdout).toContain(text);
  const { code, stdout } = await runAsOwner(log, ["verify"], {}, { time: Date.now() });
  expect(code).toBe(1);
  expect(stdout).toContain(`Other exceptions\n${heading}`);
});

test("the local instance's key is the default for that instance alone", async () => {
  await sealUpToNow();
  const state = createTempDirectory();
  const instance = { url: log.url, ownerToken: log.ownerToken, publicKey: log.key.publicKey };
  writeFileSync(join(state, "instance.json"), JSON.stringify(instance));
  const env = { SIGNPOST_AUDIT_STATE: state };
  expect((await runCli(["verify"], { env })).code).toBe(0);
  const unpinned = { code: 2, stderr: expect.stringContaining("No key is pinned") };
  expect(await runCli(["verify", "--from", state], { env })).toMatchObject(unpinned);
  writeFileSync(join(state, "instance.json"), JSON.stringify({ ...instance, url: `${log.url}/other` }));
  expect(await runCli(["verify"], { log, env })).toMatchObject(unpinned);
});

test("keygen makes a key that the witness seals with, and never overwrites one", async () => {
  const out = join(createTempDirectory(), "witness.key");
  const result = await runJsonAsOwner(log, ["keygen", "log.example", "--out", out]);
  expect(result).toEqual({ code: 0, publicKey: expect.stringMatching(/^log\.example\+/) });
  expect(statSync(out).mode & 0o077).toBe(0);
  expect(await runCli(["keygen", "--out", out])).toMatchObject({ code: 2, stdout: "" });
  await log.configureWitness({ WITNESS_KEY: readFileSync(out, "utf8") });
  await log.sealThrough(LAST);
  expect((await log.owner.witness()).keys.current).toBe(result.publicKey);
});

test("the demo names the three rows that it changes, and leaves nothing behind", async () => {
  const directory = createTempDirectory();
  const { code, stdout } = await runCli(["demo"], { cwd: directory, env: { TMPDIR: directory } });
  expect(code).toBe(0);
  expect(stdout).toMatch(/altered .*\n.*\n.* row-2041\n +before +actor="clerk-2"\n +after +actor="clerk-4"/);
  expect(stdout).toMatch(/deleted .*\n.*\n.* row-4120\n/);
  expect(stdout).toMatch(/inserted .*\n.*\n.* row-backdated\n/);
  expect(readdirSync(directory)).toEqual([]);
});
