import { AuditClient, AuditError } from "../workers/client/client.ts";
import { CliError } from "./errors.ts";
import { type InstanceFile, readInstanceFile, resolveStateDirectory } from "./instance/instance-file.ts";

export interface ConnectionOptions {
  url?: string;
  state?: string;
}

export interface Connection {
  url: string;
  client: AuditClient;
  /** Set when the URL is the local instance's. */
  local: InstanceFile | null;
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Takes the URL and token from the environment, or else from the local instance. Its token is sent only to it. */
export function connect(options: ConnectionOptions): Connection {
  const instance = readInstanceFile(resolveStateDirectory(options.state));
  const inputUrl = options.url ?? (options.state ? instance?.url : process.env.SIGNPOST_AUDIT_URL || instance?.url);
  if (!inputUrl)
    throw new CliError(
      "No server is configured. Set SIGNPOST_AUDIT_URL and SIGNPOST_AUDIT_TOKEN, or start one with `signpost-audit dev`.",
    );
  const url = normalizeApiUrl(inputUrl);
  const local = instance?.url === url ? instance : null;
  // SIGNPOST_AUDIT_TOKEN belongs to SIGNPOST_AUDIT_URL, so it is not sent to a local instance at another URL.
  const isEnvTokenForOtherUrl =
    local && process.env.SIGNPOST_AUDIT_URL && normalizeApiUrl(process.env.SIGNPOST_AUDIT_URL) !== url;
  const token = (!isEnvTokenForOtherUrl && process.env.SIGNPOST_AUDIT_TOKEN?.trim()) || local?.ownerToken;
  if (!token) throw new CliError(`No token for ${url}. Set SIGNPOST_AUDIT_TOKEN.`);
  return { url, client: new AuditClient({ url, token, ...(local && { retries: 2, fetch: fetchLocal }) }), local };
}

const fetchLocal = (url: string, init: RequestInit): Promise<Response> =>
  fetch(url, init).catch((error) => {
    if (error.cause?.code !== "ECONNREFUSED") throw error;
    throw new AuditError("unavailable", "The local instance is not running. Start it with `signpost-audit dev`.");
  });

function normalizeApiUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && LOOPBACK.test(url.hostname))) {
    return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
  }
  throw new CliError(
    `${JSON.stringify(text)} is not an https:// address. Plain http:// would expose the token, so it is accepted only for loopback addresses.`,
  );
}
