import { stringify } from "csv-stringify/browser/esm/sync";
import sql from "sql-template-tag";
import type * as z from "zod/mini";
import { NEWLINE, toUtf8 } from "../../../sink/encoding/bytes.ts";
import { joinLines, parseLines } from "../../../sink/encoding/line.ts";
import { guardCell } from "../../contract/csv-cell.ts";
import { AuditError } from "../../contract/errors.ts";
import { withFailureMarker } from "../../contract/export-marker.ts";
import { toWindow } from "../../contract/fields.ts";
import { listFilters } from "../../contract/filters.ts";
import { EXPORT_ROWS_HEADER } from "../../contract/limits.ts";
import { checkQuery } from "../../contract/query.ts";
import { AuditRowSchema, type ExportFormat, type ExportQuery, ExportQuerySchema } from "../../contract/reads.ts";
import { EXPORT_TYPES } from "../../contract/routes.ts";
import { type Database, select } from "../database.ts";
import { isWholeLog, type ReadScope } from "../read-scope.ts";
import { decodeKey } from "./keys.ts";
import { type Candidates, readMatches } from "./matches.ts";
import { readPages } from "./pages.ts";
import { presentRow } from "./present.ts";
import { splitScanRanges } from "./scan-ranges.ts";

type CheckedQuery = z.output<typeof ExportQuerySchema>;

const MEGABYTE = 1_000_000;

const CSV = {
  cast: { string: guardCell },
  quoted_string: true,
  record_delimiter: "windows",
} as const;

interface Format {
  header?: string;
  convert(lines: Uint8Array): Uint8Array;
  /** The canonical bytes after which one request stops, well inside a Worker's 30 seconds of CPU. */
  maxBytes: number;
}

const FORMATS: Record<ExportFormat, Format> = {
  canonical: { maxBytes: 1500 * MEGABYTE, convert: (lines) => lines },
  jsonl: {
    maxBytes: 750 * MEGABYTE,
    convert: (lines) => joinLines(parseLines(lines).map((row) => JSON.stringify(presentRow(row)))),
  },
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  csv: {
    maxBytes: 500 * MEGABYTE,
    header: `\ufeff${Object.keys(AuditRowSchema.shape).join()}\r\n`,
    convert: (lines) => toUtf8(stringify(parseLines(lines), CSV)),
  },
};

/**
 * Streams the body of `GET /api/audit/export`, with the same parameters. If a read fails, the stream emits
 * `EXPORT_FAILED` and then the error.
 */
