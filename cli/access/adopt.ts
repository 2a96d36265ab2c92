import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AdoptableToken, AuditClient } from "../../workers/client/client.ts";
import { excludeTokensWithFindings, formatAdoptedTokens, formatTokenTable } from "../adoption-report.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError } from "../errors.ts";
import { requireConfirmation } from "../prompt.ts";
import { print } from "../terminal.ts";
import { requestAccessCheck } from "../witness/access-check.ts";

/** The `token adopt` command. With no `ids` it selects every adoptable token. */
export async function adoptTokens(ids: string[], options: ConnectionOptions & { yes?: boolean }): Promise<void> {
  const { client } = connect(options);
  const adoptable = await client.adoptableTokens();
  const adoptableIds = new Set(adoptable.map(({ id }) => id));
  // The argument is not echoed, since it may be a token's secret.
  const unknownIndex = ids.findIndex((id) => !adoptableIds.has(id));
  if (unknownIndex >= 0)
    throw new CliError(
      `Argument ${unknownIndex + 1} is not the id of a token that \`signpost-audit token list\` shows as not authenticated.`,
    );
  const selected = adoptable.filter(({ id }) => ids.length === 0 || ids.includes(id));
  if (selected.length === 0) return print("No token needs adoption.");
  const tokens = await filterByWitnessFindings(client, selected);
  if (tokens.length === 0) throw new CliError("No token was adopted.");
  const caution = "SQL can have inserted or changed any of these. Adopt only tokens that you issued, with these roles.";
  await requireConfirmation(
    `${formatTokenTable(tokens)}\n${caution}`,
    `Adopt ${formatQuantity(tokens.length, "token")}?`,
    options.yes,
  );
  const adoptedIds = await client.adoptTokens(tokens);
  await print(`Adopted ${formatQuantity(adoptedIds.length, "token")}.`);
  const skipped = tokens.filter(({ id }) => !adoptedIds.includes(id));
  if (skipped.length > 0)
    throw new CliError(`Not adopted, because they changed after they were listed:\n${formatTokenTable(skipped)}`);
}

/** Adopts and lists the tokens of a log that predates API_SECRET, without a prompt. `owner` must use OWNER_TOKEN. */
export async function adoptExistingTokens(owner: AuditClient): Promise<void> {
  const adoptable = await owner.adoptableTokens();
  if (adoptable.length === 0) return;
  const adoptedIds = await owner.adoptTokens(await filterByWitnessFindings(owner, adoptable));
  const adopted = adoptable.filter(({ id }) => adoptedIds.includes(id));
  if (adopted.length > 0) await print(formatAdoptedTokens(adopted));
}

/** The check runs after `tokens` were listed, so it covers every change that the listing includes. */
async function filterByWitnessFindings(client: AuditClient, tokens: AdoptableToken[]): Promise<AdoptableToken[]> {
  await requestAccessCheck(client);
  return excludeTokensWithFindings(tokens, (await client.witness()).findings);
}
