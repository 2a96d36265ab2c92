import type { RateLimit } from "@cloudflare/workers-types";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import { findCaller } from "../audit/access/tokens.ts";
import { ceilingForPerson, type ReadScope, scopeForMember } from "../audit/read-scope.ts";
import type { Caller } from "../contract/access.ts";
import { AuditError } from "../contract/errors.ts";
import { OWNER_TOKEN_ID, TOKEN_PATTERN } from "../contract/ids.ts";
import { API_SECRET_MIN_LENGTH, OWNER_TOKEN_MIN_LENGTH } from "../contract/limits.ts";
import { TokenSigner } from "../contract/token-mac.ts";
import type { ApiEnv } from "./env.ts";

const OWNER_TOKEN_CALLER: Caller = { subject: "owner", role: "owner", tokenId: OWNER_TOKEN_ID };

/** Nothing is cached, so a revoked or expired token fails on its next request. */
export async function authenticate(request: Request, env: ApiEnv): Promise<Caller> {
  const token = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  const caller = token === undefined ? null : await identifyCaller(token, env);
  if (caller) {
    await limitRate(env.TOKEN_RATE_LIMIT, caller.tokenId);
    return caller;
  }
  await limitRate(env.SIGN_IN_RATE_LIMIT, request.headers.get("cf-connecting-ip") ?? "");
  if (token === undefined)
    throw new AuditError("unauthenticated", "Send a token in the header Authorization: Bearer <token>.");
  const hint = getOwnerToken(env)
    ? ""
    : ` OWNER_TOKEN is unset or under ${OWNER_TOKEN_MIN_LENGTH} characters, so it is disabled.`;
  throw new AuditError(
    "unauthenticated",
    `The token is unknown, revoked or expired, or has no valid MAC. Ask an owner for a new one.${hint}`,
  );
}

export function resolveScope(caller: Caller, env: ApiEnv): Promise<ReadScope> | ReadScope {
  if (caller.role === "writer") throw new AuditError("forbidden", "A writer's token reads nothing.");
  return caller.role === "member" ? scopeForMember(env.DB, caller.subject) : ceilingForPerson(caller.role);
}

/** Returns null if API_SECRET is unset or too short. */
export async function findTokenSigner(env: ApiEnv): Promise<TokenSigner | null> {
  const apiSecret = env.API_SECRET?.trim() ?? "";
  return apiSecret.length >= API_SECRET_MIN_LENGTH ? TokenSigner.fromSecret(apiSecret) : null;
}

export async function requireTokenSigner(env: ApiEnv): Promise<TokenSigner> {
  const signer = await findTokenSigner(env);
  if (signer) return signer;
  throw new AuditError(
    "not_configured",
    `The API Worker's secret API_SECRET is unset or under ${API_SECRET_MIN_LENGTH} characters, so only OWNER_TOKEN is accepted. If it is unset, run \`signpost-audit deploy\`. Or set it with \`wrangler secret put API_SECRET\`, then run \`signpost-audit token adopt\`.`,
  );
}

/** An issued owner's token must not be able to authenticate other rows. */
export function assertOwnerToken({ tokenId }: Caller): void {
  if (tokenId !== OWNER_TOKEN_ID)
    throw new AuditError("forbidden", "This needs the API Worker's secret OWNER_TOKEN as the token.");
}

function getOwnerToken(env: ApiEnv): string | null {
  const token = env.OWNER_TOKEN?.trim() ?? "";
  return token.length >= OWNER_TOKEN_MIN_LENGTH ? token : null;
}

/** Compares hashes, so that the timing reveals nothing about OWNER_TOKEN. */
async function identifyCaller(token: string, env: ApiEnv): Promise<Caller | null> {
  const owner = getOwnerToken(env);
  if (owner !== null && sha256Hex(token) === sha256Hex(owner)) return OWNER_TOKEN_CALLER;
  return TOKEN_PATTERN.test(token) ? findCaller(env.DB, token, () => requireTokenSigner(env)) : null;
}

async function limitRate(limit: RateLimit | undefined, key: string): Promise<void> {
  if (!limit || (await limit.limit({ key })).success) return;
  throw new AuditError(
    "rate_limited",
    "Too many requests. Wait as long as Retry-After says, and send rows in batches.",
  );
}
