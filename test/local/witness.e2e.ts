import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { LocalWorkers } from "../../cli/local/miniflare.ts";
import { AuditClient } from "../../workers/client/client.ts";
import { createTempDirectory, runCli, startCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { COMPILE_CACHE, waitUntilReady } from "./running.ts";

const createResultMatcher = (code, stream, message) => ({ code, [stream]: expect.stringMatching(message) });

test("start, run, acknowledge and rotate take an empty instance through an incident", async () => {
  const cwd = createTempDirectory();
  // A scheduled checkpoint would sign with the new key before the assertions about a pending rotation.
  const NODE_OPTIONS = `--require ${JSON.stringify(resolve("test/local/no-crons.cjs"))}`;
  const options = { cwd, env: { NODE_OPTIONS, NODE_COMPILE_CACHE: COMPILE_CACHE } };
  const dev = await waitUntilReady(startCli(["dev", "--port", "0", "--empty"], options));
  const owner = new AuditClient(dev);
  const runWitness = (...args) => runCli(["witness", ...args], { cwd });
  const rows = [-5, -4, -3].map((n) => ({
    id: `row${n}`,
    at: `${getRelativeDay(n)}T12:00:00Z`,
    actor: "ada",
    action: "edit",
  }));
  await owner.importRows(rows);

  expect(await runWitness("run")).toMatchObject(createResultMatcher(2, "stderr", /not started/));
  expect(await runWitness("start")).toMatchObject(
    createResultMatcher(0, "stdout", `holds 4 rows, from ${getRelativeDay(-5)}T12:00:00.000Z`),
  );
  await expect(owner.importRows(rows)).rejects.toMatchObject({ status: 409 });
  expect(await runWitness("run")).toMatchObject(createResultMatcher(0, "stdout", /The newest seal is for/));

  const directWorkers = await LocalWorkers.start({
    stateDir: join(cwd, ".signpost-audit"),
    apiSecrets: {},
    witnessSecrets: {},
  });
  await directWorkers
    .runSql("UPDATE audit_log SET actor = 'eve' WHERE id IN ('row-5', 'row-3')")
    .finally(() => directWorkers.stop());
  const failedRun = await runWitness("run");
  const ids = (await owner.witness()).findings.map(({ id }) => id);
  expect(ids).toHaveLength(2);
  expect(failedRun).toMatchObject(createResultMatcher(1, "stdout", `${ids[0]}[^]*${ids[1]}`));

  const acknowledge = (id) => runWitness("acknowledge", id, "--by", "ada", "--reason", `Accepted ${id}`);
  expect(await acknowledge(`fnd_${"0".repeat(32)}`)).toMatchObject(
    createResultMatcher(2, "stderr", /names no open finding/),
  );
  // Neither the first acknowledgement nor the key in force may be lost to a second command before the next run.
  for (const id of ids) expect((await acknowledge(id)).code).toBe(0);
  expect((await runWitness("rotate")).code).toBe(0);
  const rotated = await runWitness("rotate");
  expect(rotated.stdout).toContain(`Replaced key: ${dev.key}`);
  const statusOutput = (await runCli(["status"], { cwd })).stdout;
  expect(statusOutput).toContain("The next run signs 2 waiting acknowledgements.");
  expect(statusOutput).not.toContain("not the pinned one");
  expect((await runWitness("run")).code).toBe(0);
  for (const command of [["status"], ["verify"], ["mirror", "mirror"]])
    expect(await runCli([...command, "--key", dev.key], { cwd })).toMatchObject(
      createResultMatcher(1, "stdout", /pin the new/),
    );

  const { keys, findings, acknowledged } = await owner.witness();
  expect(rotated.stdout).toContain(`New key:      ${keys.current}`);
  expect([keys.retired.map(({ key }) => key), findings]).toEqual([[dev.key], []]);
  expect(acknowledged.map((finding) => finding.acknowledged.reason)).toEqual(ids.map((id) => `Accepted ${id}`));
  expect((await runCli(["verify"], { cwd })).code).toBe(0);

  const env = { SIGNPOST_AUDIT_URL: `${dev.url}/elsewhere` };
  expect(await runCli(["witness", "rotate"], { cwd, env })).toMatchObject(
    createResultMatcher(2, "stderr", /--remote or --local/),
  );
});
