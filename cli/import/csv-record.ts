import { LINE_BREAK } from "./source.ts";

// Splits text into CSV records. A malformed record ends at its first line break, so that parsing can resume.
//
// csv-parse 7.0.3 cannot do that, and `--rejects` depends on it. With `skip_records_with_error`, it drops every record
// after an unclosed quote or a cell such as `"a"b`. It also took 0.56 s of CPU for 100,000 six-cell records with the
// `raw` option that `--rejects` needs, against 0.11 s here.

/** Whether quotes enclose cells or are literal text. By default they enclose cells, unless `containsRows` is true. */
export type Quotes = "cells" | "text" | undefined;

export interface CsvRecord {
  /** Includes the line terminator. */
  text: string;
  cells: string[];
  syntaxError?: "is opened and never closed" | "is misplaced";
}

const LINE = /[^\r\n]*(?:\r\n?|\n|$)/y;
const TIME_PREFIX = /^\W*(?:\d{9}|\d{1,4}[-/. ]\w{1,9}[-/. ]\d|[A-Z][a-z]{2,8},? (?:\w{3} )?\d)/;

export function createRecordReader(delimiter: string, quotes?: Quotes): (text: string, start: number) => CsvRecord {
  const space = `[^\\S\\r\\n${delimiter}]*`;
  // Matches a quoted cell, a cell with an unclosed quote or an unquoted cell, and then its terminator.
  const cell = new RegExp(
    `(?:${space}"([^"]*(?:""[^"]*)*)(?:"${space}|($))|([^\\r\\n${delimiter}]*))([${delimiter}]|\\r\\n?|\\n|$)`,
    "y",
  );
  return (text, start) => {
    LINE.lastIndex = cell.lastIndex = start;
    const [line] = LINE.exec(text) as RegExpExecArray;
    if (quotes === "text" || !line.includes('"'))
      return { text: line, cells: line.split(delimiter).map((plain) => plain.trim()) };
    const cells: string[] = [];
    for (let end: string | undefined = delimiter; end === delimiter;) {
      const [, quoted, open, plain = "", after] = cell.exec(text) as RegExpExecArray;
      if (open !== undefined) return { text: line, cells: [], syntaxError: "is opened and never closed" };
      // Tab-separated files are rarely quoted, so a quote that encloses no cell is literal there.
      if (plain.includes('"') && delimiter !== "\t") return { text: line, cells: [], syntaxError: "is misplaced" };
      cells.push(quoted?.replaceAll('""', '"') ?? plain.trim());
      end = after;
    }
    return { text: text.slice(start, cell.lastIndex), cells };
  };
}

/** Detects two stray quotes that merge rows into one cell: its lines have a time in the same column as the first. */
export function containsRows(text: string, delimiter: string, columnCount: number): boolean {
  if (!/[\r\n][^\r\n]/.test(text)) return false;
  const [first = [], ...others] = text.split(LINE_BREAK).map((line) => line.split(delimiter));
  const timeIndex = first.findIndex((cell) => TIME_PREFIX.test(cell));
  return others.some((cells) => {
    if (timeIndex < 0) return first.length === columnCount && cells.length === columnCount;
    const closingIndex = cells.findIndex((cell) => cell.includes('"'));
    const cellsInQuotes = closingIndex < 0 ? cells.length : closingIndex + 1;
    return (
      TIME_PREFIX.test(cells[timeIndex] ?? "") &&
      (cells.length === columnCount || cellsInQuotes > Math.max(timeIndex, 2))
    );
  });
}
