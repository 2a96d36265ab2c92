import { formatCount } from "../../sink/encoding/quantities.ts";
import type { AuditClient, CountsQuery } from "../../workers/client/client.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { type FilterOptions, parseFilterOptions, warnAboutWildcards } from "../filters.ts";
import { withFindingsWarning } from "../findings-warning.ts";
import { formatTable, print, printJson, warn } from "../terminal.ts";
import { parseWindowOptions, type WindowOptions } from "../window.ts";

export interface CountsOptions extends ConnectionOptions, WindowOptions, FilterOptions {
  by: CountsQuery["by"];
  json?: boolean;
}

export async function runCounts(options: CountsOptions): Promise<void> {
  const { client } = connect(options);
  const window = parseWindowOptions(options);
  await withFindingsWarning(client, window, () => printCounts(client, window, options));
}

async function printCounts(client: AuditClient, window: WindowOptions, options: CountsOptions): Promise<void> {
  const { by } = options;
  const response = await client.counts({ by, ...window, ...parseFilterOptions(options) });
  const { counts, complete } = response;
  if (options.json) await printJson(response);
  else await print(formatTable([[by.toUpperCase(), "ROWS"], ...counts.map(({ value, rows }) => [value ?? "-", rows])]));
  if (counts.length === 0) warnAboutWildcards(options);
  if (!complete)
    warn(
      `Only the ${formatCount(counts.length)} values that sort first are counted. Narrow the window or the filters.`,
    );
}
