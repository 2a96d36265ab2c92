import { randomUUID } from "node:crypto";
import { createWriteStream, existsSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { quoteText } from "../workers/contract/errors.ts";
import { CliError } from "./errors.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

interface AtomicWriteOptions {
  /** The default lets only this user read the file. */
  mode?: number;
  /** The temporary file's directory, on the same file system. The default is the target's directory. */
  temporaryDirectory?: string;
  /** Moves the complete temporary file to `path`, or does nothing to discard it. The default is a rename. */
  commit?: (temporaryPath: string, path: string) => unknown;
}

/** Writes `content` to a temporary file and then renames it to `path`. An existing file is unchanged until then. */
export async function writeFileAtomically(
  path: string,
  content: AsyncIterable<Uint8Array> | Iterable<Uint8Array | string>,
  { mode = 0o600, temporaryDirectory, commit = renameSync }: AtomicWriteOptions = {},
): Promise<void> {
  if (!existsSync(dirname(path))) throw new CliError(`The directory ${quoteText(dirname(path))} does not exist.`);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing && !existing.isFile())
    throw new CliError(`${quoteText(path)} is a directory or a device. Give a file's name.`);

  const targetPath = existing ? realpathSync(path) : path;
  const temporaryPath = join(
    temporaryDirectory ?? dirname(targetPath),
    `${basename(targetPath)}.${randomUUID().slice(0, 8)}.partial`,
  );
  const onSignal = (signal: NodeJS.Signals): void => {
    // Another listener means that the command will stop by itself, once this file is written.
    if (process.listenerCount(signal) > 0) return;
    rmSync(temporaryPath, { force: true });
    process.kill(process.pid, signal);
  };
  using cleanup = new DisposableStack();
  cleanup.defer(() => rmSync(temporaryPath, { force: true }));
  for (const signal of SIGNALS) {
    process.prependOnceListener(signal, onSignal);
    cleanup.defer(() => process.off(signal, onSignal));
  }
  await pipeline(content, createWriteStream(temporaryPath, { flags: "wx", mode, flush: true }));
  await commit(temporaryPath, targetPath);
}
