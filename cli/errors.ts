import { AuditError } from "../workers/contract/errors.ts";

export const EXIT = { ok: 0, failed: 1, couldNotRun: 2 } as const;

/** An error that the user can fix. Its message is printed alone, with no stack. */
export class CliError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.couldNotRun) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** True if the message is sufficient without a stack trace: a command, API or system call error. */
export const isExpectedFailure = (error: unknown): error is Error =>
  error instanceof CliError || error instanceof AuditError || (error instanceof Error && "syscall" in error);
