import { unguardCell } from "../../workers/contract/csv-cell.ts";
import { type ColumnMap, FIELDS } from "./columns.ts";
import { type CsvRecord, containsRows, createRecordReader, type Quotes } from "./csv-record.ts";
import { assertRowFits, type Columns, countLineBreaks, InputError, type SourceRow } from "./source.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const HEADER_WITHIN_LINES = 50;
const HEADER_MIN_FIELDS = 2;

type Header = { start: number; delimiter: string; fields: number };

/**
 * Returns the first line that names `HEADER_MIN_FIELDS` fields, since choosing a later one would drop the rows above
 * it. If there is none, returns the best candidate, so that the error can list its columns.
 */
export function findHeader(head: string, columns: ColumnMap, quotes: Quotes): Header {
  let best = { start: 0, delimiter: ",", fields: 0, cells: 0 };
  let start = 0;
  for (const text of head.split(/(?<=\n|\r(?!\n))/, HEADER_WITHIN_LINES)) {
    for (const delimiter of DELIMITERS) {
      const names = createRecordReader(delimiter, quotes)(text, 0).cells.filter(Boolean);
      const [fields, cells] = [columns.countFields(names), names.length];
      if (fields > best.fields || (fields === best.fields && cells > best.cells))
        best = { start, delimiter, fields, cells };
    }
    if (best.fields >= HEADER_MIN_FIELDS) break;
    start += text.length;
  }
  return best;
}

/** `chunks` begin at the header, which is on `line`. */
export async function* readCsv(
  chunks: AsyncIterable<string>,
  line: number,
  delimiter: string,
  quotes: Quotes,
): AsyncGenerator<SourceRow[]> {
  const readRecord = createRecordReader(delimiter, quotes);
  const blankLines = new RegExp(`^[\\s${delimiter}]*[\\r\\n]`);
  let header: (CsvRecord & { names: string[]; isOwnExport: boolean }) | undefined;
  let text = "";

  function parseBufferedRows(isEnd: boolean): SourceRow[] {
    const rows: SourceRow[] = [];
    const completeText = isEnd ? text : text.slice(0, Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")) + 1);
    let consumed = 0;
    while (consumed < completeText.length) {
      const blank = blankLines.exec(completeText.slice(consumed))?.[0];
      const record: CsvRecord = blank ? { text: blank, cells: [] } : readRecord(completeText, consumed);
      const { cells, syntaxError } = record;
      if (syntaxError === "is opened and never closed" && !isEnd) break;
      // The header repeats where two files were concatenated.
      if (header && (syntaxError || (cells.some(Boolean) && header.cells.some((name, index) => name !== cells[index]))))
        rows.push({ line, text: header.text + record.text, read: () => readColumns(record) });
      const names = header?.names ?? cells.map((name, index) => name.trim() || `column ${index + 1}`);
      header ??= { ...record, names, isOwnExport: cells.join() === FIELDS.join() };
      consumed += record.text.length;
      line += countLineBreaks(record.text);
    }
    text = text.slice(consumed);
    return rows;
  }

  function readColumns(record: CsvRecord): Columns {
    const { names = [], isOwnExport } = header ?? {};
    const message = describeRecordError(record, names.length, delimiter, quotes);
    if (message) throw new InputError(message);
    return [
      names,
      record.cells.slice(0, names.length).map((cell) => (isOwnExport ? unguardCell(cell) : cell) || undefined),
    ];
  }

  for await (const chunk of chunks) {
    text += chunk;
    yield parseBufferedRows(false);
    assertRowFits(text, line);
  }
  yield parseBufferedRows(true);
}

function describeRecordError(
  { cells, syntaxError, text }: CsvRecord,
  columnCount: number,
  delimiter: string,
  quotes: Quotes,
): string {
  if (syntaxError)
    return `A quote ${syntaxError}. Put the completeText cell in quotes and write each " in it as "", or add --quotes text if the file never quotes.`;
  if (!quotes && containsRows(text, delimiter, columnCount))
    return "A quote opens a cell that includes the lines below, and they look like rows. Add --quotes text if they are rows, or --quotes cells if they are one cell.";
  if (cells.length < columnCount && !/[\r\n]/.test(text.slice(-1)))
    return "The file seems cut short: its last row lacks cells. If it is complete, end it with a line break.";
  if (!cells.slice(columnCount).some(Boolean)) return "";
  return `The row has ${cells.length} cells and the header ${columnCount}. Put quotes around a cell that contains the delimiter.`;
}
