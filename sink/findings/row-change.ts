import { createFinding, createFindingId, type Finding, type NamedRow, type RowName } from "../documents/finding.ts";
import { parseFingerprintName } from "../documents/fingerprints.ts";
import type { FindingKind } from "../documents/runbook.ts";
import { formatQuantity } from "../encoding/quantities.ts";

/** One row that differs from what was witnessed. It is the unit of an `altered`, `deleted` or `inserted` finding. */
export interface RowChange extends RowName {
  /** The fingerprint that was witnessed. An inserted row has none. */
  expected?: string | undefined;
  /** The fingerprint that the row has now. A deleted row has none. */
  actual?: string | undefined;
}

/** A finding with every change that it covers. The finding's own `rows` may name fewer. */
export interface ChangeSet {
  finding: Finding;
  changes: RowChange[];
}

export type FindingLocation = Pick<Finding, "day" | "part" | "unsealed">;

export const formatChangeKey = ({ expected = "", actual = "" }: Omit<RowChange, keyof RowName>): string =>
  `${expected}\n${actual}`;

/**
 * Groups the fingerprints that only one side has into at most three findings, which name no rows yet.
 * A finding's id is a hash of its fingerprints, and is stored, so their order here must not change.
 */
export function groupChanges(location: FindingLocation, onlyExpected: string[], onlyActual: string[]): ChangeSet[] {
  const removed = onlyExpected.map((expected): RowChange => ({ ...parseFingerprintName(expected), expected }));
  const added = onlyActual.map((actual): RowChange => ({ ...parseFingerprintName(actual), actual }));
  const expectedById = new Map(removed.map(({ id, expected }) => [id, expected]));
  const addedIds = new Set(added.map(({ id }) => id));
  const changesByKind = {
    altered: added.flatMap((row) => (expectedById.has(row.id) ? { ...row, expected: expectedById.get(row.id) } : [])),
    deleted: removed.filter(({ id }) => !addedIds.has(id)),
    inserted: added.filter(({ id }) => !expectedById.has(id)),
  };
  return (["altered", "deleted", "inserted"] as const).flatMap((kind) => {
    const changes = changesByKind[kind];
    if (changes.length === 0) return [];
    const originals = kind === "altered" ? removed.filter(({ id }) => addedIds.has(id)) : changes;
    const evidence = [
      ...originals.flatMap(({ expected }) => expected ?? []),
      ...changes.flatMap(({ actual }) => actual ?? []),
    ].join("\n");
    const message = formatChangeMessage(kind, changes.length, location);
    return { finding: createFinding({ ...location, kind, count: changes.length, message, evidence }), changes };
  });
}

/** Returns `finding` restricted to `count` of its rows, of which `rows` are the named ones. It keeps its id. */
export function narrowFinding<Input extends Finding>(finding: Input, rows: NamedRow[], count = rows.length): Input {
  const { includes: _includes, movedRows: _movedRows, ...rest } = finding;
  return { ...rest, rows, count, message: formatChangeMessage(finding.kind, count, finding) } as Input;
}

/** Returns a subset of a finding's changes as a finding with its own id. */
export function narrowChangeSet(finding: Finding, changes: RowChange[]): ChangeSet {
  const id = createFindingId(finding.id, changes.map(formatChangeKey).join("\n"));
  return { finding: { ...narrowFinding(finding, changes.map(toRowName)), id }, changes };
}

export const toRowName = ({ id, at }: RowName): RowName => ({ id, at });

function formatChangeMessage(kind: FindingKind, count: number, { unsealed }: FindingLocation): string {
  const verb = kind === "moved" ? "moved to another time" : kind;
  return `${formatQuantity(count, "row")} ${verb} since ${unsealed ? "a checkpoint was taken" : "the day was sealed"}.`;
}
