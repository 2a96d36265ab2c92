import { formatCount, formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient, AuditPage, AuditQuery, Digest } from "../../workers/client/client.ts";
import { PAGE_DEFAULT_ROWS, PAGE_MAX_ROWS } from "../../workers/contract/limits.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { type FilterOptions, parseFilterOptions, warnAboutWildcards } from "../filters.ts";
import { withFindingsWarning } from "../findings-warning.ts";
import { print, printJson, warn } from "../terminal.ts";
import { parseWindowOptions, type WindowOptions } from "../window.ts";
import { createTablePrinter, printJsonLines, type RowPrinter } from "./row-printer.ts";

export interface LogOptions extends ConnectionOptions, WindowOptions, FilterOptions {
  limit?: number;
  all?: boolean;
  order?: "asc" | "desc";
  follow?: boolean;
  cursorFile?: string;
  digest?: boolean;
  json?: boolean;
}

export async function runLog(options: LogOptions): Promise<void> {
  const query = { ...parseWindowOptions(options), ...parseFilterOptions(options), order: options.order };
  const { client } = connect(options);
  if (options.digest) return withFindingsWarning(client, query, () => printDigests(client, query, options));
  const printRows = options.json ? printJsonLines : createTablePrinter();
  if (options.follow) return (await import("./follow.ts")).followLog(client, query, printRows, options);
  return withFindingsWarning(client, query, () => printWindow(client, query, printRows, options));
}

async function printWindow(
  client: AuditClient,
  query: AuditQuery,
  printRows: RowPrinter,
  options: LogOptions,
): Promise<void> {
  const limit = options.all ? Number.POSITIVE_INFINITY : (options.limit ?? PAGE_DEFAULT_ROWS);
  const { printedCount, lastPage: last } = await printPages(client, query, limit, printRows);
  const { entries, actors, unattributed } = last.integrity;
  if (!options.json)
    warn(
      `${formatQuantity(printedCount, "row")} shown. The window holds ${formatQuantity(entries, "row")} by ${formatQuantity(actors, "actor")}, ${formatCount(unattributed)} unattributed.`,
    );
  if (printedCount === 0) warnAboutWildcards(options);
  if (last.next !== null && options.limit === undefined) warn("More rows match. Add --all, or a larger --limit.");
}

async function printPages(
  client: AuditClient,
  query: AuditQuery,
  limit: number,
  printRows: RowPrinter,
): Promise<{ printedCount: number; lastPage: AuditPage }> {
  const fetchPage = (printedCount: number, cursor?: string): Promise<AuditPage> =>
    client.page({ ...query, cursor, limit: Math.min(limit - printedCount, PAGE_MAX_ROWS) });
  for (let page = await fetchPage(0), printedCount = 0; ;) {
    printedCount += page.rows.length;
    // The next page is fetched while this one is printed.
    const [next] = await Promise.all([
      page.next !== null && printedCount < limit ? fetchPage(printedCount, page.next) : null,
      printRows(page.rows),
    ]);
    if (!next) return { printedCount, lastPage: page };
    page = next;
  }
}

/** Prints one line per digest. A long window has several. */
async function printDigests(client: AuditClient, window: AuditQuery, { json }: LogOptions): Promise<void> {
  let digestAfter: string | undefined;
  do {
    const page = await client.page({ ...window, limit: 1, digest: true, digestAfter });
    const digest = page.digest as Digest;
    await (json ? printJson(digest, 0) : print(`${digest.value}  ${formatQuantity(digest.rows, "row")}`));
    digestAfter = digest.next ?? undefined;
  } while (digestAfter);
}
