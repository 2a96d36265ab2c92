import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AuditClient } from "../../workers/client/client.ts";
import { CLI, createTempDirectory, getCleanEnv, runCli } from "../harness/cli.ts";
import { startDev, waitUntilReady } from "./running.ts";

const isUp = (url) => fetch(`${url}/health`).then(Boolean, () => false);
const createErrorMatcher = (message) => ({ code: 2, stderr: expect.stringMatching(message) });

test("dev seals and verifies sample history, and its rows, key and tokens survive a restart and a kill -9", async () => {
  const cwd = createTempDirectory();
  const state = join(cwd, ".signpost-audit");
  const first = await startDev(cwd);
  expect(first.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(first.output).toMatch(/^Verified 2[01] days and \d{3} rows against the seals: ok\.$/m);
  const curl = /^curl .*/m.exec(first.output)[0];
  expect(JSON.parse(execSync(`${curl} --silent --noproxy "*"`)).rows).toHaveLength(3);
  for (const name of ["", "secrets.json", "instance.json", "control.json"])
    expect(statSync(join(state, name)).mode & 0o077, name).toBe(0);
  expect(readFileSync(join(state, ".gitignore"), "utf8")).toBe("*\n");

  const control = readFileSync(join(state, "control.json"), "utf8");
  const headers = { authorization: `Bearer ${first.token}` };
  const byApiToken = await fetch(`http://127.0.0.1:${JSON.parse(control).port}/run`, { method: "POST", headers });
  expect(byApiToken.status).toBe(401);
  expect(await runCli(["dev", "--port", "0"], { cwd })).toMatchObject(createErrorMatcher(/already running/));

  const before = new AuditClient(first);
  await before.record({ actor: "ada", action: "note.create" });
  const page = await before.page({ limit: 1, digest: true });
  await first.stop("SIGKILL");
  await expect.poll(() => isUp(first.url), { timeout: 30_000 }).toBe(false);
  expect(await runCli(["log"], { cwd })).toMatchObject(createErrorMatcher(/local instance is not running/));
  expect(await runCli(["dev", "--empty", "--port", "0"], { cwd })).toMatchObject(
    createErrorMatcher(/holds the sample history/),
  );

  const second = await startDev(cwd, "--port", new URL(first.url).port);
  expect(second).toMatchObject({ token: first.token, key: first.key });
  expect(second.output).toContain("against the seals: ok.");
  expect((await new AuditClient(second).page({ limit: 1, digest: true })).digest).toEqual(page.digest);
  await second.stop();
  expect(await isUp(second.url)).toBe(false);
});

test("a kill -9 of npm ends the instance that it started", async () => {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ scripts: { start: `true && node ${CLI} dev` } }));
  const npm = spawn("npm", ["start", "--", "--empty", "--port", "0"], { cwd, env: getCleanEnv(), detached: true });
  const { url } = await waitUntilReady(npm);
  npm.kill("SIGKILL");
  try {
    await expect.poll(() => isUp(url), { timeout: 10_000 }).toBe(false);
  } catch (error) {
    process.kill(-npm.pid);
    throw error;
  }
});

test("a port in use and a damaged secrets file are named, and the file is kept", async () => {
  const state = join(createTempDirectory(), "state");
  const occupyingServer = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void occupyingServer.close());
  await once(occupyingServer, "listening");
  const runDev = (port) => runCli(["dev", "--state", state, "--port", `${port}`]);
  expect(await runDev(occupyingServer.address().port)).toMatchObject(createErrorMatcher(/Port \d+ is in use.*--port/));
  expect(existsSync(join(state, "secrets.json"))).toBe(false);

  writeFileSync(join(state, "secrets.json"), '{"ownerToken": "cut sh');
  expect(await runDev(0)).toMatchObject(createErrorMatcher(/secrets\.json is not a JSON object/));
  expect(readFileSync(join(state, "secrets.json"), "utf8")).toBe('{"ownerToken": "cut sh');
});
