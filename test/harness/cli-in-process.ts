import { AsyncLocalStorage } from "node:async_hooks";
import { tmpdir } from "node:os";
import { join } from "node:path";
import realProcess from "node:process";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { CLI, createCliEnv } from "./cli.ts";

/** `{process, clockOffsetMs}` of the command whose code is running. It is undefined in all other code. */
const currentCommand = new AsyncLocalStorage();

// These forward to the originals outside a command, so they can stay installed. Commander imports node:process.
const { argv } = realProcess;
const readRealClockMs = Date.now;
Object.defineProperty(globalThis, "process", { get: () => currentCommand.getStore()?.process ?? realProcess });
Object.defineProperty(realProcess, "argv", { get: () => currentCommand.getStore()?.process.argv ?? argv });
Date.now = () => readRealClockMs() + (currentCommand.getStore()?.clockOffsetMs ?? 0);

/**
 * Runs the built command as `runCli` does, but in this process, with a `process` object of its own. That avoids the
 * cost of starting Node. Use `runCli` to test input, signals, usage errors, relative paths or how the process ends.
 */
export async function runCliInProcess(args, { log = undefined, env = {}, clockOffsetMs = 0 } = {}) {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const output = Promise.all([text(stdout), text(stderr)]);
  const id = crypto.randomUUID();
  const overrides = {
    argv: [realProcess.execPath, CLI, ...args],
    // The default state directory is relative, and could be that of the developer's own instance.
    env: createCliEnv(log, { SIGNPOST_AUDIT_STATE: join(tmpdir(), id), ...env }),
    stdin: new PassThrough().end(),
    stdout,
    stderr,
    exitCode: 0,
    exit() {},
    on() {},
    once() {},
  };
  const process = Object.create(realProcess, Object.getOwnPropertyDescriptors(overrides));
  // The query makes Node evaluate the entry point again. Its chunks stay loaded.
  await currentCommand.run({ process, clockOffsetMs }, () => import(`${pathToFileURL(CLI)}?run=${id}`));
  // `exitAfterFlush` writes once more, from a timer.
  for (const stream of [stdout, stderr]) stream.on("error", () => {}).end();
  const [stdoutText, stderrText] = await output;
  return { code: process.exitCode, stdout: stdoutText, stderr: stderrText };
}