export function exportAudit(
  db: Database,
  scope: ReadScope,
  input: ExportQuery | URLSearchParams = {},
): ReadableStream<Uint8Array> {
  const query = checkQuery(ExportQuerySchema, input);
  const lines = readLines(db, scope, listScanRanges(db, scope, query));
  async function* generateChunks(): AsyncGenerator<Uint8Array> {
    const failures: unknown[] = [];
    yield* withFailureMarker(formatChunks(lines, FORMATS[query.format]), (error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }
  return createStream(generateChunks());
}

/**
 * Returns the export as a download. It throws if a read fails before the first row. After that the status has been
 * sent, and workerd ends a failed stream like a complete one, so the body signals the failure: only a complete export
 * ends with a newline. A client resumes an incomplete export after its last row.
 */
export async function exportResponse(
  db: Database,
  scope: ReadScope,
  input: ExportQuery | URLSearchParams = {},
  onFailure: (error: unknown) => void = console.error,
): Promise<Response> {
  const query = checkQuery(ExportQuerySchema, input);
  const scanRanges = listScanRanges(db, scope, query);
  const count = listFilters(query).length > 0 && query.after === undefined ? await countRows(db, scanRanges) : null;
  const lines = count
    ? takeExactLines(count.rows, readLines(db, scope, count.matchingRanges))
    : readLines(db, scope, scanRanges);
  const first = await lines.next();
  async function* prependFirstChunk(): AsyncGenerator<Uint8Array> {
    if (!first.done) yield first.value;
    yield* lines;
  }
  const filename = `audit.${query.format === "canonical" ? "canonical.jsonl" : query.format}`;
  const headers = {
    "content-type": `${EXPORT_TYPES[query.format]}; charset=utf-8`,
    "content-disposition": `attachment; filename="${filename}"`,
    ...(count && { [EXPORT_ROWS_HEADER]: String(count.rows) }),
  };
  const chunks = formatChunks(prependFirstChunk(), FORMATS[query.format]);
  return new Response(createStream(withFailureMarker(chunks, onFailure)), { headers });
}

/** Not a generator itself, so that an invalid `scope` throws before the stream is returned. */
function listScanRanges(db: Database, scope: ReadScope, query: CheckedQuery): AsyncGenerator<Candidates> {
  // If every row matches, the LIMIT of each page already bounds its scan.
  const rowLimit = isWholeLog(scope) && listFilters(query).length === 0 ? { maxRows: Number.POSITIVE_INFINITY } : {};
  return (async function* () {
    const after = await decodeKey(db, scope, query.after, "after");
    const range = { ...toWindow(query), after, through: await decodeKey(db, scope, query.through, "through") };
    yield* splitScanRanges(db, scope, { range, filters: query, ...rowLimit });
  })();
}

async function countRows(
  db: Database,
  scanRanges: AsyncIterable<Candidates>,
): Promise<{ rows: number; matchingRanges: Candidates[] }> {
  const count = { rows: 0, matchingRanges: [] as Candidates[] };
  for await (const candidates of scanRanges) {
    const rowCount = await countMatches(db, candidates);
    count.rows += rowCount;
    if (rowCount > 0) count.matchingRanges.push(candidates);
  }
  return count;
}

async function countMatches(db: Database, candidates: Candidates): Promise<number> {
  const { range, buildFromClause, isMatch } = candidates;
  if (!isMatch) {
    const [[result]] = await select<[{ rowCount: number }]>(
      db,
      sql`SELECT count(*) AS rowCount FROM ${buildFromClause(range)}`,
    );
    return result?.rowCount ?? 0;
  }
  let rowCount = 0;
  for await (const matches of readMatches(db, candidates)) rowCount += matches.length;
  return rowCount;
}

async function* readLines(
  db: Database,
  scope: ReadScope,
  scanRanges: AsyncIterable<Candidates> | Candidates[],
): AsyncGenerator<Uint8Array> {
  for await (const candidates of scanRanges) {
    const { range, buildFromClause, isMatch } = candidates;
    if (!isMatch) for await (const page of readPages(db, scope, range, { buildFromClause })) yield* page.chunks;
    else
      for await (const matches of readMatches(db, candidates))
        if (matches.length > 0) yield joinLines(matches.map(({ line }) => line));
  }
}

/** Yields exactly `rowCount` lines, or throws. Rows written since the count sort last, and are omitted. */
async function* takeExactLines(rowCount: number, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let remainingRows = rowCount;
  for await (const lines of chunks) {
    let end = 0;
    for (; remainingRows > 0 && end < lines.length; remainingRows--) end = lines.indexOf(NEWLINE, end) + 1;
    yield lines.subarray(0, end);
    if (remainingRows === 0) return;
  }
  if (remainingRows > 0) throw new AuditError("unavailable", "Rows were deleted during the export. Try again.");
}

async function* formatChunks(chunks: AsyncIterable<Uint8Array>, format: Format): AsyncGenerator<Uint8Array> {
  if (format.header) yield toUtf8(format.header);
  let remainingBytes = format.maxBytes;
  for await (const lines of chunks) {
    // Truncate at a row boundary. Chunk boundaries depend on hidden rows, so they must not affect the output.
    const end = lines.length <= remainingBytes ? lines.length : lines.lastIndexOf(NEWLINE, remainingBytes - 1) + 1;
    if (remainingBytes > 0 && end > 0) yield format.convert(lines.subarray(0, end));
    if (lines.length > remainingBytes)
      throw new AuditError("unavailable", `The export exceeded ${format.maxBytes} bytes. Resume after its last row.`);
    remainingBytes -= lines.length;
  }
}

const createStream = (source: AsyncGenerator<Uint8Array>): ReadableStream<Uint8Array> =>
  new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const next = await source.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
    },
    { highWaterMark: 0 },
  );
