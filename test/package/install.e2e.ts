import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";
import { createManifest, LocalWorkers } from "../../cli/local/miniflare.ts";
import { applyMigrations } from "../../cli/migrations.ts";
import { readCodeBlocks } from "../deploy/documented.ts";
import { createAccount } from "../deploy/stand-in.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { waitUntilReady } from "../local/running.ts";
import { packTarball, runCommand, spawnCommand, useRepository } from "./npm.ts";

const repository = useRepository();

/** Its `stop` signals npm alone, as `kill $!` does, and waits until the instance has closed its output too. */
const startInstance = (cwd, command) => waitUntilReady(spawnCommand(cwd, command));

test("on a bare clone, the README's first lines install, seal and verify, and keep its state and a clean tree", async () => {
  const clone = createTempDirectory();
  await runCommand(clone, ["git", "clone", repository.directory, "."]);
  const [firstTerminal, secondTerminal] = readCodeBlocks("README.md", "Try it");
  const start = () => startInstance(clone, [...firstTerminal.trim().split(" "), "--", "--port", "0"]);
  const first = await start();
  expect(first.output).toMatch(/Installing dependencies.*against the seals: ok\./s);
  expect(first.output).not.toMatch(/warn|deprecat/i);
  // With `yes` off, npx runs the clone's own command or fails, and never fetches one.
  const output = await runCommand(clone, ["bash", "-ec", secondTerminal], { npm_config_yes: "false" });
  expect(output).toMatch(/token\.create.*^OK: \d+ rows as witnessed.*put back/ms);
  await first.stop();
  const second = await start();
  expect(second).toMatchObject({ key: first.key, token: first.token });
  expect(second.output).not.toContain("Installing");
  expect(await runCommand(clone, ["git", "status", "--short"])).toBe("");
});

test.each([
  ["npm pack", () => packTarball(repository.directory)],
  ["a git URL", () => repository.gitUrl],
])(
  "from %s, in an empty project, the command seals and verifies, and the library runs in a Worker with its types",
  async (_, getSource) => {
    const host = createTempDirectory();
    writeFileSync(join(host, "package.json"), '{"type": "module"}');
    await runCommand(host, ["npm", "install", await getSource()]);

    const command = ["npx", "--no", "signpost-audit"];
    const dev = await startInstance(host, [...command, "dev", "--port", "0"]);
    expect(dev.output).toContain("against the seals: ok.");
    expect(JSON.parse(await runCommand(host, [...command, "verify", "--json"])).ok).toBe(true);
    expect(await (await fetch(dev.url)).text()).toContain("console.js");
    const script = `import { AuditClient } from "signpost-audit/client";
    console.log((await new AuditClient(${JSON.stringify({ url: dev.url, token: dev.token })}).me()).role)`;
    expect(await runCommand(host, ["node", "--input-type=module", "-e", script])).toBe("owner\n");
    await dev.stop();

    const cloud = await createAccount();
    await runCommand(host, ["node_modules/.bin/signpost-audit", "deploy"], cloud.hostProjectEnv);
    await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);
    expect(readFileSync(join(host, "node_modules/signpost-audit/docs/deploy.md"), "utf8")).toContain("Taking over");

    cpSync("test/package/host-worker.ts", join(host, "worker.ts"));
    // Without --skipLibCheck, a declaration that needs Node's types or a package that was not installed is an error.
    const tsc = [resolve("node_modules/.bin/tsc"), "worker.ts", "--noEmit", "--strict", "--lib", "es2024"];
    for (const module of ["preserve", "nodenext"])
      await runCommand(host, [...tsc, "--types", "@cloudflare/workers-types", "--module", module]);
    expect(await fetchFromWorker(join(host, "worker.ts"))).toEqual({ actors: ["ada"], client: "function" });
  },
);

/** An import of a Node module fails the bundle. */
async function fetchFromWorker(entry) {
  const { outputFiles } = await build({ ...WORKER_BUILD, entryPoints: [entry], write: false });
  const api = { manifest: createManifest({ "worker.js": outputFiles[0].text }), assets: undefined };
  await using workers = await LocalWorkers.start({ apiSecrets: {}, witnessSecrets: {}, overrides: { api } });
  await applyMigrations(workers);
  return await (await fetch(workers.url)).json();
}
