import { createFinding, type Finding } from "../../sink/documents/finding.ts";
import { REPORTS_PREFIX } from "../../sink/documents/object-keys.ts";
import { listObjects, readObject, type SinkReader } from "../../sink/storage/reader.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { readReports, sortReportKeys } from "../../sink/trust/reports.ts";

/** Compares a sink with a mirror's newest report, since dropping the newest reports and their spares would drop their findings. */
export async function findMissingReport(chain: Chain, mirror: SinkReader): Promise<Finding[]> {
  const keys = sortReportKeys((await listObjects(mirror, { prefix: REPORTS_PREFIX })).map(({ key }) => key));
  for await (const { key, run, bytes, isSigned } of readReports(mirror, chain.keyring, keys)) {
    if (!isSigned) continue;
    // A server could leave it out of the listing, so that an older one is trusted, and still serve it by name.
    const sinkBytes = run <= (chain.report?.body.run ?? -1) ? await readObject(chain.sink, key) : null;
    if (sinkBytes && Buffer.compare(bytes, sinkBytes) === 0) return [];
    const message = `The mirror's newest report, ${key}, is ${sinkBytes ? "different in" : "missing from"} the sink.`;
    return [createFinding({ kind: "report-missing", day: null, message, evidence: key })];
  }
  return [];
}
