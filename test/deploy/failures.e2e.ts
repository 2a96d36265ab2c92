import { expect, test } from "vitest";
import { createDeployedAccount } from "./deployed-account.ts";
import { API, BUCKET, COPIES, createAccount, parseOwnerToken, parsePublicKey, WITNESS } from "./stand-in.ts";

const MINUTE_MS = 60_000;

test.each(["lost", "stored"])(
  "with each write in turn %s and reported as failed, deploy stops there and the next run resumes",
  async (faultMode) => {
    const cloud = await createAccount();
    const failedCalls = new Set();
    const interruptedSteps = new Set();
    const firstValues = {};
    let output = "";
    for (let code = 2; code !== 0;) {
      let failingCall = null;
      cloud.injectFault = ({ name, isWrite }) => {
        // Wrangler only warns when the tags and log settings cannot be set.
        if (isWrite && !failedCalls.has(name) && !name.endsWith("script-settings")) failingCall ??= name;
        return name === failingCall ? faultMode : undefined;
      };
      const run = await cloud.runCli(["deploy"]);
      code = run.code;
      output += run.stdout;
      expect(code, `${failingCall}\n${run.stderr}`).toBe(failingCall === null ? 0 : 2);
      if (failingCall === null) continue;
      failedCalls.add(failingCall);
      expect(run.stderr).toContain("An injected failure");
      interruptedSteps.add(/Stopped at: (.*?)\. Run the same command again/.exec(run.stderr)[1]);
      const secrets = { ...cloud.getSecrets(WITNESS), ...cloud.getSecrets(API) };
      expect(secrets).toMatchObject(firstValues);
      Object.assign(firstValues, secrets);
    }

    const steps = new Set(output.match(/^.*(?=…$)/gm));
    expect(interruptedSteps).toEqual(steps);
    expect(steps.size).toBe(13);
    expect(cloud.account.databases).toHaveLength(1);
    for (const bucket of [BUCKET, COPIES]) expect(cloud.account.buckets[bucket].rules).toHaveLength(1);
    expect(parseOwnerToken(output)).toBe(cloud.getSecrets(API).OWNER_TOKEN);
    expect((await cloud.owner.witness()).keys.current).toBe(parsePublicKey(output));
    await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);
  },
  10 * MINUTE_MS,
);

test("a read that fails is never treated as an absent resource, by deploy or by doctor", async () => {
  const cloud = await createDeployedAccount();
  await cloud.recordWrites(() => cloud.runSuccessfully(["doctor"], cloud.ownerEnv));
  const reads = new Set(cloud.calls.map(({ name }) => name));
  expect(reads.size).toBeGreaterThan(9);
  for (const read of reads) {
    cloud.injectFault = ({ name }) => (name === read ? "lost" : undefined);
    for (const command of ["deploy", "doctor"]) {
      const run = await cloud.recordWrites(() => cloud.runCli([command], cloud.ownerEnv));
      expect(run, `${command}, ${read}`).toMatchObject({ code: 2, writes: [] });
      expect(run.stderr).toContain("An injected failure");
    }
  }
});

test("a key that someone else sets while deploy runs is kept", async () => {
  const cloud = await createAccount();
  cloud.injectFault = ({ name }) => {
    if (name.endsWith("/schedules")) cloud.setSecret(WITNESS, "WITNESS_KEY", "theirs");
  };
  const { code, stdout, stderr } = await cloud.runCli(["deploy"]);
  expect([code, parsePublicKey(stdout), cloud.getSecrets(WITNESS).WITNESS_KEY]).toEqual([2, undefined, "theirs"]);
  expect(stderr).toContain("WITNESS_KEY was set concurrently");
});
