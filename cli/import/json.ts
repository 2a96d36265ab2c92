import { isJsonObject, parseJson } from "../../workers/contract/json.ts";
import { DETAIL_MAX_DEPTH } from "../../workers/contract/limits.ts";
import { FIELDS } from "./columns.ts";
import { ArraySelector, ENVELOPE_ARRAY } from "./envelope.ts";
import { assertRowFits, type Columns, countLineBreaks, InputError, LINE_BREAK, type SourceRow } from "./source.ts";

const NOT_A_ROW = "A row must be a JSON object, or the nine values of a canonical line.";

export async function* readJsonLines(chunks: AsyncIterable<string>, line: number): AsyncGenerator<SourceRow[]> {
  let remainder = "";
  const createRows = (texts: string[]): SourceRow[] =>
    texts.map((text) => createRow(text.trim(), line++)).filter(({ text }) => text !== "");
  for await (const chunk of chunks) {
    const texts = (remainder + chunk).split(LINE_BREAK);
    remainder = texts.pop() as string;
    yield createRows(texts);
    assertRowFits(remainder, line);
  }
  yield createRows([remainder]);
}

/** A complete string, a bracket, the opening quote of an incomplete string, or a run of other text. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|["[\]{}]|[^"[\]{}\s,]+/g;

/**
 * Yields the rows directly inside `container`: a bracket sequence such as "[", or the envelope array that it selects.
 * It finds only each row's boundaries, so that `parseJson` parses every format and an invalid row affects no other.
 */
export async function* readJsonDocument(
  chunks: AsyncIterable<string>,
  line: number,
  container: string | ArraySelector,
): AsyncGenerator<SourceRow[]> {
  const selector = container instanceof ArraySelector ? container : null;
  /** For each bracket in `open`, the key that it is the value of. */
  const keys: string[] = [];
  let [open, text, record, lastString] = ["", "", 0, ""];
  const isInRowArray = (): boolean => (selector ? ENVELOPE_ARRAY.test(open) : open === container);
  const getPath = (): string => keys.slice(1, open.length).join(".");
  for await (const chunk of chunks) {
    text += chunk;
    const rows: SourceRow[] = [];
    let [consumed, depth] = [0, 0];
    const advanceTo = (index: number): void => {
      line += countLineBreaks(text.slice(consumed, index));
      consumed = index;
    };
    for (const { 0: token, index } of text.matchAll(TOKEN)) {
      if (depth === 0) advanceTo(index);
      if (token === '"') break;
      const depthChange = token === "[" || token === "{" ? 1 : token === "]" || token === "}" ? -1 : 0;
      if (depth > 0 || (depthChange === 1 && isInRowArray())) {
        depth += depthChange;
        if (depth > 0) continue;
        if (!selector || selector.addItem(getPath(), token === "}", line))
          rows.push(createRow(text.slice(consumed, index + 1), line, ++record));
      } else if (depthChange === 1 && open.length <= DETAIL_MAX_DEPTH) {
        keys[open.length] = lastString;
        open += token;
      } else if (depthChange === -1 && open.endsWith(token === "]" ? "[" : "{")) open = open.slice(0, -1);
      else if (depthChange !== 0)
        throw new InputError(`The JSON has an unexpected ${token}. Fix it, or export again.`, line);
      else if (open === container || open === "") throw new InputError(NOT_A_ROW, line);
      else if (isInRowArray()) selector?.addItem(getPath(), false, line);
      else if (token.startsWith('"')) lastString = token.slice(1, -1);
      advanceTo(index + token.length);
    }
    advanceTo(consumed + text.slice(consumed).search(/[^\s,]|$/));
    text = text.slice(consumed);
    if (!selector?.isAmbiguous) yield rows;
    assertRowFits(text, line);
  }
  if (open + text) throw new InputError("The JSON is truncated, or lacks a quote or bracket. Export it again.", line);
  const nonObjectLine = selector?.finish();
  if (nonObjectLine !== undefined) throw new InputError(NOT_A_ROW, nonObjectLine);
}

function createRow(text: string, line: number, record?: number): SourceRow {
  return { line, record, text, read: () => parseColumns(text) };
}

function parseColumns(text: string): Columns {
  let row: unknown;
  try {
    row = parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw new InputError(`detail must nest at most ${DETAIL_MAX_DEPTH} levels deep.`);
    // The parser's message may quote the row, including its secrets, so only the position is reported.
    const position = /at position (\d+)/.exec(String(error))?.[1];
    throw new InputError(`The row is not valid JSON${position ? `, at its character ${Number(position) + 1}` : ""}.`);
  }
  if (isJsonObject(row)) return [Object.keys(row), Object.values(row)];
  if (Array.isArray(row) && row.length === FIELDS.length) return [FIELDS, row];
  throw new InputError(NOT_A_ROW);
}
