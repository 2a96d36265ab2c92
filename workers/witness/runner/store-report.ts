import { type Signed, signDocument } from "../../../sink/documents/document.ts";
import { formatReportKey, formatSpareKey } from "../../../sink/documents/object-keys.ts";
import { type Report, ReportSchema } from "../../../sink/documents/report.ts";
import { hashBytes } from "../../../sink/encoding/hash.ts";
import { createObject } from "../../../sink/storage/create-object.ts";
import { OBJECT_MAX_BYTES } from "../../../sink/storage/reader.ts";
import { type Chain, readNewerReport } from "../../../sink/trust/chain.ts";
import type { ReportDraft } from "../core/job.ts";
import type { Services } from "../core/services.ts";

/** The maximum attempts while report keys already exist, whether from concurrent runs or as foreign objects. */
const MAX_ATTEMPTS = 50;

export interface StoredReport {
  /** The chain with the newest report. */
  chain: Chain;
  /** The report that the new one follows, or the newest report if none was written. */
  previous: Report | undefined;
  isWritten: boolean;
}

/**
 * Stores the report that `createDraft` builds on the latest one, unless it returns null. If a concurrent run reports
 * first, `createDraft` is called again with that report.
 */
export async function storeReport(
  { sink, key }: Pick<Services, "sink" | "key">,
  chain: Chain,
  createDraft: (latest: Report | undefined) => ReportDraft | null,
): Promise<StoredReport> {
  let latest = chain.report;
  for (let attempt = 0, run = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const previous = latest?.body;
    const draft = createDraft(previous);
    if (!draft) return { chain: { ...chain, report: latest }, previous, isWritten: false };
    run = Math.max(run, previous?.run ?? 0) + 1;
    const body: Report = {
      ...draft,
      run,
      prev: latest?.hash ?? null,
      status: draft.notices.length === 0 ? "ok" : "alert",
    };
    // No reader would trust a report that is invalid or too large, so a purge that relied on it would look like tampering.
    ReportSchema.parse(body);
    const bytes = await signDocument(body, key);
    if (bytes.length > OBJECT_MAX_BYTES)
      throw new Error(
        `The report is too large to store: ${bytes.length} bytes, over the limit of ${OBJECT_MAX_BYTES}. Repair some findings, or shorten the reason in WITNESS_ACKNOWLEDGED.`,
      );
    if (!(await createObject(sink, formatReportKey(run), bytes))) {
      // If a foreign object has the spare's key, the next check of the sink finds it.
      await createObject(sink, formatSpareKey(run), bytes);
      const report: Signed<Report> = { body, hash: await hashBytes(bytes), signer: key.verifier };
      return { chain: { ...chain, report }, previous, isWritten: true };
    }
    latest = (await readNewerReport(chain, previous)) ?? latest;
  }
  throw new Error(`The report could not be stored: ${MAX_ATTEMPTS} consecutive keys under runs/ already exist.`);
}

/** Stores the result of `update` on the latest report, if it differs. */
export async function storeFollowUp(
  services: Pick<Services, "sink" | "key">,
  chain: Chain,
  update: (latest: Report) => ReportDraft,
): Promise<Chain> {
  const stored = await storeReport(services, chain, (latest) => {
    const draft = latest && update(latest);
    return draft && JSON.stringify(draft) !== JSON.stringify(latest) ? draft : null;
  });
  return stored.chain;
}
