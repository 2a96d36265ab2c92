import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { CLI, createTempDirectory, getCleanEnv } from "../harness/cli.ts";

/** Returns the code blocks of one section of a page, up to the next heading. */
export function readCodeBlocks(page, heading) {
  const section = readFileSync(page, "utf8")
    .split(/^#{2,3} /m)
    .find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/```\w+\n(.*?)```/gs)].map(([, code]) => code);
}

/** Returns a temporary directory with the files that wrangler reads from a clone. */
export function createClone() {
  const clone = createTempDirectory();
  for (const path of ["wrangler.toml", "workers", "sink", "migrations", "package.json", "tsconfig.base.json"])
    cpSync(path, join(clone, path), { recursive: true });
  for (const path of ["node_modules", "dist"]) symlinkSync(resolve(path), join(clone, path));
  return clone;
}

/** Runs a block in bash and returns its standard output. `npx` finds this tree's two commands, and never a registry's. */
export async function runBlock(block, { cwd, env = {} }) {
  const bin = join(createTempDirectory(), "bin");
  mkdirSync(bin);
  const commands = { "signpost-audit": CLI, wrangler: resolve("node_modules/wrangler/bin/wrangler.js") };
  const cases = Object.entries(commands).map(([name, file]) => `${name}) shift; exec node "${file}" "$@";;`);
  writeFileSync(join(bin, "npx"), `#!/bin/sh\ncase $1 in ${cases.join(" ")} *) exit 127;; esac\n`, { mode: 0o755 });
  const running = promisify(execFile)("bash", ["-euo", "pipefail", "-c", block], {
    cwd,
    env: { ...getCleanEnv(), ...env, PATH: `${bin}:${process.env.PATH}` },
  });
  running.child.stdin.end();
  return (await running).stdout;
}
