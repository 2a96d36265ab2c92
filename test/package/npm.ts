import { execFile, spawn } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect } from "vitest";
import { getCleanEnv } from "../harness/cli.ts";

const UNTRACKED = [".git", ".signpost-audit", ".wrangler", "dist", "node_modules"];

// `npm run` puts this tree's commands on PATH, where they would stand in for any that the package lacks.
const PATH = process.env.PATH.split(":").filter((directory) => !directory.endsWith("node_modules/.bin"));
const baseEnv = {
  ...getCleanEnv(),
  PATH: PATH.join(":"),
  NO_COLOR: "1",
  FORCE_COLOR: undefined,
  npm_config_local_prefix: undefined,
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
  npm_config_prefer_offline: "true",
};

/** Returns the standard output of a command that must succeed. */
export async function runCommand(cwd, [command, ...args], env = {}) {
  const running = promisify(execFile)(command, args, { cwd, env: { ...baseEnv, ...env } });
  running.child.stdin.end();
  return (await running.catch((error) => expect.fail(`${error.message}\n${error.stdout}`))).stdout;
}

export const spawnCommand = (cwd, [command, ...args], env = {}) =>
  spawn(command, args, { cwd, env: { ...baseEnv, ...env } });

/** Copies this tree's build into `directory` as a package without scripts, so that packing it builds nothing. */
export function copyBuiltPackage(directory) {
  const { scripts: _scripts, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
  for (const path of manifest.files) cpSync(path, join(directory, path), { recursive: true });
  writeFileSync(join(directory, "package.json"), JSON.stringify(manifest));
  return directory;
}

/** Runs `npm pack` in `directory`, and returns the tarball's path. */
export async function packTarball(directory) {
  await runCommand(directory, ["npm", "pack"]);
  return join(
    directory,
    readdirSync(directory).find((name) => name.endsWith(".tgz")),
  );
}

/** Commits the working tree to a temporary repository, because packing builds, and other tests use this tree's build. */
export function useRepository() {
  const directory = mkdtempSync(join(tmpdir(), "signpost-audit-repository-"));
  beforeAll(async () => {
    cpSync(".", directory, { recursive: true, filter: (path) => !UNTRACKED.includes(basename(path)) });
    const commit = [
      "-c",
      "user.name=Test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--no-gpg-sign",
      "-m",
      "Test",
    ];
    for (const args of [["init"], ["add", "."], commit]) await runCommand(directory, ["git", ...args]);
  });
  afterAll(() => rmSync(directory, { recursive: true }));
  return { directory, gitUrl: `git+${pathToFileURL(directory)}` };
}
