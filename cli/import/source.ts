// Types and helpers that the readers of all formats share.

/** An error in the input file. Its message is printed after the line number. */
export class InputError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

/** The limit is far above the length of the longest valid row, even with every character escaped. */
export function assertRowFits(text: string, line: number): void {
  if (text.length > 1_000_000)
    throw new InputError("The row exceeds 1,000,000 characters. Close its quote or bracket, or remove it.", line);
}

/** A row's values, with the file's column names. */
export type Columns = [names: string[], values: unknown[]];

export interface Origin {
  line: number;
  /** The one-based row number in a JSON document, where one line may contain every row. */
  record?: number | undefined;
  /** The row's source text. For CSV, it is preceded by the header. */
  text: string;
}

/** One row of the file. `read` throws an `InputError` that affects only this row. */
export type SourceRow = Origin & { read(): Columns };

export const LINE_BREAK = /\r\n?|\n/g;

export const countLineBreaks = (text: string): number => text.match(LINE_BREAK)?.length ?? 0;
