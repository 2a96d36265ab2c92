import type { JSX } from "preact";
import { FINDINGS } from "../../../sink/documents/runbook.ts";
import type { AuditRow, Finding } from "../../client/client.ts";
import { type LoadState, REFRESH_MS, useLoad } from "../load.ts";
import { buildDayHref } from "../route.ts";
import { isOwnerOrAuditor, useSession } from "../session.ts";

/** Loads the open findings. The list is empty for a member. */
export function useOpenFindings(): LoadState<Finding[]> {
  const canAudit = isOwnerOrAuditor(useSession().caller);
  return useLoad(async (client) => (canAudit ? (await client.witness()).findings : []), { refreshMs: REFRESH_MS });
}

export const findFindingByRowId = (findings: Finding[], id: string): Finding | undefined =>
  findings.find(({ rows }) => rows.some((row) => row.id === id));

/** Returns a finding on the row's day that does not name all of its changed rows, and so may include this one. */
export const findPossibleFinding = (findings: Finding[], { at }: AuditRow): Finding | undefined =>
  findings.find(
    ({ day, kind, rows, count }) =>
      day === at.slice(0, 10) && kind !== "deleted" && (count > rows.length || ["unnamed", "flooded"].includes(kind)),
  );

export function FindingWarning({
  finding: { kind, day },
  isNamed,
}: {
  finding: Finding;
  isNamed: boolean;
}): JSX.Element {
  return (
    <p class={`callout ${isNamed ? "bad" : "warn"}`}>
      <strong>{isNamed ? "An open finding names this row." : "This may be among the rows of an open finding."}</strong>
      <span>
        {FINDINGS[kind].meaning} <a href={day ? buildDayHref(day) : "#/"}>See the finding</a>
      </span>
    </p>
  );
}
