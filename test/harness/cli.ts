import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const CLI = resolve("dist/cli/main.js");

/** The developer's own server and account must never leak into a test. */
export const getCleanEnv = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(SIGNPOST_AUDIT|CLOUDFLARE|CF)_/.test(name)));

/** The command's environment, with the URL and owner token of `log` if one is given. */
export const createCliEnv = (log, env) => ({
  ...getCleanEnv(),
  ...(log && { SIGNPOST_AUDIT_URL: log.url, SIGNPOST_AUDIT_TOKEN: log.ownerToken }),
  ...env,
});

/** Starts the built command. */
export function startCli(args, { log = undefined, env = {}, cwd = tmpdir() } = {}) {
  return spawn(process.execPath, [CLI, ...args], { cwd, env: createCliEnv(log, env) });
}

export async function runCli(args, { input = "", ...options } = {}) {
  const child = startCli(args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** A directory that is removed after the test. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "signpost-audit-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
