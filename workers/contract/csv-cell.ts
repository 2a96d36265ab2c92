/**
 * Matches each position where a spreadsheet could start a formula. One that splits at semicolons, as Excel does in much
 * of Europe, ignores the quotes, so it also starts a cell after a semicolon, tab or line break. Existing apostrophes at
 * such a position are escaped too, so that the escaping is reversible.
 */
const FORMULA_START = /^(?='*[\t\r\n])|(?<=^|[;\t\r\n])(?='*[" ]*[=+\-@\uff1d\uff0b\uff0d\uff20])/g;
const ESCAPE_MARK = new RegExp(`(?:${FORMULA_START.source})'`, "g");

/** Inserts apostrophes so that a spreadsheet displays `text` and evaluates none of it. */
export const guardCell = (text: string): string => text.replace(FORMULA_START, "'");

export const unguardCell = (cell: string): string => cell.replace(ESCAPE_MARK, "");
