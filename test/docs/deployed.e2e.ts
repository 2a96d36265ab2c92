import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createClone, readCodeBlocks, runBlock } from "../deploy/documented.ts";
import { BUCKET, createAccount, parsePublicKey, WITNESS } from "../deploy/stand-in.ts";
import { getRelativeDay } from "../harness/days.ts";

test.each(["an empty directory", "a clone"])(
  "in %s the runbook's lines deploy, remove a conflicting object, restore a seal, set a retention and empty the erasure requests",
  async (location) => {
    const cloud = await createAccount();
    const cwd = location === "a clone" ? createClone() : cloud.projectDirectory;
    const run = (heading, index = 0, env = {}) =>
      runBlock(readCodeBlocks("OPERATIONS.md", heading)[index], { cwd, env: { ...cloud.env, ...env } });
    const getSink = () => cloud.runtime.getBucket(BUCKET);
    const SIGNPOST_AUDIT_KEY = parsePublicKey(await run("Deploy and upgrade"));
    const owner = { ...cloud.ownerEnv, SIGNPOST_AUDIT_KEY };
    expect(await run("Deploy and upgrade", 1, owner)).toMatch(/^ok +Sink locked/m);
    const verify = async () => (await cloud.runCli(["verify", "--until", getRelativeDay(-2)], owner)).code;
    cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-5));
    expect(await cloud.runDailyAfter(getRelativeDay(-5))).toBe("ok");

    const DAY = getRelativeDay(-4);
    await (await getSink()).put(`seals/${DAY}.note`, "squatter");
    expect(await cloud.runDailyAfter(DAY)).toBe("exception");
    await run("Repairing the bucket", 0, { DAY });
    expect(readFileSync(join(cwd, "squatter.note"), "utf8")).toBe("squatter");
    expect(cloud.account.buckets[BUCKET].rules).toMatchObject([{ enabled: true }]);
    expect(await cloud.runDailyAfter(getRelativeDay(-1))).toBe("ok");
    expect(await verify()).toBe(0);

    await cloud.runSuccessfully(["mirror", join(cwd, "audit-mirror")], owner);
    await (await getSink()).delete(`seals/${DAY}.note`);
    expect(await verify()).toBe(1);
    await run("Repairing the bucket", 1, { DAY });
    expect(await verify()).toBe(0);

    await run("Retention");
    expect(cloud.getSecrets(WITNESS).AUDIT_RETENTION_DAYS).toBe("365");

    await run("Erasing a person's rows", 2);
    expect(cloud.getSecrets(WITNESS).WITNESS_ERASURES).toBe("[]");
  },
  300_000,
);
