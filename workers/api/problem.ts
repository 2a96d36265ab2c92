import { AuditError, ERROR_STATUS } from "../contract/errors.ts";
import type { Problem } from "../contract/routes.ts";

/** The period of the rate limits in wrangler.toml. */
const RATE_PERIOD_SECONDS = 10;

const TITLES: Record<(typeof ERROR_STATUS)[keyof typeof ERROR_STATUS], string> = {
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  405: "Method Not Allowed",
  409: "Conflict",
  413: "Content Too Large",
  429: "Too Many Requests",
  500: "Internal Server Error",
  503: "Service Unavailable",
};

/** Converts any error to an HTTP response. The message of an unexpected error is logged, and never sent. */
export function createProblemResponse(thrown: unknown): Response {
  const error =
    thrown instanceof AuditError
      ? thrown
      : new AuditError("internal", "An internal error occurred. The Worker's log has the cause.", { cause: thrown });
  const status = ERROR_STATUS[error.code];
  if (status >= 500) logFailure(error);
  const problem: Problem = {
    type: "about:blank",
    title: TITLES[status],
    status,
    code: error.code,
    detail: error.message,
    ...(error.field !== undefined && { field: error.field }),
  };
  const headers = new Headers({ "content-type": "application/problem+json" });
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (status === 429) headers.set("retry-after", String(RATE_PERIOD_SECONDS));
  return Response.json(problem, { status, headers });
}

export function logFailure(error: unknown): void {
  const cause = error instanceof AuditError ? (error.cause ?? "") : "";
  console.error(String(error), cause instanceof Error ? (cause.stack ?? String(cause)) : String(cause));
}
