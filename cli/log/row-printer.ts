import type { AuditRow } from "../../workers/client/client.ts";
import { stringifyJson } from "../../workers/contract/json.ts";
import { formatTable, print } from "../terminal.ts";

const HEADINGS = ["AT", "ACTOR", "ACTION", "FOLDER", "TARGET", "DETAIL"];
const DETAIL_MIN_WIDTH = 40;

export type RowPrinter = (rows: AuditRow[]) => Promise<void>;

export const printJsonLines: RowPrinter = async (rows) => {
  if (rows.length > 0) await print(rows.map((row) => stringifyJson(row)).join("\n"));
};

/** Prints pages as one table whose columns can only widen. On a terminal, a long detail is truncated. */
export function createTablePrinter(): RowPrinter {
  const widths: number[] = [];
  return async (rows) => {
    if (rows.length === 0) return;
    const lines = formatTable([...(widths.length === 0 ? [HEADINGS] : []), ...rows.map(formatCells)], widths);
    if (!process.stdout.isTTY) return print(lines);
    const detailStart = widths.slice(0, -1).reduce((sum, width) => sum + width + 2, 0);
    const maxWidth = Math.max(process.stdout.columns, detailStart + DETAIL_MIN_WIDTH);
    const truncateLine = (line: string): string =>
      line.length > maxWidth ? `${line.slice(0, maxWidth - 1).toWellFormed()}…` : line;
    await print(lines.split("\n").map(truncateLine).join("\n"));
  };
}

function formatCells({ at, actor, action, folder, target, detail }: AuditRow): string[] {
  return [at, actor, action, folder ?? "-", target ?? "-", detail === null ? "" : stringifyJson(detail)];
}
