import { formatTime } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { Role, Token } from "../../workers/client/client.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError } from "../errors.ts";
import { formatFindingLine } from "../finding-text.ts";
import { escapeText, formatTable, print, printJson, warn } from "../terminal.ts";
import { parseDurationMs } from "../window.ts";
import { requestAccessCheck } from "../witness/access-check.ts";

type Options = ConnectionOptions & { json?: boolean };

/** Standard output holds the token alone, so that a script can capture it. */
export async function createToken(subject: string, options: Options & { role: Role; expires?: string }): Promise<void> {
  const { role, expires } = options;
  const lifetimeMs = parseDurationMs(expires ?? "");
  const expiresAt = lifetimeMs === null ? expires : formatTime(Date.now() + lifetimeMs);
  const issued = await connect(options).client.createToken({ subject, role, expiresAt });
  if (options.json) return printJson(issued);
  warn(`Created ${issued.id} for ${escapeText(subject)} as ${role}. Keep the token now: it is not shown again.`);
  await print(issued.token);
}

export async function listTokens(options: Options): Promise<void> {
  const tokens = await connect(options).client.tokens();
  if (options.json) return printJson(tokens);
  if (tokens.length === 0) return print("No tokens have been issued.");
  const rows = tokens.map((token) => [token.id, token.subject, token.role, token.createdAt, describeTokenState(token)]);
  await print(formatTable([["ID", "SUBJECT", "ROLE", "CREATED", "STATE"], ...rows]));
}

function describeTokenState({ revokedAt, expiresAt, isAuthenticated }: Token): string {
  if (revokedAt) return `revoked ${revokedAt}`;
  if (expiresAt && Date.parse(expiresAt) <= Date.now()) return `expired ${expiresAt}`;
  if (isAuthenticated === false) return "not authenticated";
  return expiresAt ? `active until ${expiresAt}` : "active";
}

export async function revokeToken(id: string | undefined, options: Options & { all?: boolean }): Promise<void> {
  if ((id === undefined) === !options.all) throw new CliError("Give one token's id, or --all.");
  // Anything else may be the secret itself, which must not be sent in a URL.
  if (id?.startsWith("tok_") === false)
    throw new CliError("Give the token's id, which starts with tok_. `signpost-audit token list` shows it.");
  const { client } = connect(options);
  if (id !== undefined) {
    await client.revokeToken(id);
    return print(`Revoked ${id}.`);
  }
  // A token that was planted by SQL is a finding only until it is revoked, so the witness must report it first.
  const accessFindings = (await requestAccessCheck(client)).filter(({ kind }) => kind === "access");
  const revokedCount = await client.revokeAllTokens();
  if (accessFindings.length > 0)
    await print(["The witness found this first:", ...accessFindings.map(formatFindingLine).map(escapeText)].join("\n"));
  await print(
    `Revoked ${formatQuantity(revokedCount, "token")}. OWNER_TOKEN is a Worker secret, and works until it is replaced.`,
  );
  await requestAccessCheck(client);
}
