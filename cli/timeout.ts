import { CliError } from "./errors.ts";

/** Rejects if `promise` has not settled within `timeoutMs`. The work behind it is not cancelled. */
export function withTimeout<T>(promise: Promise<T>, timeoutMs: number): Promise<T> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new CliError(`No response within ${timeoutMs / 1000} seconds.`)), timeoutMs);
  timer.unref();
  return Promise.race([promise, timeout]).finally(() => clearTimeout(timer));
}

/**
 * Ends the process once its output is flushed, in case an abandoned request keeps it alive. Call it last in a
 * command. The timer fires after a pending rejection has set `process.exitCode`.
 */
export function exitAfterFlush(): void {
  const flushStream = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write("", resolve));
  setTimeout(async () => {
    await Promise.all([process.stdout, process.stderr].map(flushStream));
    process.exit();
  }).unref();
}
