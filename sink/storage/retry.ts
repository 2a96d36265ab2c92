import { retryCall } from "../outbound/retry.ts";

/** The D1 and R2 errors that Cloudflare documents as retryable. R2 gives its code only in the message. */
const TRANSIENT_ERRORS = [
  /Network connection lost/,
  /reset because its code was updated/,
  /transient issue on remote node/,
  /Internal error .* reset/,
  /\((10001|10043|10058)\)/,
];

/** Their sum exceeds the one second for which R2 rejects another write to a key. */
const DELAYS_MS = [40, 200, 1000];

const isTransient = (error: unknown): boolean =>
  TRANSIENT_ERRORS.some((pattern) => pattern.test(String(error))) ||
  (error instanceof Error && error.cause !== undefined && isTransient(error.cause));

/** Retries a D1 or R2 call after a transient error. A failed call may have been applied, so `call` must be idempotent. */
export const withRetries = <T>(call: () => Promise<T>): Promise<T> =>
  retryCall(call, (outcome, retryCount) => {
    const delayMs = outcome.status === "rejected" && isTransient(outcome.reason) && DELAYS_MS[retryCount];
    return delayMs ? delayMs * (1 + Math.random() / 2) : null;
  });
