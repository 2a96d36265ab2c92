import type { Finding, NamedRow } from "../sink/documents/finding.ts";
import { FINDINGS } from "../sink/documents/runbook.ts";
import { COLUMN_NAMES } from "../sink/encoding/line.ts";
import { formatCount } from "../sink/encoding/quantities.ts";
import { escapeText } from "./terminal.ts";

export const MAX_LISTED_ROWS = 20;

/** Formats a finding as text: its day, kind, id and message, then its first rows. */
export function formatFinding({ day, kind, id, message, count, rows, acknowledged }: Finding): string {
  const listedRows = rows.slice(0, MAX_LISTED_ROWS);
  const lines = [
    `${day ?? "no day"}  ${kind}  ${id}`,
    `  ${message}`,
    ...(acknowledged ? [`  Acknowledged by ${acknowledged.by} at ${acknowledged.at}: ${acknowledged.reason}`] : []),
    ...listedRows.flatMap((row) => [
      `  ${row.at}  ${row.id}${row.movedTo ? `  now at ${row.movedTo}` : ""}`,
      ...formatChangeLines(row).map((line) => `    ${line}`),
    ]),
    ...(listedRows.length > 0 && count > listedRows.length
      ? [`  and ${formatCount(count - listedRows.length)} more, which \`verify --json\` names`]
      : []),
  ];
  return lines.map(escapeText).join("\n");
}

/** Values are written as JSON, so that NULL, empty text and stray spaces can be told apart. */
function formatChangeLines({ before, after }: NamedRow): string[] {
  const columns = COLUMN_NAMES.filter((column) =>
    before && after
      ? before[column] !== after[column]
      : column !== "id" && column !== "at" && (before ?? after)?.[column] !== null,
  );
  return Object.entries({ before, after }).flatMap(([side, row]) =>
    row ? `${side.padEnd(6)}  ${columns.map((column) => `${column}=${JSON.stringify(row[column])}`).join(" ")}` : [],
  );
}

export const formatFindingLine = ({ id, day, message }: Finding): string =>
  `  ${id}  ${day ? `${day}  ` : ""}${message}`;

/** Formats the runbook step for each of `kinds`. Kinds with the same step share a line. */
export function formatNextSteps(kinds: Iterable<Finding["kind"]>): string {
  const kindsByStep = Map.groupBy(new Set(kinds), (kind) => FINDINGS[kind].step);
  return kindsByStep.size === 0
    ? ""
    : ["What to do", ...[...kindsByStep].map(([step, names]) => `  ${names.join(", ")}: ${step}`)].join("\n");
}
