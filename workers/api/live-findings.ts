import { createAcknowledger, dedupeFindings, type Finding } from "../../sink/documents/finding.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { checkSink, type SinkCheckOptions } from "../../sink/verify/check-sink.ts";
import type { Reason } from "../../sink/verify/verdict.ts";
import { checkSchema } from "../audit/schema-findings.ts";
import { AuditError } from "../contract/errors.ts";
import type { ApiEnv } from "./env.ts";

export interface LiveSchemaCheck {
  findings: Finding[];
  hasLog: boolean;
  /** Why the schema could not be read. The sink can still be shown without the database. */
  callerReasons: Reason[];
}

export async function checkLiveSchema(env: ApiEnv, { report }: Chain): Promise<LiveSchemaCheck> {
  try {
    const { findings, hasLog } = await checkSchema(env.DB);
    return { findings: findings.map(createAcknowledger(report?.body.acknowledged ?? [])), hasLog, callerReasons: [] };
  } catch (error) {
    if (!(error instanceof AuditError)) throw error;
    return { findings: [], hasLog: false, callerReasons: [{ code: "stopped", text: error.message }] };
  }
}

/** Returns what the sink and the schema show now, without waiting for the witness's next run. */
export async function findLiveFindings(
  env: ApiEnv,
  chain: Chain,
  options: Pick<SinkCheckOptions, "days" | "includesSeals">,
): Promise<Omit<LiveSchemaCheck, "hasLog">> {
  const [sink, schema] = await Promise.all([
    checkSink(chain, { ...options, trustsListing: true }),
    checkLiveSchema(env, chain),
  ]);
  return { findings: dedupeFindings([...sink.findings, ...schema.findings]), callerReasons: schema.callerReasons };
}
