import { parseReportKey, REPORTS_PREFIX } from "../sink/documents/object-keys.ts";
import { type Report, ReportSchema } from "../sink/documents/report.ts";
import { fromUtf8, tryOrNull } from "../sink/encoding/bytes.ts";
import type { AuditClient } from "../workers/client/client.ts";

/** Allows for foreign objects that sort before the newest report. */
const MAX_LISTED_KEYS = 10;

/**
 * Returns the witness's newest report in two requests, whatever the length of the log, or null if there is none
 * that parses. Its signature is not verified, so use it for advice and never for a verdict.
 */
export async function fetchNewestReport(client: AuditClient): Promise<Report | null> {
  const { objects } = await client.sinkPage({ prefix: REPORTS_PREFIX, limit: MAX_LISTED_KEYS });
  const newest = objects.find(({ key }) => parseReportKey(key) !== null);
  const bytes = newest && (await client.sinkObject(newest.key));
  return bytes ? (ReportSchema.safeParse(parseReportBody(bytes)).data ?? null) : null;
}

/** Parses the JSON line of a stored report, without checking its signature or schema. Null if it is not JSON. */
export const parseReportBody = (report: Uint8Array): Partial<Report> | null =>
  tryOrNull(() => JSON.parse(fromUtf8(report).split("\n", 1)[0] ?? ""));
