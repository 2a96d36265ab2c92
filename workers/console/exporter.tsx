import { createContext, type JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient, ExportQuery } from "../client/client.ts";
import { findRecordEnds } from "../client/export.ts";
import type { ExportFormat } from "../contract/reads.ts";
import { SingleClickButton } from "./components/button.tsx";
import { ErrorMessage, ProgressIndicator } from "./components/feedback.tsx";
import { formatByteSize } from "./format.ts";
import { saveFile } from "./save-file.ts";
import { type TaskState, useApiTask } from "./task.ts";

export const EXPORT_FORMATS: Record<ExportFormat, { label: string; extension: string }> = {
  csv: { label: "CSV", extension: "csv" },
  jsonl: { label: "JSON Lines", extension: "jsonl" },
  canonical: { label: "Canonical", extension: "canonical.jsonl" },
};
/** Chunks are merged into blobs of about this size, which the browser can move to disk. */
const BLOB_BYTES = 1_000_000;

type Query = ExportQuery & { format: ExportFormat };

function formatFileName({ since, until, format, ...filters }: Query): string {
  const range = `${since ?? "start"}_${until ?? "now"}`.replaceAll(":", "");
  return `audit_${range}${Object.keys(filters).length > 0 ? "_filtered" : ""}.${EXPORT_FORMATS[format].extension}`;
}

/** Saves the file only after the last byte arrives, so a partial export is never saved. Returns a status message. */
async function saveExport(client: AuditClient, query: Query, onProgress: (rowCount: number) => void): Promise<string> {
  const blobs: Blob[] = [];
  let chunks: Uint8Array[] = [];
  let byteCount = 0;
  // CSV's first record is its header.
  let rowCount = query.format === "csv" ? -1 : 0;
  for await (const chunk of client.export(query)) {
    chunks.push(chunk);
    byteCount += chunk.length;
    rowCount += findRecordEnds(chunk, query.format).length;
    if (byteCount < (blobs.length + 1) * BLOB_BYTES) continue;
    blobs.push(new Blob(chunks as BlobPart[]));
    chunks = [];
    onProgress(rowCount);
  }
  saveFile(formatFileName(query), [...blobs, ...chunks]);
  return `Exported ${formatQuantity(rowCount, "row")} (${formatByteSize(byteCount)}) as ${formatFileName(query)}.`;
}

export interface Exporter {
  state: TaskState<string>;
  isRunning: boolean;
  rowCount: number;
  /** Does nothing while another export runs. */
  start(query: Query): void;
  cancel(): void;
}

export const ExporterContext = createContext<Exporter>(null as never);

/** Holds the session's single export. It is mounted above the router, so the export survives navigation. */
export function useExporter(): Exporter {
  const task = useApiTask<string>();
  const [rowCount, setRowCount] = useState(0);
  const isRunning = task.state.phase === "running";
  useEffect(() => {
    const confirmUnload = (event: Event): void => event.preventDefault();
    if (isRunning) addEventListener("beforeunload", confirmUnload);
    return () => removeEventListener("beforeunload", confirmUnload);
  }, [isRunning]);
  function start(query: Query): void {
    if (isRunning) return;
    setRowCount(0);
    task.start((client) => saveExport(client, query, setRowCount));
  }
  return { ...task, isRunning, rowCount, start };
}

export function ExportStatus({ exporter: { state, rowCount, cancel } }: { exporter: Exporter }): JSX.Element | null {
  if (state.phase === "idle") return null;
  return (
    <section class="card export-status" aria-label="Export">
      {state.phase === "running" && (
        <ProgressIndicator
          text={`Exporting…${rowCount > 0 ? ` ${formatQuantity(rowCount, "row")}` : ""}`}
          cancel={cancel}
        />
      )}
      {state.phase === "failed" && <ErrorMessage title="Nothing was saved." error={state.error} />}
      {state.phase === "done" && <p role="status">{state.value}</p>}
      {state.phase !== "running" && (
        <SingleClickButton class="text-button" onClick={cancel}>
          Dismiss
        </SingleClickButton>
      )}
    </section>
  );
}
