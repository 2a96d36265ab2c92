import type { Finding } from "../../../../sink/documents/finding.ts";
import { computeFingerprints } from "../../../../sink/documents/fingerprints.ts";
import { MAX_ROWS_PER_FINDING } from "../../../../sink/documents/report.ts";
import {
  compareKeys,
  getRowKey,
  iterateLines,
  type Lines,
  parseLine,
  type RowKey,
} from "../../../../sink/encoding/line.ts";
import type { ChangeSet } from "../../../../sink/findings/row-change.ts";
import { planDays } from "../../../../sink/segments/day-plan.ts";
import type { Segment } from "../../../../sink/segments/segment.ts";
import { readVerifiedCopy } from "../../../../sink/storage/copies.ts";
import { SegmentChecker } from "../../../../sink/verify/check-segments.ts";
import type { SegmentCheck } from "../../../../sink/verify/segment-check.ts";
import type { JobContext } from "../../core/job.ts";
import { openLiveSource } from "../../core/services.ts";
import { PartBuilder } from "../../parts/builder.ts";
import { createSealedOutput } from "../../parts/outputs.ts";
import type { AmendmentWriter } from "./writer.ts";

/**
 * Amends `segment` by its acknowledged changes alone, so that its open ones stay repairable. It needs the segment's
 * copy. Returns the findings that remain, or none if it stored no amendment.
 */
export async function acceptChangeSubset(
  context: JobContext,
  writer: AmendmentWriter,
  segment: Segment,
  { acknowledged, carriedOver }: { acknowledged: Finding[]; carriedOver: ChangeSet[] },
): Promise<Finding[]> {
  const { day, index, content } = segment;
  const source = openLiveSource(context);
  const checkSegment = async (target: Segment): Promise<SegmentCheck> => {
    const options = { maxRowsPerFinding: MAX_ROWS_PER_FINDING, retainChanges: () => true };
    const [check] = await Array.fromAsync(new SegmentChecker(writer.chain, source, options).checkSegments([target]));
    return check as SegmentCheck;
  };
  const witnessed = await readVerifiedCopy(context.copies, day, content);
  if (!witnessed) return [];
  const changeSets = [...carriedOver];
  for (const { finding: found, changes } of (await checkSegment(segment)).changeSets) {
    const finding = acknowledged.find(({ id }) => id === found.id);
    if (finding && changes.length > 0) changeSets.push({ finding, changes });
  }
  if (changeSets.length === 0) return [];

  const changes = changeSets.flatMap((changeSet) => changeSet.changes);
  const toRemove = new Set(changes.flatMap(({ expected }) => expected ?? []));
  const toAdd = new Set(changes.flatMap(({ actual }) => actual ?? []));
  const builder = new PartBuilder(createSealedOutput(context, day));
  const keptLines = filterByFingerprint(witnessed, (fingerprint) => !toRemove.delete(fingerprint));
  const addedLines = filterByFingerprint(source.readSegment(segment), (fingerprint) => toAdd.delete(fingerprint));
  for await (const line of mergeSortedLines(keptLines, addedLines)) await builder.addLines(line);
  // A row has changed again since the check.
  if (toRemove.size + toAdd.size > 0) return [];

  const findings = changeSets.map(({ finding }) => ({ ...finding, rows: finding.rows.slice(0, MAX_ROWS_PER_FINDING) }));
  const parts = [await builder.storePart()];
  if (!(await writer.storeAmendment({ day, part: index, kind: "accepted", from: content.digest, parts, findings })))
    return [];
  const [plan] = await planDays(writer.chain, [day]);
  return (await checkSegment(plan?.segments[index] as Segment)).findings;
}

async function* filterByFingerprint(
  lines: Lines,
  predicate: (fingerprint: string) => boolean,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of lines) {
    const fingerprints = await computeFingerprints([chunk]);
    yield* [...iterateLines(chunk)].filter((_, index) => predicate(fingerprints[index] as string));
  }
}

async function* mergeSortedLines(
  left: AsyncIterable<Uint8Array>,
  right: AsyncIterator<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const parseKey = (line: Uint8Array): RowKey => {
    const row = parseLine(line);
    return row ? getRowKey(row) : ["", ""];
  };
  let next = await right.next();
  for await (const line of left) {
    for (; !next.done && compareKeys(parseKey(next.value), parseKey(line)) < 0; next = await right.next())
      yield next.value;
    yield line;
  }
  for (; !next.done; next = await right.next()) yield next.value;
}
