import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { copyBucket } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1/keys.json";
import { useAuthority } from "../harness/authority.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import { loadFirstRelease } from "./first-release.ts";
import { getMarchDay, readBucketDirectory } from "./frozen.ts";

const FROZEN = resolve("test/fixtures/format-1-checkpoints");
const [TIMESTAMP_BLOCK, COPY_BLOCK] = [3, 4];

const log = useLog({ inMemory: true });
const authority = useAuthority();

/** Runs some of the format page's shell blocks, counted from 0, and stops at the first line that fails. */
function runShellBlocks(cwd, indexes, variables) {
  const blocks = readFileSync("docs/sink-format.md", "utf8").match(/(?<=^```sh\n)[^`]*/gm);
  const env = { PATH: process.env.PATH, TMPDIR: createTempDirectory(), ...variables };
  return spawnSync("sh", ["-ec", indexes.map((index) => blocks[index]).join("")], { cwd, env, encoding: "utf8" });
}

/** Runs the page's first shell block, and then the one at index `block`. */
const verifySealInShell = (cwd, KEY, date, block) =>
  runShellBlocks(cwd, [0, block], { KEY, DAY: getMarchDay(date), BEFORE: getMarchDay(date - 1) });

async function downloadObjects(bucket, prefix) {
  const directory = createTempDirectory();
  for (const key of await bucket.list(prefix)) {
    mkdirSync(dirname(join(directory, key)), { recursive: true });
    writeFileSync(join(directory, key), await bucket.get(key));
  }
  return directory;
}

test(
  "the documented openssl and sha256sum lines pass a seal just made, and fail on each kind of change",
  ON_WORKERD,
  async () => {
    await loadFirstRelease(log);
    await log.runDailyAfter(getMarchDay(11));
    const directory = await copyBucket(log, [getMarchDay(4), getMarchDay(11)]);
    const passed = {
      status: 0,
      stdout: expect.stringMatching(/^Signature Verified Successfully\n.*\n.*: OK\n.*: OK\n$/),
    };
    expect(verifySealInShell(directory, keys.publicKey, 11, 1)).toMatchObject(passed);
    expect(verifySealInShell(directory, keys.retiredKey, 4, 2)).toMatchObject(passed);

    expect(verifySealInShell(directory, keys.retiredKey, 11, 1).stdout).toBe("Signature Verification Failure\n");
    for (const [name, key, date, block, failure] of [
      [`seals/${getMarchDay(11)}.note`, keys.publicKey, 11, 1, "Verification Failure"],
      [`seals/${getMarchDay(10)}.note`, keys.publicKey, 11, 1, ".note: FAILED"],
      [`rows/${getMarchDay(11)}.jsonl`, keys.publicKey, 11, 1, ".jsonl: FAILED"],
      [`rows/${getMarchDay(4)}.jsonl`, keys.retiredKey, 4, 2, "digests: FAILED"],
    ]) {
      const original = readFileSync(join(directory, name), "utf8");
      writeFileSync(join(directory, name), original.replace(".000Z", ".001Z"));
      expect(verifySealInShell(directory, key, date, block)).toMatchObject({
        status: 1,
        stdout: expect.stringContaining(failure),
      });
      writeFileSync(join(directory, name), original);
    }
  },
);

test("the documented openssl lines accept a stored timestamp, and no other seal's or authority's", async () => {
  await log.configureWitness({ WITNESS_TIMESTAMP_URL: authority.url });
  await log.sealThrough(getMarchDay(2));
  const directory = await downloadObjects(log.sink);
  const verifyTimestamp = (cwd, CA) => runShellBlocks(cwd, [TIMESTAMP_BLOCK], { DAY: getMarchDay(2), CA });
  const accepted = { status: 0, stdout: expect.stringMatching(/^Verification: OK\nTime stamp: .* GMT\n$/) };
  const rejected = { status: 1, stdout: "Verification: FAILED\n" };
  expect(verifyTimestamp(directory, authority.rootFile)).toMatchObject(accepted);
  expect(verifyTimestamp(`${FROZEN}/sink`, `${FROZEN}/authority.pem`)).toMatchObject(accepted);

  expect(verifyTimestamp(directory, `${FROZEN}/authority.pem`)).toMatchObject(rejected);
  cpSync(`${FROZEN}/sink/seals`, join(directory, "seals"), { recursive: true });
  expect(verifyTimestamp(directory, authority.rootFile)).toMatchObject(rejected);
});

test("the documented gunzip lines pass a copy, single or chunked, and fail one that is edited", async () => {
  await log.seedDays(getMarchDay(2), 2);
  // 8.3 MB, which D1's value limit splits over several queries. workerd would return it as one value, and one chunk.
  await log.seedDays(getMarchDay(3), 520, { detailBytes: 16_000 });
  await log.sealThrough(getMarchDay(3));
  for (const DAY of [getMarchDay(2), getMarchDay(3)]) {
    const directory = await downloadObjects(log.copies, `rows/${DAY}/`);
    const [{ digest: DIGEST }] = (await log.readSeal(DAY)).parts;
    expect(runShellBlocks(directory, [COPY_BLOCK], { DAY, DIGEST })).toMatchObject({
      status: 0,
      stdout: `${DIGEST}  -\n`,
    });

    const chunks = [...readBucketDirectory(directory).keys()].filter((key) => key.endsWith(".gz"));
    expect(chunks).toHaveLength(DAY === getMarchDay(2) ? 1 : 2);
    writeFileSync(join(directory, chunks.at(-1)), gzipSync("[]\n"));
    expect(runShellBlocks(directory, [COPY_BLOCK], { DAY, DIGEST })).toMatchObject({ status: 1, stdout: "" });
  }
});
