import { existsSync, readFileSync } from "node:fs";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { formatTime } from "../../sink/encoding/days.ts";
import { sleep } from "../../sink/outbound/retry.ts";
import type { AuditClient, AuditPage, AuditQuery } from "../../workers/client/client.ts";
import { AuditError, quoteText } from "../../workers/contract/errors.ts";
import { PAGE_MAX_ROWS } from "../../workers/contract/limits.ts";
import { writeFileAtomically } from "../atomic-file.ts";
import { CliError } from "../errors.ts";
import { withFindingsWarning } from "../findings-warning.ts";
import { warn } from "../terminal.ts";
import type { RowPrinter } from "./row-printer.ts";

const POLL_INTERVAL_MS = 1000;

/** A cursor is valid only with its original `since`, which a relative `--since 24h` would not reproduce. */
interface Position {
  since?: string | undefined;
  /** Null before the first page. */
  cursor: string | null;
}

/**
 * Prints rows as they arrive, until `limit` or a signal. The position is saved after its rows are
 * flushed, so a crash may repeat a page and never loses one.
 */
export async function followLog(
  client: AuditClient,
  query: AuditQuery,
  printRows: RowPrinter,
  { limit = Number.POSITIVE_INFINITY, cursorFile }: { limit?: number; cursorFile?: string },
): Promise<void> {
  const position: Position = cursorFile
    ? readCursorFile(cursorFile, query)
    : { since: query.since ?? formatTime(Date.now()), cursor: null };
  // Detects an unwritable file before any row is printed.
  if (cursorFile) await writeCursorFile(cursorFile, position);
  const stopController = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopController.abort());

  await withFindingsWarning(
    client,
    position,
    async () => {
      for (
        let remainingCount = limit, hasResponded = false;
        remainingCount > 0 && !stopController.signal.aborted;
        hasResponded = true
      ) {
        const pageLimit = Math.min(remainingCount, PAGE_MAX_ROWS);
        const from = { since: position.since, cursor: position.cursor ?? undefined };
        const page = await fetchPage(client, { ...query, ...from, follow: true, limit: pageLimit }, hasResponded);
        if (page) {
          await printRows(page.rows);
          remainingCount -= page.rows.length;
          position.cursor = page.next;
          if (cursorFile) await writeCursorFile(cursorFile, position);
        }
        if (page?.rows.length !== pageLimit) await sleep(POLL_INTERVAL_MS, stopController.signal).catch(() => {});
      }
    },
    { isStreaming: true },
  );
}

/** Returns null during an outage if `hasResponded`, so that the caller retries. Throws otherwise. */
async function fetchPage(client: AuditClient, query: AuditQuery, hasResponded: boolean): Promise<AuditPage | null> {
  try {
    return await client.page(query);
  } catch (error) {
    const code = error instanceof AuditError && error.code;
    if (code === "invalid_cursor")
      throw new CliError("The cursor file was made with other filters. Use those, or another file.");
    if (!hasResponded || (code !== "unavailable" && code !== "rate_limited")) throw error;
    warn(`${(error as AuditError).message} Still following.`);
    return null;
  }
}

function readCursorFile(file: string, { since }: AuditQuery): Position {
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  const saved: Position | null = tryOrNull(() => JSON.parse(text));
  if (text === "" || saved?.cursor === null) return { since, cursor: null };
  if (typeof saved?.cursor !== "string")
    throw new CliError(`${quoteText(file)} is not a cursor file, and was left as it is. Name another.`);
  return { since: saved.since, cursor: saved.cursor };
}

async function writeCursorFile(file: string, position: Position): Promise<void> {
  await new Promise<void>((resolve, reject) =>
    process.stdout.write("", (error) => (error ? reject(error) : resolve())),
  );
  await writeFileAtomically(file, [`${JSON.stringify(position)}\n`]);
}
