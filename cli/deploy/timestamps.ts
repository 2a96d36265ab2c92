import { sha256Hex } from "../../sink/encoding/hash.ts";
import { CliError } from "../errors.ts";
import { askYesOrNo, isInteractive } from "../prompt.ts";
import { print, warn } from "../terminal.ts";
import { type DeploymentState, hasBinding, isDeployComplete } from "./deployment-state.ts";
import { readSecretUrl } from "./secret-url.ts";

export const TIMESTAMP_SECRET = "WITNESS_TIMESTAMP_URL";

/** It needs no account. Plain HTTP is sufficient, because the request is a hash and the response is signed. */
const PUBLIC_AUTHORITY = {
  url: "http://timestamp.digicert.com",
  root: "https://cacerts.digicert.com/DigiCertTrustedRootG4.crt.pem",
};

export interface TimestampOptions {
  /** True with `--timestamps`, and false with `--no-timestamps`. */
  timestamps?: boolean;
  timestampUrlFile?: string;
}

export const hasTimestamps = (state: DeploymentState): boolean => hasBinding(state, "witness", TIMESTAMP_SECRET);

export const TIMESTAMPS_OFF_MESSAGE = "Outside timestamps are off. `signpost-audit deploy --timestamps` turns them on.";

/** Returns the URL that `options` select, or null. An upgrade enables timestamps only on request. */
export function planTimestampUrl(
  state: DeploymentState,
  { timestamps, timestampUrlFile }: TimestampOptions,
): string | null {
  if (timestamps === false) {
    if (hasTimestamps(state))
      warn(`${TIMESTAMP_SECRET} is already set, and is kept. \`wrangler secret delete\` removes it.`);
    return null;
  }
  const configuredUrl = readSecretUrl(state, TIMESTAMP_SECRET, timestampUrlFile);
  const usePublicAuthority = !hasTimestamps(state) && (timestamps || !isDeployComplete(state));
  return configuredUrl ?? (usePublicAuthority ? PUBLIC_AUTHORITY.url : null);
}

/** Returns the authority URL to set after testing it, or null. */
export async function chooseTimestampUrl(state: DeploymentState, options: TimestampOptions): Promise<string | null> {
  const url = planTimestampUrl(state, options) ?? (await promptForPublicAuthority(state, options));
  if (url === null) return null;
  const problem = await testAuthority(url);
  if (url !== PUBLIC_AUTHORITY.url) {
    if (problem) throw new CliError(`${TIMESTAMP_SECRET} failed its test. ${problem} Nothing was changed.`);
    await print(`Got a test timestamp from ${TIMESTAMP_SECRET}.`);
    return url;
  }
  await print(
    `Seals will be timestamped by ${url}, which is sent only their hashes. --no-timestamps leaves that off.\n` +
      `Its root certificate, for \`verify --timestamp-ca\`, is at ${PUBLIC_AUTHORITY.root}`,
  );
  // The witness uses a different network, so a failure here neither disables timestamps nor stops the deploy.
  if (problem) warn(`The test from this machine failed. ${problem} The witness will alert if it gets none either.`);
  else await print(`Got a test timestamp from ${url}.`);
  return url;
}

async function promptForPublicAuthority(
  state: DeploymentState,
  { timestamps }: TimestampOptions,
): Promise<string | null> {
  if (timestamps === false || hasTimestamps(state) || !isInteractive()) return null;
  const question = `Have ${PUBLIC_AUTHORITY.url} timestamp each seal's hash, so that a rewrite of the past shows?`;
  return (await askYesOrNo(question)) ? PUBLIC_AUTHORITY.url : null;
}

/** Returns an error message, or null on success. */
async function testAuthority(url: string): Promise<string | null> {
  const { requestTimestamp, TimestampError } = await import("../../sink/timestamps/request.ts");
  try {
    await requestTimestamp(url, sha256Hex(crypto.randomUUID()));
    return null;
  } catch (error) {
    if (error instanceof TimestampError) return error.message;
    throw error;
  }
}
