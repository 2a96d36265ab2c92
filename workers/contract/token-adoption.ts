import * as z from "zod/mini";
import { HashSchema } from "../../sink/documents/document.ts";
import type { Finding } from "../../sink/documents/finding.ts";
import { ROLES } from "./access.ts";
import { quoteText } from "./errors.ts";
import { Name, OBJECT_TYPE_ERROR } from "./fields.ts";
import { ADOPTION_MAX_TOKENS } from "./limits.ts";
import { CLAIM_COLUMNS, type TokenClaims } from "./token-mac.ts";

// Adoption stores a MAC for a token that has no valid one. The API Worker and `deploy` both do it.

/** Selects the `TokenClaims` and `mac` of each unrevoked, unexpired token. */
export const SELECT_LIVE_TOKENS = `SELECT ${CLAIM_COLUMNS}, mac FROM audit_tokens
  WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
  ORDER BY created_at, id`;

const IssuedClaimsSchema = z.object({
  hash: HashSchema,
  id: z.string().check(z.regex(/^tok_[0-9a-f]{32}$/)),
  subject: Name,
  role: z.enum(ROLES),
  expiresAt: z.nullable(z.iso.datetime({ precision: 3 })),
});

/** False for a row that the API cannot have issued, such as one with the id of OWNER_TOKEN. */
export const isWellFormedToken = (claims: TokenClaims): boolean => IssuedClaimsSchema.safeParse(claims).success;

/** Returns the audit event that records the adoption of a token. */
export const createAdoptionEvent = ({ id, subject, role, expiresAt }: TokenClaims) => ({
  action: "token.adopt",
  target: id,
  detail: { subject, role, expiresAt },
});

/** The start of the message of an `access` finding about the token `id`. Stored reports have it, so it is fixed. */
export const formatTokenFindingPrefix = (id: string): string => `The token ${quoteText(id)} `;

/** Whether one of `openFindings` is about the token `id`, or is the summary of those past the limit, which has no ids. */
export const hasAccessFinding = (id: string, openFindings: Pick<Finding, "kind" | "message">[]): boolean =>
  openFindings.some(
    ({ kind, message }) =>
      kind === "access" && (message.startsWith(formatTokenFindingPrefix(id)) || /^[\d,]+ further token/.test(message)),
  );

const AdoptableTokenSchema = z.object({
  id: z.string(),
  subject: z.string(),
  role: z.enum(ROLES),
  expiresAt: z.nullable(z.string()),
  fingerprint: z.string().check(z.meta({ description: "Identifies the token with its present values." })),
});
export type AdoptableToken = z.infer<typeof AdoptableTokenSchema>;
export const AdoptableTokensSchema = z.object({ tokens: z.array(AdoptableTokenSchema) });

export const AdoptionRequestSchema = z.strictObject(
  {
    fingerprints: z
      .array(z.string("must be a string"), "must be a list of fingerprints from GET /api/tokens/adoption")
      .check(z.maxLength(ADOPTION_MAX_TOKENS, `must list at most ${ADOPTION_MAX_TOKENS} fingerprints`)),
  },
  OBJECT_TYPE_ERROR,
);
export const AdoptedSchema = z.object({ adopted: z.array(z.string()) });
