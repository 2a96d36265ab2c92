import * as z from "zod/mini";
import { DaySchema } from "../../../sink/documents/document.ts";
import { isRowChangeFinding } from "../../../sink/documents/finding.ts";
import { COPIES_PREFIX, formatCopiesPrefix, formatSealKey } from "../../../sink/documents/object-keys.ts";
import { getCheckTimes, listAllFindings, listPendingEntries } from "../../../sink/documents/report.ts";
import { addDays, type Day, EMPTY_DAY, listDays, maxTime } from "../../../sink/encoding/days.ts";
import { prefetchSegments } from "../../../sink/segments/batches.ts";
import { batchDays, planDays } from "../../../sink/segments/day-plan.ts";
import { listCheckpointSegments, type Segment } from "../../../sink/segments/segment.ts";
import type { CopiesStore } from "../../../sink/storage/bucket.ts";
import { CopyWriter, listCopyKeys, readVerifiedCopy } from "../../../sink/storage/copies.ts";
import { listObjects, type SinkObject } from "../../../sink/storage/reader.ts";
import { withLatestAmendments } from "../../../sink/trust/amendments.ts";
import type { Chain } from "../../../sink/trust/chain.ts";
import { readCheckpoints } from "../../../sink/trust/checkpoints.ts";
import { defineJob, type JobContext } from "../core/job.ts";
import { listUnsealedDays } from "../core/plan.ts";
import { openLiveSource } from "../core/services.ts";
import { storeMatchingPart } from "../parts/builder.ts";

// Maintains the copies bucket: one valid copy of each segment, and nothing else.

const BUDGET_SHARE = 0.97;

type Listing = Map<string, SinkObject>;

/** Recreates the missing or corrupt copies of the unsealed days' checkpoints. */
export const unsealedCopiesJob = defineJob({
  budgetShare: BUDGET_SHARE,
  isDue: ({ request }) => request.kind === "hourly",

  async run(context) {
    const days = listUnsealedDays(context, context.chain);
    if (!days[0]) return {};
    const checkpoints = await readCheckpoints(context.chain, days[0]);
    const segments = days.flatMap((day) => listCheckpointSegments(day, checkpoints.days.get(day)?.spans));
    if (segments.length === 0) return {};
    const getTrustedUntil = ({ range }: Segment): string => checkpoints.storedAt.get(range.since ?? "") ?? "";
    const damaged = await findDamagedCopies(context, segments, await listCopies(context.copies, days), getTrustedUntil);
    await recreateCopies(context, damaged);
    return {};
  },
});

/** Deletes the sealed days' obsolete copies, and recreates missing or corrupt ones. Each daily run starts it again. */
export const sealedCopiesJob = defineJob({
  stateSchema: z.object({
    /** The day from which the next run resumes. */
    upkeepFrom: z._default(z.nullable(DaySchema), null),
  }),
  budgetShare: BUDGET_SHARE,
  isDue: ({ isCron }) => isCron,

  async run(context, state) {
    const { chain, copies } = context;
    const report = chain.report?.body;
    const firstDay = context.plan.dailyRun ? chain.firstDay : state.upkeepFrom;
    const days = firstDay && chain.tip ? listDays(maxTime(firstDay, report?.expiredBefore ?? ""), chain.tip.day) : [];
    const checkTimes = getCheckTimes(report);
    // A copy is stored before its seal, so only one that is newer than that, and than the last check, is read.
    const getTrustedUntil = ({ day }: Segment): string =>
      maxTime(chain.objects.get(formatSealKey(day))?.uploaded ?? "~", checkTimes.get(day) ?? "");
    // The carry-over of an acknowledgement from before the seal, signed or waiting, needs the checkpoints' copies.
    const hasWaitingEntry = listPendingEntries(context.settings.acknowledgements, report).length > 0;
    const mayCarryOver = hasWaitingEntry ? listAllFindings(report) : (report?.acknowledged ?? []);
    const carryOverDays = new Set(mayCarryOver.flatMap(({ day, unsealed }) => (unsealed ? day : [])));

    let upkeepFrom = days[0] ?? null;
    await context.errorLog.attemptStep(async () => {
      for (const batch of batchDays(days)) {
        upkeepFrom = batch[0] as Day;
        if (context.isOverBudget()) return;
        const { segments, listing } = await listSegmentsAndCopies(copies, chain, batch);
        const settled = segments.filter(({ day }) => !carryOverDays.has(day));
        await deleteUnreferencedCopies(copies, settled, listing);
        const damaged = await findDamagedCopies(context, segments, listing, getTrustedUntil);
        const isFinished = await recreateCopies(context, damaged, (day) => {
          upkeepFrom = day;
        });
        if (!isFinished) return;
      }
      upkeepFrom = null;
    });
    return { update: () => ({ upkeepFrom }) };
  },
});

