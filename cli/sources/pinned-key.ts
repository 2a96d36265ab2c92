import { KeyError, parseVerifierKey, type VerifierKey } from "../../sink/encoding/keys.ts";
import type { Connection } from "../connection.ts";
import { CliError } from "../errors.ts";

export interface KeyOptions {
  key?: string;
}

/**
 * Returns the key that the user pinned, or the local instance's own when that is the server. It never comes
 * from a server or from the directory being checked: whoever rewrote those could swap the key too.
 */
export async function findPinnedKey(options: KeyOptions, connection?: Connection): Promise<VerifierKey | null> {
  const { SIGNPOST_AUDIT_KEY, SIGNPOST_AUDIT_URL } = process.env;
  const local = connection?.local;
  const isEnvForElsewhere = local && SIGNPOST_AUDIT_URL && !`${SIGNPOST_AUDIT_URL}/`.startsWith(`${local.url}/`);
  const text = options.key ?? ((!isEnvForElsewhere && SIGNPOST_AUDIT_KEY) || local?.publicKey);
  if (text === undefined) return null;
  try {
    return await parseVerifierKey(text);
  } catch (error) {
    if (!(error instanceof KeyError)) throw error;
    throw new CliError(`${options.key === undefined ? "SIGNPOST_AUDIT_KEY" : "--key"}: ${error.message}.`);
  }
}

export async function requirePinnedKey(options: KeyOptions, connection?: Connection): Promise<VerifierKey> {
  const key = await findPinnedKey(options, connection);
  if (key) return key;
  throw new CliError(
    "No key is pinned. Give the witness's public key with --key or SIGNPOST_AUDIT_KEY, from your own records: a key taken from what is being checked proves nothing.",
  );
}
