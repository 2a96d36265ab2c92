import { once } from "node:events";
import { formatCount } from "../sink/encoding/quantities.ts";
import { stringifyJson } from "../workers/contract/json.ts";

/** Control characters, and those that reorder or break a line. */
const UNSAFE_CHARACTERS = /[\p{Cc}\p{Cs}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;
const PROGRESS_INTERVAL_MS = 100;

const escapeCharacter = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Escapes control characters in untrusted text, so that it cannot send terminal escape sequences. */
export const escapeText = (text: string): string => text.replace(UNSAFE_CHARACTERS, escapeCharacter);

/** Like `escapeText`, but preserves line breaks. */
export const escapeLines = (text: string): string => text.split("\n").map(escapeText).join("\n");

/** Applies backpressure, so that a long output is not buffered in memory. */
export async function writeStdout(output: string | Uint8Array): Promise<void> {
  if (!process.stdout.write(output)) await once(process.stdout, "drain");
}

export const print = (text = ""): Promise<void> => writeStdout(`${escapeLines(text)}\n`);

/** The output is valid JSON, because the characters that `print` escapes occur only inside strings. */
export const printJson = (value: unknown, indent = 2): Promise<void> => print(stringifyJson(value, indent));

/** Writes to standard error. Standard output is reserved for the result. */
export function warn(text: string): void {
  process.stderr.write(`${escapeLines(text)}\n`);
}

/** Pads columns to their widest cell, and right-aligns numbers. Pass the same `widths` to continue a table. */
export function formatTable(rows: (string | number)[][], widths: number[] = []): string {
  const cells = rows.map((row) => row.map((cell) => (typeof cell === "number" ? formatCount(cell) : escapeText(cell))));
  const isNumeric: boolean[] = [];
  for (const [index, row] of cells.entries()) {
    for (const [column, cell] of row.entries()) {
      widths[column] = Math.max(widths[column] ?? 0, cell.length);
      isNumeric[column] ||= typeof rows[index]?.[column] === "number";
    }
  }
  const padCell = (cell: string, column: number): string =>
    cell[isNumeric[column] ? "padStart" : "padEnd"](widths[column] ?? 0);
  return cells.map((row) => row.map(padCell).join("  ").trimEnd()).join("\n");
}

/** A progress line on standard error, redrawn in place. Without a terminal it prints a line every five seconds. */
export class Progress {
  #lastUpdateMs = Date.now();
  #isShowing = false;

  update(getText: () => string): void {
    const { isTTY, columns } = process.stderr;
    if (Date.now() - this.#lastUpdateMs < (isTTY ? PROGRESS_INTERVAL_MS : 5000)) return;
    this.#lastUpdateMs = Date.now();
    this.#isShowing = isTTY;
    process.stderr.write(
      isTTY ? `\r\u001b[K${escapeText(getText()).slice(0, (columns || 80) - 1)}` : `${escapeText(getText())}\n`,
    );
  }

  [Symbol.dispose](): void {
    if (this.#isShowing) process.stderr.write("\r\u001b[K");
    this.#isShowing = false;
  }
}
