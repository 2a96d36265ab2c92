import { type Amendment, type AmendmentSummary, summarizeAmendment } from "../../../../sink/documents/amendment.ts";
import { FORMAT, signDocument } from "../../../../sink/documents/document.ts";
import { formatAmendmentKey } from "../../../../sink/documents/object-keys.ts";
import { formatTime } from "../../../../sink/encoding/days.ts";
import { createObject } from "../../../../sink/storage/create-object.ts";
import type { SinkObject } from "../../../../sink/storage/reader.ts";
import type { Chain } from "../../../../sink/trust/chain.ts";
import type { DayCheck } from "../../../../sink/verify/check-days.ts";
import type { JobContext } from "../../core/job.ts";
import type { Services } from "../../core/services.ts";

type AmendmentInput = Pick<Amendment, "day" | "part" | "kind" | "from" | "parts" | "findings" | "erasure">;

/** The budget of a job that amends, and the share at which verification stops to leave room for it. */
export const AMEND_SHARES = { job: 0.9, verify: 0.45 };

/** Stores amendments, and keeps a chain that lists them. */
export class AmendmentWriter {
  readonly chain: Chain;
  readonly created: AmendmentSummary[] = [];
  readonly #services: Services;
  readonly #objects: Map<string, SinkObject>;

  constructor(context: JobContext) {
    this.#services = context;
    this.#objects = new Map(context.chain.objects);
    this.chain = { ...context.chain, objects: this.#objects };
  }

  /**
   * The put is the amendment's commit point, and its fingerprints and copy are stored before it. Returns false if
   * a concurrent run amended the part first, in which case this run's view of the part is stale.
   */
  async storeAmendment(input: AmendmentInput): Promise<boolean> {
    const { key: signingKey, sink, runTimeMs, getNowMs } = this.#services;
    let number = 1;
    while (this.#objects.has(formatAmendmentKey({ ...input, number }))) number++;
    const header = { type: "amendment", format: FORMAT, origin: signingKey.verifier.name } as const;
    const amendment: Amendment = { ...header, number, amendedAt: formatTime(runTimeMs), ...input };
    const [key, bytes] = [formatAmendmentKey(amendment), await signDocument(amendment, signingKey)];
    const existing = await createObject(sink, key, bytes);
    this.#objects.set(key, { key, size: (existing ?? bytes).length, uploaded: formatTime(getNowMs()) });
    if (!existing) this.created.push(summarizeAmendment(amendment));
    return !existing;
  }
}

/** Returns the amendments of the segments that were checked. */
export const listCheckedAmendments = (checks: DayCheck[] = []): AmendmentSummary[] =>
  checks.flatMap(({ segmentChecks }) => segmentChecks.flatMap(({ segment }) => segment.amendments));
