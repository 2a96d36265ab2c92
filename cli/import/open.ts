import { tryOrNull } from "../../sink/encoding/bytes.ts";
import type { ColumnMap } from "./columns.ts";
import { findHeader, readCsv } from "./csv.ts";
import type { Quotes } from "./csv-record.ts";
import { ArraySelector, isEnvelope } from "./envelope.ts";
import { readJsonDocument, readJsonLines } from "./json.ts";
import { countLineBreaks, InputError, type SourceRow } from "./source.ts";
import { createEncodingError, readText } from "./text.ts";

const HEAD_LENGTH = 64 * 1024;

/** The detected format, and the rows in batches, since awaiting each row is slow. */
type Source = { form: string; rows: AsyncGenerator<SourceRow[]> };

export interface SourceOptions {
  quotes?: Quotes;
  /** The dotted path of the array that has the rows, in a JSON envelope. */
  array?: string | undefined;
}

/** Detects the format from the start of the content, since the file name is unreliable. */
export async function openSource(
  bytes: AsyncIterable<Uint8Array>,
  columns: ColumnMap,
  { quotes, array }: SourceOptions,
): Promise<Source> {
  const chunks = readText(bytes);
  let [head, line] = ["", 1];
  while (head.length < HEAD_LENGTH) {
    const next = await chunks.next();
    if (next.done) break;
    const [blank = ""] = /^\s*[\r\n]/.exec(head + next.value) ?? [];
    line += countLineBreaks(blank);
    head = (head + next.value).slice(blank.length);
  }
  async function* readFrom(start: number): AsyncGenerator<string> {
    yield head.slice(start);
    yield* chunks;
  }
  const openDocument = (form: string, around: string | ArraySelector): Source => ({
    form,
    rows: readJsonDocument(readFrom(0), line, around),
  });

  // Without a byte order mark, UTF-16 decodes as valid UTF-8 with a NUL beside each letter.
  if (head.slice(0, 2).includes("\0")) throw createEncodingError(1);
  const isObject = /^\s*\{/.test(head);
  if (array !== undefined && !isObject)
    throw new InputError("--array applies only to a file of JSON objects. Remove it.");
  if (/^\s*\[\s*\{\s*"(?:results|success|meta)"/.test(head) && /"results"\s*:\s*\[/.test(head))
    return openDocument("wrangler's JSON", "[{[");
  if (/^\s*\{\s*"Records"\s*:\s*\[/.test(head))
    return openDocument("CloudTrail's JSON", new ArraySelector(array ?? "Records"));
  if (isObject && (array !== undefined || isEnvelope(head, columns)))
    return openDocument("an API response", new ArraySelector(array));
  if (/^\s*\[\s*[[\]{]/.test(head)) return openDocument("a JSON array", "[");
  if (/^\s*(?:\{\s*["'}]|\[\s*")/.test(head)) {
    const [firstLine = ""] = head.trimStart().split(/[\r\n]/, 1);
    const isJsonLines = tryOrNull(() => JSON.parse(firstLine)) !== null;
    return isJsonLines
      ? { form: "JSON Lines", rows: readJsonLines(readFrom(0), line) }
      : openDocument("JSON objects", "");
  }
  const { start, delimiter, fields } = findHeader(head, columns, quotes);
  // Text above JSON may be part of a truncated row, so it is not skipped like a CSV title.
  const jsonStart = fields === 0 ? head.search(/^[[{]\s*["[{]/m) : -1;
  line += countLineBreaks(head.slice(0, jsonStart > 0 ? jsonStart : start));
  if (jsonStart > 0) throw new InputError("JSON begins here, after text that is not JSON. Remove that text.", line);
  const form = line === 1 ? "CSV" : `CSV with its header on line ${line}`;
  return { form, rows: readCsv(readFrom(start), line, delimiter, quotes) };
}
