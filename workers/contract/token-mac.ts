import { toUtf8, tryOrNull } from "../../sink/encoding/bytes.ts";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import type { Role } from "./access.ts";
import { deriveKeyBytes } from "./api-secret.ts";

/** The fields of an `audit_tokens` row that its MAC covers. */
export interface TokenClaims {
  hash: string;
  id: string;
  subject: string;
  role: Role;
  expiresAt: string | null;
}

/** The columns of `TokenClaims`, as a select list. */
export const CLAIM_COLUMNS = "hash, id, subject, role, expires_at AS expiresAt";

const KEY_PURPOSE = "signpost-audit token MAC";

/** Encodes `claims` as JSON in a fixed key order. Null fields are omitted, so adding a nullable one keeps MACs valid. */
function encodeClaims({ hash, id, subject, role, expiresAt }: TokenClaims): Uint8Array<ArrayBuffer> {
  const json = JSON.stringify({ hash, id, subject, role, expiresAt }, (_, value) => value ?? undefined);
  return toUtf8(json) as Uint8Array<ArrayBuffer>;
}

/** Returns a hash that changes with any field of `claims`, and does not reveal `claims.hash`. */
export const fingerprintClaims = (claims: TokenClaims): string => sha256Hex(encodeClaims(claims));

type MacKey = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

/** Computes and verifies the HMAC-SHA-256 of a token's claims, in lower-case hex. */
export class TokenSigner {
  readonly #key: MacKey;

  private constructor(key: MacKey) {
    this.#key = key;
  }

  static async fromSecret(apiSecret: string): Promise<TokenSigner> {
    const keyBytes = await deriveKeyBytes(apiSecret, KEY_PURPOSE);
    const algorithm = { name: "HMAC", hash: "SHA-256" };
    return new TokenSigner(await crypto.subtle.importKey("raw", keyBytes, algorithm, false, ["sign", "verify"]));
  }

  async computeMac(claims: TokenClaims): Promise<string> {
    return new Uint8Array(await crypto.subtle.sign("HMAC", this.#key, encodeClaims(claims))).toHex();
  }

  /** `crypto.subtle.verify` compares in constant time. */
  async verifyMac(claims: TokenClaims, mac: string | null): Promise<boolean> {
    const macBytes = mac ? tryOrNull(() => Uint8Array.fromHex(mac)) : null;
    return macBytes !== null && crypto.subtle.verify("HMAC", this.#key, macBytes, encodeClaims(claims));
  }
}
