#!/usr/bin/env node
import { CommanderError } from "commander";
import { createProgram } from "./commands/program.ts";
import { CliError, EXIT, isExpectedFailure } from "./errors.ts";
import { warn } from "./terminal.ts";

/** Exit code 1 is reserved for a failed check, so any other error exits with 2. */
function reportError(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.couldNotRun;
    return;
  }
  warn(
    `signpost-audit: ${isExpectedFailure(error) ? error.message : error instanceof Error ? error.stack : String(error)}`,
  );
  process.exitCode = error instanceof CliError ? error.exitCode : EXIT.couldNotRun;
}

// A reader such as `head` may close the pipe. The command did not finish, so the exit code is not 0.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") reportError(error);
  process.exit(process.exitCode || EXIT.couldNotRun);
});
process.on("uncaughtException", (error) => {
  reportError(error);
  process.exit();
});

await createProgram().parseAsync().catch(reportError);
