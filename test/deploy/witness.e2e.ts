import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { createDeployedAccount } from "./deployed-account.ts";
import { readCodeBlocks, runBlock } from "./documented.ts";
import { BUCKET, createAccount, parsePublicKey, WITNESS } from "./stand-in.ts";

/** Returns an installation created by the documented commands, with two past rows, and sealed up to four days ago. */
async function createSealedInstallation() {
  const cloud = await createAccount();
  const run = (block, env = {}) => runBlock(block, { cwd: cloud.projectDirectory, env: { ...cloud.env, ...env } });
  const [deploy, importAndStart] = readCodeBlocks("docs/deploy.md", "Importing history first");
  const rows = [-7, -6].map((offset) => `row${offset},${getRelativeDay(offset)}T12:00:00Z,ada,note.update`);
  writeFileSync(join(cloud.projectDirectory, "history.csv"), ["id,at,actor,action", ...rows].join("\n"));
  const key = parsePublicKey(await run(deploy));
  expect(await run(importAndStart, cloud.ownerEnv)).toContain("The witness is started");
  cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-5));
  expect(await cloud.runDailyAfter(getRelativeDay(-4))).toBe("ok");
  const verify = async (pinnedKey) => (await cloud.runCli(["verify", "--key", pinnedKey], cloud.ownerEnv)).code;
  return { cloud, key, run, verify };
}

test("start, acknowledge and rotate set the deployed witness's secrets", async () => {
  const { cloud, key, verify } = await createSealedInstallation();
  const runWitness = (...args) => cloud.runSuccessfully(["witness", ...args, "--remote"], cloud.ownerEnv);
  expect(await runWitness("start")).toContain("already started");
  expect(cloud.getSecrets(WITNESS).WITNESS_SINCE).toBe(getRelativeDay(-5));

  await cloud.runSql("signpost-audit", "DELETE FROM audit_log WHERE id = 'row-7'");
  expect(await cloud.runDailyAfter(getRelativeDay(-3))).toBe("exception");
  expect(cloud.posts.at(-1)).toMatchObject({ hook: "alert", body: { status: "alert" } });
  const [{ id }] = (await cloud.owner.witness()).findings;
  await runWitness("acknowledge", id, "--by", "zoë", "--reason", 'An "erasure"\nrequest');
  const newKey = parsePublicKey(await runWitness("rotate"));
  await cloud.runDailyAfter(getRelativeDay(0));
  expect((await cloud.owner.witness()).acknowledged).toMatchObject([
    { id, acknowledged: { by: "zoë", reason: 'An "erasure"\nrequest' } },
  ]);
  expect(newKey).not.toBe(key);
  expect(await verify(newKey)).toBe(0);
});

test("the witness commands reject an API or a name that is not this installation's", async () => {
  const cloud = await createDeployedAccount();
  cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-5));
  expect(await cloud.runDailyAfter(getRelativeDay(-4))).toBe("ok");
  const other = await createDeployedAccount();
  for (const [args, env, message] of [
    [["rotate", "--remote"], other.ownerEnv, /is not the installation signpost-audit/],
    [["rotate", "--name", "staging"], cloud.ownerEnv, /has no witness staging-witness/],
    [["rotate", "--remote"], {}, /Set SIGNPOST_AUDIT_URL/],
    [["rotate"], cloud.ownerEnv, /No local instance is running.*--remote/],
    [["run", "--remote"], cloud.ownerEnv, /cannot fire a deployed cron/],
  ]) {
    const rejected = await cloud.recordWrites(() => cloud.runCli(["witness", ...args], env));
    expect(rejected).toMatchObject({ code: 2, writes: [], stderr: expect.stringMatching(message) });
  }
});

test("a deleted witness is restored only under the pinned key, and continues its chain", async () => {
  const { cloud, key, run, verify } = await createSealedInstallation();
  delete cloud.account.scripts[WITNESS];
  const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy"]));
  expect(rejected).toMatchObject({ code: 2, writes: [], stderr: expect.stringContaining("--previous-key") });

  const [block] = readCodeBlocks("docs/deploy.md", "A lost key");
  cloud.injectFault = ({ name }) => (name.endsWith("WITNESS_SINCE") ? "lost" : undefined);
  const interrupted = await run(block, { SIGNPOST_AUDIT_KEY: key }).catch((error) => error);
  cloud.injectFault = () => {};
  await run(block, { SIGNPOST_AUDIT_KEY: key });
  expect(cloud.getSecrets(WITNESS).WITNESS_SINCE).toBe(getRelativeDay(-5));
  expect(await cloud.runDailyAfter(getRelativeDay(0))).toBe("ok");
  expect(await verify(parsePublicKey(interrupted.stdout))).toBe(0);
});

test("deploy replaces neither a missing store with an empty one nor the log's database with another", async () => {
  const cloud = await createDeployedAccount();
  cloud.addDatabase("app");
  const restoreAccount = cloud.saveAccount();
  for (const [damage, args, message] of [
    [() => cloud.account.databases.shift(), [], /database, \S+, is missing/],
    [() => delete cloud.account.buckets[BUCKET], [], /bucket, signpost-audit-sink, is missing/],
    [() => {}, ["--database", "app"], /log is in the database signpost-audit, not app/],
  ]) {
    damage();
    const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy", ...args]));
    expect(rejected).toMatchObject({ code: 2, writes: [], stderr: expect.stringMatching(message) });
    restoreAccount();
  }
});
