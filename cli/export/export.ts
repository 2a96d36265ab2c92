import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { fromUtf8 } from "../../sink/encoding/bytes.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { withFailureMarker } from "../../workers/contract/export-marker.ts";
import type { ExportFormat } from "../../workers/contract/reads.ts";
import { writeFileAtomically } from "../atomic-file.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { type FilterOptions, parseFilterOptions, warnAboutWildcards } from "../filters.ts";
import { withFindingsWarning } from "../findings-warning.ts";
import { escapeLines, Progress, warn, writeStdout } from "../terminal.ts";
import { parseWindowOptions, type WindowOptions } from "../window.ts";
import { exportRows } from "./export-rows.ts";

export interface ExportOptions extends ConnectionOptions, WindowOptions, FilterOptions {
  format?: ExportFormat;
  output?: string;
}

export async function runExport(options: ExportOptions): Promise<void> {
  const { client } = connect(options);
  const window = parseWindowOptions(options);
  await withFindingsWarning(client, window, () => writeExport(client, window, options));
}

async function writeExport(client: AuditClient, window: WindowOptions, options: ExportOptions): Promise<void> {
  const file = options.output === "-" ? undefined : options.output;
  const format = options.format ?? inferFormat(file ?? "");
  const filters = parseFilterOptions(options);
  const isFiltered = Object.keys(filters).length > 0;
  const chunks = exportRows(client, { ...window, ...filters, format });
  const hash = file && format === "canonical" ? createHash("sha256") : null;
  let rowCount = 0;

  async function* readContent(): AsyncGenerator<Uint8Array> {
    using progress = new Progress();
    for await (const chunk of chunks) {
      rowCount += chunk.rowCount;
      hash?.update(chunk.bytes);
      if (file) progress.update(() => `Exported ${formatQuantity(rowCount, "row")}`);
      yield chunk.bytes;
    }
  }

  if (!file) await writeToStdout(readContent());
  else
    await (isPipeOrDevice(file)
      ? writeFile(file, markFailure(readContent()))
      : writeFileAtomically(file, readContent()));
  const summary = `Wrote ${formatQuantity(rowCount, "row")}${file ? ` to ${file}` : ""}.`;
  if (file || isFiltered) warn(`${summary}${hash ? ` Its SHA-256 is ${hash.digest("hex")}.` : ""}`);
  if (rowCount === 0) warnAboutWildcards(options);
}

const inferFormat = (file: string): ExportFormat =>
  /\.csv$/i.test(file) ? "csv" : /\.canonical(\.jsonl)?$/i.test(file) ? "canonical" : "jsonl";

function isPipeOrDevice(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

/** Output to a pipe cannot be retracted, so a failed export ends with a marker that every reader rejects. */
async function* markFailure(content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let failure: unknown;
  let hasOutput = false;
  const onFailure = (error: unknown): void => {
    if (!hasOutput) throw error;
    failure = error;
  };
  for await (const bytes of withFailureMarker(content, onFailure)) {
    hasOutput = true;
    yield bytes;
  }
  if (failure) throw failure;
}

async function writeToStdout(content: AsyncIterable<Uint8Array>): Promise<void> {
  if (!process.stdout.isTTY) for await (const bytes of markFailure(content)) await writeStdout(bytes);
  else for await (const bytes of content) await writeStdout(escapeLines(fromUtf8(bytes).replaceAll("\r\n", "\n")));
}
