import { createFinding, type Finding, type RowName } from "../../../sink/documents/finding.ts";
import { listAllFindings } from "../../../sink/documents/report.ts";
import { formatTime } from "../../../sink/encoding/days.ts";
import { createHasher, sha256Hex } from "../../../sink/encoding/hash.ts";
import { formatCanonicalLine } from "../../../sink/encoding/line.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import { toRowName } from "../../../sink/findings/row-change.ts";
import { queryFutureRows, readRowsByIds } from "../../audit/query/probes.ts";
import { defineJob, type JobContext, observeKind } from "../core/job.ts";
import type { LogAccess } from "../core/services.ts";
import { readLiveChunks } from "../parts/split.ts";

/** This many rows get a finding each. The rest share one. */
const MAX_SINGLE_FINDINGS = 100;
/** Exceeds the margin by which the query recognises a future row. */
const FUTURE_MARGIN_MS = 5 * 60_000;
const DIGEST_MAX_BYTES = 64_000_000;

/**
 * Finds rows that are dated in the future. Such a row stays a finding after its time has come, or waiting would
 * legitimize it. The finding's id depends on the row's content, so an acknowledgement does not cover a rewrite.
 */
export const futureRowsJob = defineJob({
  run: async (context) => ({ observation: observeKind("future", await findFutureRows(context)) }),
});

async function findFutureRows(context: JobContext): Promise<Finding[]> {
  const reported = listAllFindings(context.chain.report?.body).filter(({ kind }) => kind === "future");
  const reportedRows = reported.flatMap((finding) => finding.rows);
  const { rows, count, remaining } = await queryFutureRows(
    context.db,
    context.scope,
    MAX_SINGLE_FINDINGS + 1,
    reportedRows,
  );
  const [firstGrouped] = count > MAX_SINGLE_FINDINGS + 1 ? rows.splice(MAX_SINGLE_FINDINGS) : [];
  const stillExists = (row: RowName): boolean => remaining.some(({ id, at }) => id === row.id && at === row.at);
  const earlierRows = reported.flatMap((finding) => (finding.count === 1 ? finding.rows.filter(stillExists) : []));

  const findings = await createSingleFindings(context, [...rows, ...earlierRows]);
  if (firstGrouped) {
    const groupCount = count - MAX_SINGLE_FINDINGS;
    const message = `${formatQuantity(groupCount, "further row")} dated in the future, from this one on.`;
    findings.push(createFutureFinding(firstGrouped, groupCount, message, await digestRowsFrom(context, firstGrouped)));
  }
  // A group's rows are not named, so they cannot be found once their time has come. Its finding then stays.
  const hasTimeCome = ({ at }: RowName): boolean => at <= formatTime(context.getNowMs() + FUTURE_MARGIN_MS);
  return [...findings, ...reported.filter((finding) => finding.count > 1 && finding.rows.some(hasTimeCome))];
}

async function createSingleFindings(log: LogAccess, rows: RowName[]): Promise<Finding[]> {
  const hashesById = new Map<string, string>();
  const ids = rows.map(({ id }) => id);
  for await (const page of readRowsByIds(log.db, log.scope, ids))
    for (const row of page) hashesById.set(row[0], sha256Hex(formatCanonicalLine(row)));
  // A row whose id was truncated cannot be looked up, so the digest of all rows from it on is its content.
  const truncated = rows.find(({ id }) => !hashesById.has(id));
  const fallbackHash = truncated ? await digestRowsFrom(log, truncated) : "";
  const message = "A row has a future or invalid `at`. Only plain SQL can cause that.";
  return rows.map((row) => createFutureFinding(toRowName(row), 1, message, hashesById.get(row.id) ?? fallbackHash));
}

function createFutureFinding(row: RowName, count: number, message: string, content: string): Finding {
  const evidence = JSON.stringify([row, count]);
  return createFinding({ kind: "future", day: null, rows: [row], count, message, evidence, content });
}

async function digestRowsFrom(log: LogAccess, { at }: RowName): Promise<string> {
  const hasher = createHasher();
  let byteCount = 0;
  for await (const { lines } of readLiveChunks(log, { since: at, until: null })) {
    await hasher.update(lines);
    byteCount += lines.length;
    if (byteCount > DIGEST_MAX_BYTES) break;
  }
  return hasher.digestHex();
}
