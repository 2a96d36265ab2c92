import sql, { empty, raw } from "sql-template-tag";
import { sha256Hex } from "../../../sink/encoding/hash.ts";
import type { Caller, IssuedToken, Role, Token } from "../../contract/access.ts";
import { AuditError, quoteText } from "../../contract/errors.ts";
import { generateToken, OWNER_TOKEN_ID } from "../../contract/ids.ts";
import { CLAIM_COLUMNS, type TokenClaims, type TokenSigner } from "../../contract/token-mac.ts";
import { type Database, select } from "../database.ts";
import { isInList } from "../json-lists.ts";
import { NOW } from "../range.ts";
import type { Change, CommitService } from "../write/commit-service.ts";

// A token is 256 random bits, so a plain SHA-256 of it is safe to store and to look up by.
// SQL can write any column, so a row is trusted only if its MAC is valid.

type StoredToken = TokenClaims & { mac: string | null };

export async function issueToken(
  commits: CommitService,
  signer: TokenSigner,
  { subject, role, expiresAt = null }: { subject: string; role: Role; expiresAt?: string | null | undefined },
): Promise<IssuedToken> {
  const id = `tok_${crypto.randomUUID().replaceAll("-", "")}`;
  const token = generateToken();
  const hash = sha256Hex(token);
  const mac = await signer.computeMac({ hash, id, subject, role, expiresAt });
  await commits.commit({
    statement: sql`INSERT INTO audit_tokens (hash, id, subject, role, created_at, expires_at, mac)
                   VALUES (${hash}, ${id}, ${subject}, ${role}, ${NOW}, ${expiresAt}, ${mac})`,
    event: { action: "token.create", target: id, detail: { subject, role, expiresAt } },
    postcondition: sql`EXISTS (SELECT 1 FROM audit_tokens WHERE hash = ${hash} AND id = ${id} AND subject = ${subject}
                  AND role = ${role} AND expires_at IS ${expiresAt} AND revoked_at IS NULL AND mac = ${mac})`,
  });
  return { id, token };
}

/** Null for a token that is unknown, revoked or expired, or has no valid MAC. Only a live row calls `getSigner`. */
export async function findCaller(
  db: Database,
  token: string,
  getSigner: () => Promise<TokenSigner>,
): Promise<Caller | null> {
  const hash = sha256Hex(token);
  const [[row]] = await select<[StoredToken & { now: string }]>(
    db,
    sql`SELECT ${raw(CLAIM_COLUMNS)}, mac, ${NOW} AS now FROM audit_tokens WHERE hash = ${hash} AND revoked_at IS NULL`,
  );
  // SQL can redefine the table, so `hash` and `expiresAt` are checked on the same values that the MAC is verified for.
  if (row?.hash !== hash || (row.expiresAt !== null && row.expiresAt <= row.now)) return null;
  const isAuthenticated = await (await getSigner()).verifyMac(row, row.mac);
  return isAuthenticated ? { subject: row.subject, role: row.role, tokenId: row.id } : null;
}

/** All tokens, or one subject's. With a null `signer`, none is authenticated. */
export async function listTokens(db: Database, signer: TokenSigner | null, subject: string | null): Promise<Token[]> {
  const [rows] = await select<[StoredToken & Pick<Token, "createdAt" | "revokedAt">]>(
    db,
    sql`SELECT ${raw(CLAIM_COLUMNS)}, mac, created_at AS createdAt, revoked_at AS revokedAt
        FROM audit_tokens ${subject === null ? empty : sql`WHERE subject = ${subject}`} ORDER BY created_at, id`,
  );
  return Promise.all(
    rows.map(async ({ hash, mac, ...token }) => ({
      ...token,
      isAuthenticated: (await signer?.verifyMac({ ...token, hash }, mac)) ?? false,
    })),
  );
}

/** Removes the MAC, so that clearing `revoked_at` does not revive the token. */
const REVOKE = sql`UPDATE audit_tokens SET revoked_at = ifnull(revoked_at, ${NOW}), mac = NULL`;
/** SQL can set `revoked_at` and leave the MAC, which must not make a revocation a no-op. */
const IS_REVOCABLE = sql`(revoked_at IS NULL OR mac IS NOT NULL)`;

/** Revoking a token again succeeds, and records nothing. */
export async function revokeToken(db: Database, commits: CommitService, id: string): Promise<void> {
  if (id === OWNER_TOKEN_ID) {
    const message = `${id} is the API Worker's secret OWNER_TOKEN. Replace or delete that secret to revoke it.`;
    throw new AuditError("not_found", message, { field: "id" });
  }
  const [[token]] = await select<[{ subject: string; role: Role }]>(
    db,
    sql`SELECT subject, role FROM audit_tokens WHERE id = ${id}`,
  );
  // An id without the prefix is not echoed, since it might be the secret token, pasted by mistake.
  const idDescription = id.startsWith("tok_") ? quoteText(id) : "that id; an id starts with tok_";
  if (!token)
    throw new AuditError("not_found", `No token has ${idDescription}. GET /api/tokens lists them.`, { field: "id" });
  await commits.commit({
    statement: sql`${REVOKE} WHERE id = ${id} AND ${IS_REVOCABLE}`,
    event: { action: "token.revoke", target: id, detail: token },
    postcondition: sql`NOT EXISTS (SELECT 1 FROM audit_tokens WHERE id = ${id} AND ${IS_REVOCABLE})`,
  });
}

/** At 39 bytes each, this many ids fit in one detail. */
const IDS_PER_ROW = 400;
/** Keeps the batch far below D1's limit on queries. */
const MAX_LISTED_IDS = 25 * IDS_PER_ROW;

/**
 * Revokes every token, and returns their count. The audit rows list the ids. Any other token, such as one issued
 * concurrently, is revoked in the same batch under an audit row with no detail.
 */
export async function revokeAllTokens(db: Database, commits: CommitService): Promise<number> {
  const [revocableTokens] = await select<[{ id: string }]>(
    db,
    sql`SELECT id FROM audit_tokens WHERE ${IS_REVOCABLE} AND length(CAST(id AS BLOB)) <= 36
        ORDER BY created_at, id LIMIT ${MAX_LISTED_IDS}`,
  );
  // Only direct SQL can store an id in another format, which might not fit in the detail.
  const validIds = revocableTokens.map(({ id }) => id).filter((id) => typeof id === "string" && /^\w+$/.test(id));
  const groups = Map.groupBy(validIds, (_, index) => Math.floor(index / IDS_PER_ROW));
  const createRevocation = (ids?: string[]): Change => ({
    statement: sql`${REVOKE} WHERE ${IS_REVOCABLE}
                   ${ids ? sql`AND ${isInList(raw("id"), ids)}` : empty}`,
    event: { action: "token.revoke_all", detail: ids && { ids } },
    postcondition: sql`NOT EXISTS (SELECT 1 FROM audit_tokens WHERE ${IS_REVOCABLE})`,
  });
  return commits.commit(...[...groups.values()].map(createRevocation), createRevocation());
}
