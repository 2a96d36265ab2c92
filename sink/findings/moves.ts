import { createFindingId, type Finding, isOpen, type NamedRow, type RowName } from "../documents/finding.ts";
import type { FindingKind } from "../documents/runbook.ts";
import type { Day } from "../encoding/days.ts";
import { narrowFinding } from "./row-change.ts";

// A row whose `at` changes can leave one segment and enter another. That is stored as a `deleted` finding at the
// origin and an `inserted` finding at the destination, and is shown as one `moved` finding.

/**
 * Records on each `deleted` and `inserted` finding which of its rows are also in a finding of the other kind.
 * The witness stores these marks, so that a move is still recognised after its list of rows has been truncated.
 */
export function markMoves<Input extends Finding>(findings: readonly Input[]): Input[] {
  // An acknowledged deletion must not explain an open insertion.
  const formatRowKey = (finding: Finding, { id }: RowName): string => `${isOpen(finding)} ${id}`;
  const indexRows = (kind: FindingKind): Map<string, { finding: Finding; row: NamedRow }> =>
    new Map(
      findings
        .filter((finding) => finding.kind === kind)
        .flatMap((finding) => finding.rows.map((row) => [formatRowKey(finding, row), { finding, row }] as const)),
    );
  const [origins, destinations] = [indexRows("deleted"), indexRows("inserted")];

  return findings.map((finding) => {
    if (!isMoveHalf(finding)) return finding;
    const isOrigin = finding.kind === "deleted";
    const includes = new Set([finding.id, ...(finding.includes ?? [])]);
    const rows = finding.rows.map((row): NamedRow => {
      const other = (isOrigin ? destinations : origins).get(formatRowKey(finding, row));
      if (!other) return row;
      includes.add(other.finding.id);
      const { at, after } = other.row;
      return isOrigin ? { ...row, ...(after && { after }), movedTo: at } : { ...row, movedFrom: at };
    });
    const movedRows = Math.max(finding.movedRows ?? 0, rows.filter(isMovedRow).length);
    return movedRows === 0 ? finding : { ...finding, rows, movedRows, ...(isOrigin && { includes: [...includes] }) };
  });
}

/** Findings outside the set that is shown, among which the other halves of its moves may be. */
export interface Counterparts {
  findings: readonly Finding[];
  /** Whether a move from `day` is shown on that day. If not, it is shown at its destination. */
  isShown(day: Day | null): boolean;
}

const NO_COUNTERPARTS: Counterparts = { findings: [], isShown: () => false };

/** Returns `findings` with each move as one `moved` finding. */
export const pairMoves = <Input extends Finding>(findings: readonly Input[], counterparts = NO_COUNTERPARTS): Input[] =>
  presentFindings(findings, counterparts).flat() as Input[];

/** `pairMoves` over the findings of several days. It changes no day's verdict. */
export function pairMovesAcross<Input extends { findings: Finding[] }>(
  days: Input[],
  counterparts = NO_COUNTERPARTS,
): Input[] {
  const presented = presentFindings(
    days.flatMap(({ findings }) => findings),
    counterparts,
  ).values();
  return days.map((day) => ({ ...day, findings: day.findings.flatMap(() => presented.next().value ?? []) }));
}

/** Returns what to show for each of `findings`, by index. */
function presentFindings(findings: readonly Finding[], counterparts: Counterparts): Finding[][] {
  const marked = markMoves([...findings, ...counterparts.findings]);
  const formatFindingKey = (finding: Finding, id = finding.id): string => `${isOpen(finding)} ${id}`;
  const knownKeys = new Set(marked.map((finding) => formatFindingKey(finding)));
  const moves = marked.map((finding) => extractMove(finding, (id) => knownKeys.has(formatFindingKey(finding, id))));
  const moveIndexesByKey = new Map<string, number[]>();
  for (const [index, move] of moves.entries())
    for (const id of move?.includes ?? [])
      moveIndexesByKey.getOrInsert(formatFindingKey(move as Finding, id), []).push(index);

  const shownIndexes = new Set<number>();
  return marked.slice(0, findings.length).map((finding, ownIndex) => {
    const indexes = moveIndexesByKey.get(formatFindingKey(finding)) ?? [];
    // An insertion whose origin is unknown stays an insertion, so that no open finding is ever hidden.
    if (indexes.length === 0) return [omitMarks(finding)];
    const isShownHere = (index: number): boolean =>
      index === ownIndex || (index >= findings.length && !counterparts.isShown(moves[index]?.day ?? null));
    const ownIndexes = indexes.filter((index) => isShownHere(index) && !shownIndexes.has(index));
    for (const index of ownIndexes) shownIndexes.add(index);
    const otherCount = finding.count - (finding.movedRows ?? 0);
    const otherRows = finding.rows.filter((row) => !isMovedRow(row));
    return [
      ...(otherCount > 0 ? [narrowFinding(finding, otherRows, otherCount)] : []),
      ...ownIndexes.map((index) => moves[index] as Finding),
    ];
  });
}

/** Returns the moved rows of a marked `deleted` finding as a finding, or null if it has none. */
function extractMove(finding: Finding, isKnownId: (id: string) => boolean): Finding | null {
  const { id, kind, count, rows, movedRows, includes = [] } = finding;
  if (kind !== "deleted" || !movedRows) return null;
  const destinationIds = includes.slice(1).sort();
  const isOnlyDeletion = movedRows === count && destinationIds.length === 0;
  return {
    ...narrowFinding({ ...finding, kind: "moved" }, rows.filter(isMovedRow), movedRows),
    // The id covers the destinations too, so that a further change there gives a new one.
    id: isOnlyDeletion ? id : createFindingId("moved", id, ...destinationIds),
    includes: [id, ...destinationIds.filter(isKnownId)],
  };
}

const omitMarks = ({ movedRows: _, ...finding }: Finding): Finding => finding;

export const isMoveHalf = ({ kind }: Finding): boolean => kind === "deleted" || kind === "inserted";

const isMovedRow = ({ movedTo, movedFrom }: NamedRow): boolean => (movedTo ?? movedFrom) !== undefined;