/** Deletes the copies that amendments to these sealed `days` have replaced. */
export async function deleteReplacedCopies(copies: CopiesStore, chain: Chain, days: Day[]): Promise<void> {
  for (const batch of batchDays(days)) {
    const { segments, listing } = await listSegmentsAndCopies(copies, chain, batch);
    await deleteUnreferencedCopies(copies, segments, listing);
  }
}

export async function deleteCopiesBefore(copies: CopiesStore, day: Day): Promise<void> {
  const objects = await listObjects(
    copies,
    { prefix: COPIES_PREFIX, limit: 1 },
    (key) => key >= formatCopiesPrefix(day),
  );
  await copies.remove(objects.map(({ key }) => key));
}

async function listCopies(copies: CopiesStore, days: Day[]): Promise<Listing> {
  const sorted = days.toSorted();
  const endKey = formatCopiesPrefix(addDays(sorted.at(-1) as Day, 1));
  const request = { prefix: COPIES_PREFIX, after: COPIES_PREFIX + sorted[0], limit: 1000 };
  return new Map((await listObjects(copies, request, (key) => key >= endKey)).map((object) => [object.key, object]));
}

async function listSegmentsAndCopies(
  copies: CopiesStore,
  chain: Chain,
  days: Day[],
): Promise<{ segments: Segment[]; listing: Listing }> {
  const listing = await listCopies(copies, days);
  // A concurrent run may have amended these days, and the latest amendment's copy must stay.
  const plans = await planDays(await withLatestAmendments(chain), days);
  return { segments: plans.flatMap(({ segments }) => segments), listing };
}

/** Deletes only on the days of `segments`. A day whose seal is missing has none, and keeps all its copies. */
async function deleteUnreferencedCopies(copies: CopiesStore, segments: Segment[], listing: Listing): Promise<void> {
  const referenced = new Set<string>();
  for (const { day, content } of segments)
    for (const key of await listCopyKeys(copies, day, content)) referenced.add(key);
  const prefixes = new Set(segments.map(({ day }) => formatCopiesPrefix(day)));
  const prefixLength = formatCopiesPrefix(EMPTY_DAY).length;
  await copies.remove(
    [...listing.keys()].filter((key) => prefixes.has(key.slice(0, prefixLength)) && !referenced.has(key)),
  );
}

/** A copy that was uploaded no later than `getTrustedUntil(segment)` is assumed to be valid, and is not read. */
async function findDamagedCopies(
  { chain, copies }: JobContext,
  segments: Segment[],
  listing: Listing,
  getTrustedUntil: (segment: Segment) => string,
): Promise<Segment[]> {
  // The rows of a segment with a finding differ, so its copy cannot be recreated from them.
  const findings = listAllFindings(chain.report?.body).filter(isRowChangeFinding);
  const changedParts = new Set(findings.map(({ day, part }) => `${day} ${part}`));
  const damaged: Segment[] = [];
  for (const segment of segments) {
    const { day, content, index } = segment;
    if (content.rows === 0 || changedParts.has(`${day} ${index}`)) continue;
    const uploadTimes = (await listCopyKeys(copies, day, content)).map((key) => listing.get(key)?.uploaded);
    const isUntouched = uploadTimes.every((time) => time && time <= getTrustedUntil(segment));
    if (uploadTimes.includes(undefined) || !(isUntouched || (await readVerifiedCopy(copies, day, content))))
      damaged.push(segment);
  }
  return damaged;
}

/** Copies each segment whose live rows still match. Returns false if the budget stopped it. */
async function recreateCopies(context: JobContext, segments: Segment[], onDay?: (day: Day) => void): Promise<boolean> {
  for await (const [segment, reader] of prefetchSegments(openLiveSource(context), segments)) {
    onDay?.(segment.day);
    if (context.isOverBudget()) return false;
    await storeMatchingPart([reader], segment, () => new CopyWriter(context.copies, segment.day));
  }
  return true;
}
