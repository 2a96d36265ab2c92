import { createAcknowledger, isOpen } from "../../sink/documents/finding.ts";
import type { Day } from "../../sink/encoding/days.ts";
import type { RowChange } from "../../sink/findings/row-change.ts";
import { planDays } from "../../sink/segments/day-plan.ts";
import type { Segment } from "../../sink/segments/segment.ts";
import { readErasedIds } from "../../sink/trust/amendments.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { SegmentChecker } from "../../sink/verify/check-segments.ts";
import { findChainBreaks, listDaysToPinnedKey } from "../../sink/verify/retired-keys.ts";
import type { SegmentCheck } from "../../sink/verify/segment-check.ts";
import type { RepairRow } from "../contract/witness.ts";
import { WitnessCallLimitError } from "./sink.ts";
import type { MeteredSource } from "./verify-budget.ts";

// The first step of a repair: finds the requested rows that differ, by fingerprint, and holds none of their values.

export type SegmentChange = RowChange & { segment: Segment };

/** The open changes to one row id. A moved row has both. */
export interface ChangePair {
  /** Its change in the segment in which it was witnessed. */
  witnessedChange?: SegmentChange & { isDeleted: boolean };
  /** Its insertion into another segment. */
  insertion?: SegmentChange & { wasErased: boolean };
}

export interface FoundChanges {
  /** The ids whose segments were all compared, and that have a change. */
  changesById: Map<string, ChangePair>;
  /** The ids with a segment that the request had no budget to compare. */
  uncheckedIds: Set<string>;
}

const formatPartKey = (day: Day, part: number): string => `${day} ${part}`;

export async function findChanges(
  chain: Chain,
  { source, shouldStop }: MeteredSource,
  rows: RepairRow[],
): Promise<FoundChanges> {
  const rowsByPart = Map.groupBy(rows, ({ day, part }) => formatPartKey(day, part));
  const getRequestedRows = ({ day, index }: Segment): RepairRow[] => rowsByPart.get(formatPartKey(day, index)) ?? [];
  const trusted = await listTrustedSegments(chain, [...new Set(rows.map(({ day }) => day))].sort());
  const segments = trusted.filter((segment) => getRequestedRows(segment).length > 0);
  const ids = new Set(rows.map(({ id }) => id));
  const checker = new SegmentChecker(chain, source, {
    includesRow: (id) => ids.has(id),
    maxRowsPerFinding: 0,
    retainChanges: () => true,
    expectsChanges: true,
  });

  const changesById = new Map<string, ChangePair>();
  let checkedCount = 0;
  try {
    for await (const check of checker.checkSegments(segments, shouldStop)) {
      // A row that was moved ahead may have been witnessed twice. Segments are in order, and the first is the true one.
      for (const [id, changes] of await listOpenChanges(chain, check))
        if (ids.has(id)) changesById.set(id, { ...changes, ...changesById.get(id) });
      checkedCount++;
    }
  } catch (error) {
    if (!(error instanceof WitnessCallLimitError) || checkedCount === 0) throw error;
  }
  const uncheckedRows = segments.slice(checkedCount).flatMap(getRequestedRows);
  const uncheckedIds = new Set(uncheckedRows.map(({ id }) => id));
  // Deleting a moved row before its original segment has been compared would lose it.
  for (const id of uncheckedIds) changesById.delete(id);
  return { changesById, uncheckedIds };
}

/** A seal that is not linked to the current key may be a retired key's forgery, so its segments are left out. */
async function listTrustedSegments(chain: Chain, days: Day[]): Promise<Segment[]> {
  const plans = await planDays(chain, days);
  const lastBreakDay = (await findChainBreaks(chain, listDaysToPinnedKey(chain, days[0]))).at(-1)?.day ?? "";
  return plans
    .filter(({ day, seal, finding }) => !seal || (day > lastBreakDay && !(finding && isOpen(finding))))
    .flatMap(({ segments }) => segments);
}

async function listOpenChanges(chain: Chain, check: SegmentCheck): Promise<[string, ChangePair][]> {
  const { segment, changeSets } = check;
  const findings = check.findings.map(createAcknowledger(chain.report?.body.acknowledged ?? [])).filter(isOpen);
  const hasInsertion = findings.some(({ kind }) => kind === "inserted");
  const erasedIds = await readErasedIds(chain, hasInsertion ? segment.amendments : []);
  return findings.flatMap(({ id: findingId, kind, rows }) => {
    if (check.isExpired && kind === "deleted") return [];
    // A finding that an expired segment retains from the report has row names, but no fingerprints.
    const changes: RowChange[] = changeSets.find(({ finding }) => finding.id === findingId)?.changes ?? rows;
    return changes.map((change): [string, ChangePair] => [
      change.id,
      kind === "inserted"
        ? { insertion: { ...change, segment, wasErased: erasedIds.has(change.id) } }
        : { witnessedChange: { ...change, segment, isDeleted: kind === "deleted" } },
    ]);
  });
}
