import { toUtf8 } from "../../sink/encoding/bytes.ts";
import type { AuditPage } from "../contract/reads.ts";

/** Encodes the page row by row. As one string, the JSON of a full page can take 32 MB beside its rows and its bytes. */
export function createPageResponse({ rows, ...otherFields }: AuditPage): Response {
  const encodedRows = rows.map((row, index) => toUtf8(`${index > 0 ? "," : ""}${JSON.stringify(row)}`));
  const body = new Blob(['{"rows":[', ...encodedRows, "],", JSON.stringify(otherFields).slice(1)]);
  return new Response(body, { headers: { "content-type": "application/json" } });
}
