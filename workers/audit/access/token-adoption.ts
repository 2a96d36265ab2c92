import sql, { raw } from "sql-template-tag";
import {
  type AdoptableToken,
  createAdoptionEvent,
  isWellFormedToken,
  SELECT_LIVE_TOKENS,
} from "../../contract/token-adoption.ts";
import { fingerprintClaims, type TokenClaims, type TokenSigner } from "../../contract/token-mac.ts";
import { type Database, select } from "../database.ts";
import type { Change, CommitService } from "../write/commit-service.ts";

async function readAdoptableClaims(db: Database, signer: TokenSigner): Promise<TokenClaims[]> {
  const [rows] = await select<[TokenClaims & { mac: string | null }]>(db, raw(SELECT_LIVE_TOKENS));
  const isAuthenticated = await Promise.all(rows.map((row) => signer.verifyMac(row, row.mac)));
  return rows.filter((row, index) => !isAuthenticated[index] && isWellFormedToken(row));
}

/** Lists the unrevoked, unexpired tokens that have no valid MAC. */
export async function listAdoptableTokens(db: Database, signer: TokenSigner): Promise<AdoptableToken[]> {
  return (await readAdoptableClaims(db, signer)).map((claims) => {
    const { id, subject, role, expiresAt } = claims;
    return { id, subject, role, expiresAt, fingerprint: fingerprintClaims(claims) };
  });
}

/** Adopts the tokens that match `fingerprints`, and returns their ids. A row changed since it was listed matches none. */
export async function adoptTokens(
  db: Database,
  commits: CommitService,
  signer: TokenSigner,
  fingerprints: string[],
): Promise<string[]> {
  const tokens = (await readAdoptableClaims(db, signer)).filter((claims) =>
    fingerprints.includes(fingerprintClaims(claims)),
  );
  const createChange = async (claims: TokenClaims): Promise<Change> => {
    const mac = await signer.computeMac(claims);
    return {
      statement: sql`UPDATE audit_tokens SET mac = ${mac} WHERE hash = ${claims.hash} AND revoked_at IS NULL`,
      event: createAdoptionEvent(claims),
      postcondition: sql`EXISTS (SELECT 1 FROM audit_tokens WHERE hash = ${claims.hash} AND mac = ${mac})`,
    };
  };
  if (tokens.length > 0) await commits.commit(...(await Promise.all(tokens.map(createChange))));
  return tokens.map(({ id }) => id);
}
