import sql from "sql-template-tag";
import type { RowName } from "../../../../sink/documents/finding.ts";
import { getRowName } from "../../../../sink/documents/fingerprints.ts";
import { isExpired } from "../../../../sink/documents/report.ts";
import type { Day } from "../../../../sink/encoding/days.ts";
import { createHasher, sha256Hex } from "../../../../sink/encoding/hash.ts";
import { iterateLines, parseLine, type RowKey } from "../../../../sink/encoding/line.ts";
import { batchSegments } from "../../../../sink/segments/batches.ts";
import { planDays } from "../../../../sink/segments/day-plan.ts";
import type { Segment } from "../../../../sink/segments/segment.ts";
import { withRetries } from "../../../../sink/storage/retry.ts";
import { isBeingErased } from "../../../../sink/verify/removals.ts";
import { select } from "../../../audit/database.ts";
import { compileFilters } from "../../../audit/query/filters.ts";
import { type Candidates, readMatches } from "../../../audit/query/matches.ts";
import { buildRangeConditions } from "../../../audit/range.ts";
import { fromVisibleRows } from "../../../audit/read-scope.ts";
import { removeErasedRows } from "../../../audit/write/removal.ts";
import type { ErasureRequest } from "../../../contract/erasure.ts";
import { getStoredReport, type JobContext } from "../../core/job.ts";
import { createCommitService, openLiveSource } from "../../core/services.ts";
import { PartBuilder } from "../../parts/builder.ts";
import { createFingerprintOutput, createSealedOutput } from "../../parts/outputs.ts";
import type { AmendmentWriter } from "./writer.ts";

/** Erases the rows that match `request` on `days`. Returns the days on which D1 has no matching row left. */
export async function eraseDays(
  context: JobContext,
  writer: AmendmentWriter,
  request: ErasureRequest,
  days: Day[],
): Promise<Day[]> {
  const { conditions, isMatch } = compileFilters(request.filters);
  const inWindow = buildRangeConditions({ since: request.since, until: request.until }).map(
    (bound) => sql`+(${bound})`,
  );
  const buildFromClause: Candidates["buildFromClause"] = (range) =>
    fromVisibleRows(context.scope, [...buildRangeConditions(range), ...inWindow, ...conditions]);
  const remaining = new Set((await planDays(writer.chain, days)).flatMap(({ segments }) => segments));
  for (const { segments } of batchSegments([...remaining], openLiveSource(context))) {
    if (context.isOverBudget()) break;
    const probes = await select<unknown[]>(
      context.db,
      ...segments.map(({ range }) => sql`SELECT 1 FROM ${buildFromClause(range)} LIMIT 1`),
    );
    for (const [index, segment] of segments.entries()) {
      const hasCandidates = (probes[index]?.length ?? 0) > 0;
      if (hasCandidates && context.isOverBudget()) continue;
      const candidates = { range: segment.range, buildFromClause, isMatch };
      if (!hasCandidates || (await eraseSegment(context, writer, request, segment, candidates)))
        remaining.delete(segment);
    }
  }
  const unfinishedDays = new Set(remaining.values().map(({ day }) => day));
  return days.filter((day) => !unfinishedDays.has(day));
}

/** Returns false, and deletes nothing, if the segment does not match its signed digest. */
async function eraseSegment(
  context: JobContext,
  writer: AmendmentWriter,
  request: ErasureRequest,
  segment: Segment,
  candidates: Candidates,
): Promise<boolean> {
  const [lineHashes, keys] = [new Set<string>(), [] as RowKey[]];
  for await (const matches of readMatches(context.db, candidates)) {
    for (const { line, readKey } of matches) {
      lineHashes.add(sha256Hex(`${line}\n`));
      keys.push(await readKey());
    }
  }
  if (keys.length === 0) return true;
  if (!(await signErasure(context, writer, request, segment, lineHashes))) return false;
  const { day, index } = segment;
  const detail = { order: request.id, day, part: index, by: request.by, reason: request.reason };
  const removals = removeErasedRows(context.scope, segment, keys, { action: "audit.erase", target: day, detail });
  // The amendment is already in the sink, so a crash here raises no alarm, and the next run deletes the rows.
  await withRetries(() => createCommitService(context).commit(...removals));
  return true;
}

/**
 * Amends `segment` to omit the lines that have `lineHashes`, and returns whether they may be deleted. Each must be
 * among the lines that have the signed digest, so that nobody can get a row erased by editing it to match.
 */
async function signErasure(
  context: JobContext,
  writer: AmendmentWriter,
  request: ErasureRequest,
  segment: Segment,
  lineHashes: Set<string>,
): Promise<boolean> {
  const { day, index, content } = segment;
  const report = getStoredReport(context);
  const hasExpired = isExpired(report, day);
  const [hasher, rows] = [createHasher(), [] as RowName[]];
  const builder = new PartBuilder((hasExpired ? createFingerprintOutput : createSealedOutput)(context, day));
  for await (const chunk of openLiveSource(context).readSegment(segment)) {
    await hasher.update(chunk);
    let [start, end] = [0, 0];
    for (const line of iterateLines(chunk)) {
      end += line.length;
      if (!lineHashes.delete(sha256Hex(line))) continue;
      rows.push(getRowName(parseLine(line)));
      await builder.addLines(chunk.subarray(start, end - line.length));
      start = end;
    }
    await builder.addLines(chunk.subarray(start));
  }
  const digest = await hasher.digestHex();
  if (lineHashes.size > 0) return false;
  // An earlier run signed this erasure, and either crashed before it deleted or the rows have been restored since.
  const signed = segment.amendments.find(({ erasure, from }) => erasure?.order === request.id && from === digest);
  if (signed && isBeingErased(signed, report)) return true;
  // An expired segment may be incomplete. Its missing rows are already excused, so it needs no amendment.
  if (digest !== content.digest) return hasExpired;
  const erasure = { order: request.id, by: request.by, reason: request.reason, rows };
  const parts = [await builder.storePart()];
  return writer.storeAmendment({ day, part: index, kind: "erased", from: digest, parts, findings: [], erasure });
}
