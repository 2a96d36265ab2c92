import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { peerDependencies } from "../../package.json";
import { readCodeBlocks } from "../deploy/documented.ts";
import { createAccount } from "../deploy/stand-in.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { waitUntilReady } from "../local/running.ts";
import { copyBuiltPackage, packTarball, runCommand, spawnCommand, useRepository } from "./npm.ts";

const repository = useRepository();
const SESSION_SECRET = "secret-of-ada";
const OLDEST_WRANGLER = peerDependencies.wrangler.replace("^", "");

/** Starts the project's own `wrangler dev`, sends it one request as a signed-in user, and stops it. */
async function requestFromWranglerDev(host, env, path, init = {}) {
  const args = ["dev", "--ip", "127.0.0.1", "--port", "0", "--inspector-port", "0"];
  const child = spawnCommand(host, ["node_modules/.bin/wrangler", ...args], env);
  const closed = once(child, "close");
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => child.kill() && closed);
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => {
      output += chunk;
    });
  await expect.poll(() => output, { timeout: 60_000 }).toMatch(/Ready on http:\S+\s/);
  const url = new URL(path, /Ready on (\S+)/.exec(output)[1]);
  const response = await fetch(url, { ...init, headers: { authorization: `Bearer ${SESSION_SECRET}` } });
  return { status: response.status, body: await response.text() };
}

test.each([
  ["a tarball", "latest", () => packTarball(copyBuiltPackage(createTempDirectory()))],
  ["a git URL", "latest", () => repository.gitUrl],
  ["a tarball", OLDEST_WRANGLER, () => packTarball(copyBuiltPackage(createTempDirectory()))],
])("from %s, beside wrangler %s, the manual's steps seal the project's own rows", async (_, version, getSource) => {
  const host = createTempDirectory();
  cpSync("test/example/notes", host, { recursive: true });
  writeFileSync(join(host, "package.json"), '{"type": "module"}');
  await runCommand(host, ["npm", "install", "--save-dev", "--save-exact", `wrangler@${version}`]);
  await runCommand(host, ["npm", "install", await getSource()]);
  const packages = Object.keys(JSON.parse(readFileSync(join(host, "package-lock.json"), "utf8")).packages);
  for (const name of ["wrangler", "miniflare", "workerd"])
    expect(packages.filter((path) => path.endsWith(`node_modules/${name}`))).toEqual([`node_modules/${name}`]);

  // With `yes` off, npx runs the project's own commands or fails, and never fetches one.
  const env = { ...(await createAccount()).hostProjectEnv, npm_config_yes: "false" };
  const runBlock = (block) => runCommand(host, ["bash", "-euc", block], env);
  const secretHash = createHash("sha256").update(SESSION_SECRET).digest("hex");
  await runBlock(`npx wrangler d1 migrations apply DB --local
    npx wrangler d1 execute DB --local --command "INSERT INTO sessions VALUES ('ses_ada', '${secretHash}', 'ada', 1)"`);
  await runBlock(readCodeBlocks("docs/library.md", "Set up").find((block) => block.includes("migrations apply")));
  const note = { method: "POST", body: '{"id": "n1", "text": "first"}' };
  expect((await requestFromWranglerDev(host, env, "/notes", note)).status).toBe(201);

  const [startBlock, sealBlock] = readCodeBlocks("docs/library.md", "See your rows sealed");
  const dev = await waitUntilReady(spawnCommand(host, startBlock.trim().replace("8788", "0").split(" "), env));
  expect(await runBlock("npx signpost-audit log")).toContain("note.create");
  expect(await runBlock(sealBlock)).toMatch(/ intact +2 .*^OK/ms);
  await dev.stop();
  expect(globSync(".wrangler/state/v3/r2/signpost-audit-*", { cwd: host })).toEqual([]);

  const activity = await requestFromWranglerDev(host, env, "/activity?action=note.create");
  expect(JSON.parse(activity.body).rows).toMatchObject([{ actor: "ada", target: "n1" }]);
});
