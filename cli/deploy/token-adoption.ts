import type { Finding } from "../../sink/documents/finding.ts";
import { formatReportKey } from "../../sink/documents/object-keys.ts";
import { toUtf8 } from "../../sink/encoding/bytes.ts";
import { createAuditId } from "../../workers/contract/ids.ts";
import { createAdoptionEvent, isWellFormedToken, SELECT_LIVE_TOKENS } from "../../workers/contract/token-adoption.ts";
import { type TokenClaims, TokenSigner } from "../../workers/contract/token-mac.ts";
import { excludeTokensWithFindings, formatAdoptedTokens } from "../adoption-report.ts";
import { parseReportBody } from "../newest-report.ts";
import { print } from "../terminal.ts";
import type { Account } from "./account.ts";
import type { Bucket, Installation } from "./installation.ts";
import type { Wrangler } from "./wrangler.ts";

// `deploy` has no owner's token in an upgrade, so it adopts tokens by SQL and not through the API Worker.

/** The SQL is a command-line argument, and Windows limits a command line to 32,767 characters. */
const COMMAND_MAX_LENGTH = 24_000;

export async function readLiveTokens(account: Account, { database }: Installation): Promise<TokenClaims[]> {
  return (await account.selectRows<TokenClaims>(database.id as string, SELECT_LIVE_TOKENS)).filter(isWellFormedToken);
}

/** Stores a MAC under `apiSecret` for each live token without an open `access` finding, and lists those tokens. */
export async function adoptTokensBySql(
  account: Account,
  wrangler: Wrangler,
  installation: Installation,
  apiSecret: string,
): Promise<void> {
  const liveTokens = await readLiveTokens(account, installation);
  if (liveTokens.length === 0) return;
  const tokens = excludeTokensWithFindings(liveTokens, await readOpenFindings(account, installation.buckets.sink));
  if (tokens.length === 0) return;
  const signer = await TokenSigner.fromSecret(apiSecret);
  let command = "";
  for (const token of tokens) {
    const statements = formatAdoptionSql(token, await signer.computeMac(token));
    if (command.length + statements.length > COMMAND_MAX_LENGTH) {
      await wrangler.executeSql(command);
      command = "";
    }
    command += statements;
  }
  await wrangler.executeSql(command);
  await print(formatAdoptedTokens(tokens));
}

/** Returns the UPDATE and its audit row. D1 runs one command as one transaction, so both are stored or neither. */
function formatAdoptionSql(claims: TokenClaims, mac: string): string {
  const { action, target, detail } = createAdoptionEvent(claims);
  // `wrangler d1 execute` binds no parameters. Only `detail` has free text: `isWellFormedToken` checked the rest.
  const detailLiteral = `CAST(x'${toUtf8(JSON.stringify(detail)).toHex()}' AS TEXT)`;
  return `UPDATE audit_tokens SET mac = '${mac}' WHERE hash = '${claims.hash}' AND revoked_at IS NULL;
INSERT INTO audit_log (id, at, actor, action, target, via, detail)
SELECT '${createAuditId()}', strftime('%Y-%m-%dT%H:%M:%fZ', 'now'), 'owner', '${action}', '${target}', 'deploy', ${detailLiteral}
WHERE changes() > 0;
`;
}

/** Returns the open findings of the last report. Its signature is not checked, since findings only exclude tokens. */
async function readOpenFindings(account: Account, sink: Bucket): Promise<Finding[]> {
  // Reports are numbered consecutively from 1, so an exponential search finds the last one without a listing.
  let [lastRun, absentRun] = [0, Number.POSITIVE_INFINITY];
  let findings: Finding[] = [];
  while (absentRun - lastRun > 1) {
    const run = Math.min(2 * lastRun + 1, Math.floor((lastRun + absentRun) / 2));
    const report = await account.getObject(sink, formatReportKey(run));
    if (report) [lastRun, findings] = [run, parseReportBody(report)?.findings ?? findings];
    else absentRun = run;
  }
  return findings;
}
