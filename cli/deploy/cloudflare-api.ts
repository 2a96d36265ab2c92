import { retryCall } from "../../sink/outbound/retry.ts";
import { createUnreachableError } from "../../workers/client/transport.ts";
import { CliError } from "../errors.ts";

const TIMEOUT_MS = 60_000;
const PAGE_SIZE = 50;
/** A new Worker or version can be reported as not found for a few seconds. Wrangler retries for about as long. */
const NOT_FOUND_RETRY_DELAYS_MS = [500, 1000, 2000, 4000, 4000];

/** Cloudflare's error codes. Each request accepts only those for its own resource as "absent". */
export const ERROR_CODES = {
  workerNotFound: [10007, 10090],
  versionNotFound: [100146],
  workerHasNoVersions: [10222],
  subdomainNotFound: [10007],
  bucketNotFound: [10006],
  r2NotEnabled: [10042],
};

/** The token permission that a path requires. The first matching pattern applies. */
const PERMISSIONS: [RegExp, string][] = [
  [/^\/accounts\/[^/]+\/workers\//, "Workers Scripts: Edit"],
  [/^\/accounts\/[^/]+\/d1\//, "D1: Edit"],
  [/^\/accounts\/[^/]+\/r2\//, "Workers R2 Storage: Edit"],
  [/^\/accounts\?/, "Account Settings: Read, unless you name the account with --account or CLOUDFLARE_ACCOUNT_ID"],
];

interface RequestOptions {
  body?: object;
  /** Each R2 jurisdiction is a separate bucket namespace under the same paths. */
  jurisdiction?: string | undefined;
}

type Envelope<T> = { success: boolean; result: T; errors?: { code: number; message: string }[] } | null;

export class CloudflareApi {
  readonly #baseUrl = process.env.CLOUDFLARE_API_BASE_URL ?? "https://api.cloudflare.com/client/v4";
  readonly #headers: Record<string, string>;

  constructor(authHeaders: Record<string, string>) {
    this.#headers = { ...authHeaders, "content-type": "application/json" };
    // Checked here because fetch would include the token in its own error.
    if (Object.values(authHeaders).some((value) => !/^[ -~]+$/.test(value.trim())))
      throw new CliError("The Cloudflare token contains a character that is not printable ASCII. Copy it again.");
  }

  /** Returns null only if Cloudflare responds with one of `notFoundCodes`. */
  async find<T>(path: string, notFoundCodes: number[], options?: RequestOptions): Promise<T | null> {
    const response = await this.#send(path, options);
    const envelope = await readEnvelope<T>(response);
    if (envelope?.success) return envelope.result;
    if (hasErrorCode(envelope, notFoundCodes)) return null;
    throw createApiError(path, response, envelope);
  }

  get<T>(path: string, options?: RequestOptions): Promise<T> {
    return this.find<T>(path, [], options) as Promise<T>;
  }

  /** Reads a Worker or version that is known to exist. "Not found" is retried, and then thrown. */
  async getWithRetry<T>(path: string): Promise<T> {
    const { workerNotFound, versionNotFound, workerHasNoVersions } = ERROR_CODES;
    const result = await retryCall(
      () => this.find<T>(path, [...workerNotFound, ...versionNotFound, ...workerHasNoVersions]),
      (outcome, retryCount) =>
        outcome.status === "fulfilled" && outcome.value === null
          ? (NOT_FOUND_RETRY_DELAYS_MS[retryCount] ?? null)
          : null,
    );
    return result ?? this.get<T>(path);
  }

  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 1; items.length === (page - 1) * PAGE_SIZE; page++)
      items.push(...(await this.get<T[]>(`${path}?per_page=${PAGE_SIZE}&page=${page}`)));
    return items;
  }

  /** Returns the raw response body, or null for HTTP 404. */
  async findBytes(path: string, options?: RequestOptions): Promise<Uint8Array | null> {
    const response = await this.#send(path, options);
    if (response.ok) return response.bytes();
    const envelope = await readEnvelope(response);
    if (response.status === 404) return null;
    throw createApiError(path, response, envelope);
  }

  #send(path: string, { body, jurisdiction }: RequestOptions = {}): Promise<Response> {
    return fetch(`${this.#baseUrl}${path}`, {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      headers: { ...this.#headers, ...(jurisdiction && { "cf-r2-jurisdiction": jurisdiction }) },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((cause) => {
      throw createUnreachableError("Cloudflare's API", cause);
    });
  }
}

const readEnvelope = <T>(response: Response) => response.json().catch(() => null) as Promise<Envelope<T>>;

const hasErrorCode = (envelope: Envelope<unknown>, codes: number[]): boolean =>
  envelope?.errors?.some(({ code }) => codes.includes(code)) ?? false;

function createApiError(path: string, { status }: Response, envelope: Envelope<unknown>): CliError {
  const reasons = envelope?.errors?.map(({ code, message }) => ` ${message} [code: ${code}]`).join("") ?? "";
  const fix = hasErrorCode(envelope, ERROR_CODES.r2NotEnabled)
    ? "R2 is not enabled on this account. Enable it in the dashboard, under R2 Object Storage, and run this again."
    : [401, 403].includes(status) && describeRequiredPermission(path);
  return new CliError(`Cloudflare returned HTTP ${status} for ${path}.${reasons}${fix ? `\n${fix}` : ""}`);
}

export function describeRequiredPermission(path: string): string {
  const permission = PERMISSIONS.find(([pattern]) => pattern.test(path))?.[1];
  return `The token must be valid for the account, and needs ${permission}.`;
}
