export const ERROR_STATUS = {
  invalid_parameter: 400,
  invalid_cursor: 400,
  invalid_json: 400,
  invalid_field: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  id_conflict: 409,
  import_closed: 409,
  body_too_large: 413,
  too_many_rows: 413,
  rate_limited: 429,
  internal: 500,
  /** A binding, secret or migration is missing, or D1 is at its plan's limit. A retry will not succeed. */
  not_configured: 500,
  /** D1 or the sink is unreachable. This implies nothing about the log's integrity. */
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** An error whose message is safe to show to the caller. `field` names the invalid parameter or body field. */
export class AuditError extends Error {
  override readonly name: string = "AuditError";
  readonly code: ErrorCode;
  readonly field: string | undefined;

  constructor(code: ErrorCode, message: string, options: { field?: string | undefined; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.code = code;
    this.field = options.field;
  }
}

/** Quotes and truncates a caller's text, for use in a message. */
export const quoteText = (text: string): string => JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
