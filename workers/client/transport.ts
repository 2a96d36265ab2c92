import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { type RetryPolicy, retryCall } from "../../sink/outbound/retry.ts";
import { AuditError, ERROR_STATUS } from "../contract/errors.ts";
import { parseJson, stringifyJson } from "../contract/json.ts";
import type { Problem } from "../contract/routes.ts";

export interface ClientOptions {
  /** The API Worker's URL. */
  url: string | URL;
  token: string;
  /** Maximum retries after a dropped connection, a 429 or a transient server error. Default 4. */
  retries?: number;
  /** Timeout for the response headers of each attempt. Default 60,000. */
  timeoutMs?: number;
  /** Replaces the global `fetch`, for example with a service binding's. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  signal?: AbortSignal;
}

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, string | readonly string[] | number | bigint | boolean | null | undefined>;
  body?: unknown;
  /** If true, the request is retried only after a 429, which guarantees that it had no effect. */
  isNonIdempotent?: boolean;
}

/** An error response, with its HTTP status. */
export class ApiError extends AuditError {
  override readonly name: string = "ApiError";
  readonly status: number;

  constructor(problem: Pick<Problem, "code" | "detail" | "field" | "status">) {
    super(problem.code, problem.detail, { field: problem.field });
    this.status = problem.status;
  }
}

const INITIAL_DELAY_MS = 200;
const MAX_DELAY_MS = 60_000;

/** Sends `request` with retries. `readBody` runs inside each attempt, so a truncated body is retried too. */
export async function sendRequest<T>(
  options: ClientOptions,
  request: ApiRequest,
  readBody: (response: Response) => Promise<T>,
): Promise<T> {
  const url = buildUrl(options, request);
  const body = request.body === undefined ? null : stringifyJson(request.body);
  const headers = {
    authorization: `Bearer ${validateToken(options)}`,
    ...(body === null ? {} : { "content-type": "application/json" }),
  };

  let retryAfterMs = 0;
  const sendOnce = async (): Promise<T> => {
    retryAfterMs = 0;
    try {
      const response = await fetchWithTimeout(options, url, { method: request.method ?? "GET", headers, body });
      if (response.ok) return await readBody(response);
      retryAfterMs = Number(response.headers.get("retry-after")) * 1000;
      throw await readApiError(response);
    } catch (cause) {
      options.signal?.throwIfAborted();
      throw cause instanceof AuditError ? cause : createUnreachableError(url.origin, cause);
    }
  };
  const getDelayMs: RetryPolicy<T> = (outcome, retryCount) => {
    const code = outcome.status === "rejected" && outcome.reason instanceof AuditError && outcome.reason.code;
    const isRetryable = code === "rate_limited" || (code === "unavailable" && !request.isNonIdempotent);
    if (!isRetryable || retryCount >= (options.retries ?? 4)) return null;
    return Math.min(retryAfterMs || INITIAL_DELAY_MS * 2 ** retryCount * (0.5 + Math.random()), MAX_DELAY_MS);
  };
  return retryCall(sendOnce, getDelayMs, options.signal);
}

/** The error omits `options.url`, which may contain a password. The error from `fetch` would include it. */
function buildUrl(options: ClientOptions, { path, query = {} }: ApiRequest): URL {
  const base = tryOrNull(() => new URL(options.url));
  if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
    const message = "The URL must be the API's address, such as https://audit.example.com, with no password in it.";
    throw new AuditError("invalid_parameter", message, { field: "url" });
  }
  const url = new URL(`${base.origin}${base.pathname.replace(/\/+$/, "")}${path}`);
  for (const [name, value] of Object.entries(query)) {
    // An empty list would produce no parameter, and so match every row.
    if (Array.isArray(value) && value.length === 0)
      throw new AuditError("invalid_parameter", `${name} must not be an empty list.`, { field: name });
    for (const item of [value ?? []].flat()) url.searchParams.append(name, String(item));
  }
  return url;
}

/** The error omits the token. The error from `fetch` for an invalid header would include it. */
function validateToken(options: ClientOptions): string {
  const token = options.token?.trim() ?? "";
  if (/^[ -~]+$/.test(token)) return token;
  throw new AuditError("unauthenticated", "The token is empty, or contains a character that is not printable ASCII.");
}

/** Rejects a 200 response that is not from the API, such as a proxy's sign-in page. */
export async function requireContentType(response: Response, expectedType: RegExp): Promise<Response> {
  if (expectedType.test(response.headers.get("content-type") ?? "")) return response;
  await response.body?.cancel();
  throw createForeignResponseError(response.url);
}

export const createForeignResponseError = (url: string | URL): AuditError =>
  new AuditError("not_found", `${url} did not return a signpost-audit API response. Check the URL.`);

export async function readJson<T>(response: Response): Promise<T> {
  if (response.status === 204) return undefined as T;
  return parseJson(await (await requireContentType(response, /json/)).text()) as T;
}

export async function readBytes(response: Response): Promise<Uint8Array> {
  return new Uint8Array(await (await requireContentType(response, /octet-stream/)).arrayBuffer());
}

export function createUnreachableError(target: string, cause: unknown): AuditError {
  const reason = cause instanceof Error ? (cause.cause as Error | undefined)?.message || cause.message : String(cause);
  return new AuditError("unavailable", `Could not reach ${target}: ${reason}.`, { cause });
}

async function fetchWithTimeout(options: ClientOptions, url: URL, init: RequestInit): Promise<Response> {
  const timeout = new AbortController();
  const timeoutMs = options.timeoutMs ?? 60_000;
  const timer = setTimeout(() => timeout.abort(new Error(`timed out after ${timeoutMs} ms`)), timeoutMs);
  const signal = options.signal ? AbortSignal.any([options.signal, timeout.signal]) : timeout.signal;
  try {
    // A followed redirect turns a POST into a GET, whose 200 would be mistaken for a successful write.
    return await (options.fetch ?? fetch)(url.href, { ...init, signal, redirect: "manual" });
  } finally {
    clearTimeout(timer);
  }
}

/** A response without a problem document comes from an intermediary, such as a proxy. */
async function readApiError(response: Response): Promise<ApiError> {
  const { status } = response;
  const problem = (await response.json().catch(() => null)) as Problem | null;
  if (problem && Object.hasOwn(ERROR_STATUS, problem.code)) return new ApiError({ ...problem, status });
  const code = status === 429 ? "rate_limited" : status >= 500 ? "unavailable" : "internal";
  const location = response.headers.get("location")?.split("?")[0];
  const detail = location
    ? `The server redirects to ${location}. Use the API's own URL.`
    : `The server returned HTTP ${status} without a signpost-audit error body.`;
  return new ApiError({ code, status, detail });
}
