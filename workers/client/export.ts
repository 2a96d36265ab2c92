import { concatBytes } from "@noble/hashes/utils.js";
import { fromUtf8, NEWLINE } from "../../sink/encoding/bytes.ts";
import type { RowKey } from "../../sink/encoding/line.ts";
import { unguardCell } from "../contract/csv-cell.ts";
import { encodeKey } from "../contract/cursor.ts";
import { AuditError } from "../contract/errors.ts";
import { EXPORT_FAILED } from "../contract/limits.ts";
import type { ExportFormat, ExportQuery } from "../contract/reads.ts";
import { type ClientOptions, createUnreachableError, requireContentType, sendRequest } from "./transport.ts";

const QUOTE = 0x22;

/**
 * Streams an export of any length in chunks of complete records. A request has time and query limits, so if one fails
 * after some rows, the next resumes after the last row received, unless `options.retries` is 0.
 */
export async function* streamExport(options: ClientOptions, query: ExportQuery): AsyncGenerator<Uint8Array> {
  const format = query.format ?? "jsonl";
  for (let { after } = query, isFirstRequest = true; ; isFirstRequest = false) {
    let lastChunk: Uint8Array | undefined;
    let isHeaderPending = format === "csv";
    try {
      for await (const chunk of streamCompleteRecords(options, { ...query, after }, format)) {
        const rows = isHeaderPending ? chunk.subarray(chunk.indexOf(NEWLINE) + 1) : chunk;
        isHeaderPending = false;
        if (rows.length > 0) lastChunk = rows;
        if (isFirstRequest || rows.length > 0) yield isFirstRequest ? chunk : rows;
      }
      return;
    } catch (error) {
      const canResume = error instanceof AuditError && error.code === "unavailable" && options.retries !== 0;
      const key = canResume && lastChunk && parseLastRowKey(lastChunk, format);
      if (!key) throw error;
      after = encodeKey(key);
    }
  }
}

/** Streams the complete records of one request. Throws if the response is truncated. */
async function* streamCompleteRecords(
  options: ClientOptions,
  query: ExportQuery,
  format: ExportFormat,
): AsyncGenerator<Uint8Array> {
  const response = await sendRequest(options, { path: "/api/audit/export", query }, (received) =>
    requireContentType(received, /ndjson|csv/),
  );
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  let remainder: Uint8Array = new Uint8Array();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const bytes = remainder.length > 0 ? concatBytes(remainder, next.value) : next.value;
      const end = format === "csv" ? (findRecordEnds(bytes, format).at(-1) ?? 0) : bytes.lastIndexOf(NEWLINE) + 1;
      remainder = bytes.subarray(end);
      if (end > 0) yield bytes.subarray(0, end);
    }
  } catch (cause) {
    options.signal?.throwIfAborted();
    throw createUnreachableError("the end of the export", cause);
  } finally {
    reader.cancel().catch(() => {});
  }
  if (remainder.length === 0) return;
  const cause = fromUtf8(remainder).endsWith(EXPORT_FAILED)
    ? "the server failed to read the remaining rows"
    : "it ends in mid-line";
  throw new AuditError("unavailable", `The export is incomplete: ${cause}.`);
}

/** Returns the end offset of each record. In CSV, a newline inside quotes does not end a record. */
export function findRecordEnds(bytes: Uint8Array, format: ExportFormat): number[] {
  const ends: number[] = [];
  if (format !== "csv") {
    for (let end = bytes.indexOf(NEWLINE) + 1; end > 0; end = bytes.indexOf(NEWLINE, end) + 1) ends.push(end);
    return ends;
  }
  for (let index = 0, isQuoted = false; index < bytes.length; index++) {
    if (bytes[index] === QUOTE) isQuoted = !isQuoted;
    else if (bytes[index] === NEWLINE && !isQuoted) ends.push(index + 1);
  }
  return ends;
}

const KEY_PARSERS: Record<ExportFormat, (record: string) => unknown[]> = {
  canonical: (record) => JSON.parse(record),
  jsonl(record) {
    const { id, at } = JSON.parse(record);
    return [id, at];
  },
  csv: (record) =>
    /^"([^"]*(?:""[^"]*)*)","([^"]*)",/
      .exec(record)
      ?.slice(1)
      .map((cell) => unguardCell(cell.replaceAll('""', '"'))) ?? [],
};

/** Returns null if the key may not be exact, because resuming from a wrong key would skip or repeat rows. */
function parseLastRowKey(chunk: Uint8Array, format: ExportFormat): RowKey | null {
  const record = chunk.subarray(findRecordEnds(chunk, format).at(-2) ?? 0);
  const [id, at] = KEY_PARSERS[format](fromUtf8(record));
  return typeof id === "string" && typeof at === "string" && !`${at}${id}`.includes("\ufffd") ? [at, id] : null;
}
