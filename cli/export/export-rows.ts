import type { AuditClient, ExportQuery } from "../../workers/client/client.ts";
import { findRecordEnds } from "../../workers/client/export.ts";
import type { ExportFormat } from "../../workers/contract/reads.ts";

export interface ExportChunk {
  bytes: Uint8Array;
  rowCount: number;
}

/** Yields each chunk of an export with its row count. */
export async function* exportRows(
  client: AuditClient,
  query: ExportQuery & { format: ExportFormat },
): AsyncGenerator<ExportChunk> {
  let headerRowCount = Number(query.format === "csv");
  for await (const chunk of client.export(query)) {
    // A Buffer finds line ends many times faster than a plain array of bytes.
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    yield { bytes, rowCount: findRecordEnds(bytes, query.format).length - headerRowCount };
    headerRowCount = 0;
  }
}
