import type { Finding } from "../client/client.ts";

/** Removes duplicate ids from `findings`. The last entry for an id wins. */
export function deduplicateFindings(findings: Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [finding.id, finding])).values()];
}
