import type { Alert } from "../../../sink/documents/report.ts";
import { AuditError } from "../../contract/errors.ts";
import { BudgetExhaustedError } from "./budget.ts";

const PLATFORM_LIMIT = /Too many API requests/;
const MAX_ERROR_ALERTS = 10;

/** The errors of one run. A step that fails adds its error here, and the run continues. */
export class ErrorLog {
  readonly errors: unknown[] = [];

  addError(error: unknown): void {
    this.errors.push(error);
  }

  /** Returns the step's result, or null if it failed or exhausted the budget. */
  async attemptStep<T>(step: () => Promise<T>): Promise<T | null> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof BudgetExhaustedError)) this.addError(error);
      return null;
    }
  }

  /** `attemptStep` for a step that saves its own progress. Returns whether it threw `BudgetExhaustedError`. */
  async attemptUntilExhausted(step: () => Promise<void>): Promise<boolean> {
    const errorCount = this.errors.length;
    return (await this.attemptStep(step)) === null && this.errors.length === errorCount;
  }

  /** Whether a later run may succeed where this one failed. A configuration error would only repeat. */
  hasRetryableError(): boolean {
    return !this.errors.every(isConfigurationError);
  }
}

export const isConfigurationError = (error: unknown): error is AuditError =>
  error instanceof AuditError && error.code === "not_configured";

export const createBudgetError = (work: string): AuditError =>
  new AuditError("not_configured", `WITNESS_QUERY_BUDGET is too small to ${work}. Raise it.`);

/** Returns a text for the report and the Worker's log, which only owners read. */
export function describeError(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  if (PLATFORM_LIMIT.test(message)) {
    return `${message} Set WITNESS_QUERY_BUDGET to your plan's D1 queries per invocation, and runs will keep within it.`;
  }
  const hasCause = error instanceof AuditError && error.code === "unavailable" && error.cause;
  return (hasCause ? `The database did not respond: ${describeError(error.cause)}` : message).slice(0, 500);
}

/** One outage fails several jobs with the same message, so equal messages give one alert. */
export const createErrorAlerts = (errors: unknown[]): Alert[] =>
  [...new Set(errors.map(describeError))].slice(0, MAX_ERROR_ALERTS).map((text) => ({ code: "error", text }));
