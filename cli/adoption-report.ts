import type { Finding } from "../sink/documents/finding.ts";
import { type AdoptableToken, hasAccessFinding } from "../workers/contract/token-adoption.ts";
import { formatTable, warn } from "./terminal.ts";

type ListedToken = Omit<AdoptableToken, "fingerprint">;

export const formatTokenTable = (tokens: ListedToken[]): string =>
  formatTable([
    ["ID", "SUBJECT", "ROLE", "EXPIRES"],
    ...tokens.map(({ id, subject, role, expiresAt }) => [id, subject, role, expiresAt ?? "never"]),
  ]);

/** Returns the `tokens` that have no `access` finding in `openFindings`, and lists the others on standard error. */
export function excludeTokensWithFindings<Token extends ListedToken>(
  tokens: Token[],
  openFindings: Pick<Finding, "kind" | "message">[],
): Token[] {
  const { excluded, included = [] } = Object.groupBy(tokens, ({ id }) =>
    hasAccessFinding(id, openFindings) ? "excluded" : "included",
  );
  if (excluded)
    warn(
      `Not adopted, because the witness has an open access finding:\n${formatTokenTable(excluded)}\nRevoke each, or acknowledge its finding and run \`signpost-audit token adopt\`.`,
    );
  return included;
}

export const formatAdoptedTokens = (tokens: ListedToken[]): string =>
  `\nAdopted these tokens under a new API_SECRET. Revoke any that you did not issue.\n${formatTokenTable(tokens)}\n`;
