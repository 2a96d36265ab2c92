import type { JSX } from "preact";
import { FINDINGS } from "../../../sink/documents/runbook.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { Finding } from "../../client/client.ts";
import { formatPreciseTime, formatShortDate, formatTime } from "../format.ts";
import { buildRowHref } from "../log/links.ts";
import { buildDayHref } from "../route.ts";
import { AcknowledgeForm } from "./acknowledge.tsx";
import { ExpandableList } from "./lists.tsx";
import { RowDiff } from "./row-diff.tsx";
import { NextStep } from "./text.tsx";
import { Untrusted } from "./untrusted.tsx";

interface Props {
  findings: Finding[];
  /** The day that the page shows. A finding on another day is rendered as a summary and a link. */
  pageDay?: string;
}

export function FindingList({ findings, pageDay }: Props): JSX.Element | null {
  if (findings.length === 0) return null;
  return (
    <ExpandableList items={findings} initialCount={pageDay ? 20 : 5} class="entries">
      {(finding) => {
        const { id, day, kind, acknowledged } = finding;
        const isExpanded = day === null || day === pageDay;
        return (
          <li key={`${id} ${kind}`} class={acknowledged ? "warn" : "bad"}>
            <FindingSummary finding={finding} pageDay={pageDay} />
            {isExpanded && <NamedRows finding={finding} />}
            {acknowledged && (
              <p>
                <strong>Acknowledged</strong> by <Attribution {...acknowledged} />
              </p>
            )}
            {isExpanded && !acknowledged && <NextStep text={FINDINGS[kind].step} />}
            {isExpanded && !acknowledged && kind !== "flooded" && (
              <AcknowledgeForm id={id} summary="Or acknowledge it" />
            )}
          </li>
        );
      }}
    </ExpandableList>
  );
}

export function Attribution({ by, at, reason }: { by: string; at: string; reason: string }): JSX.Element {
  return (
    <>
      <Untrusted text={by} /> on {formatTime(at)}: <Untrusted text={reason} />
    </>
  );
}

export function FindingSummary({
  finding: { kind, day, message },
  pageDay,
}: {
  finding: Finding;
  pageDay?: string | undefined;
}): JSX.Element {
  const { title } = FINDINGS[kind];
  return (
    <div class="finding-summary">
      <h3>
        {day === null || day === pageDay ? (
          title
        ) : (
          <a href={buildDayHref(day)}>{`${title} on ${formatShortDate(day)}`}</a>
        )}
      </h3>
      <p>
        <Untrusted text={message} as="quoting" />
      </p>
    </div>
  );
}

export function NamedRows({ finding: { rows, count } }: { finding: Finding }): JSX.Element | null {
  if (rows.length === 0) return null;
  return (
    <>
      <ExpandableList items={rows} initialCount={10} class="named-rows">
        {(row) => (
          <li key={`${row.at} ${row.id}`}>
            <a href={buildRowHref({ id: row.id, at: row.movedTo ?? row.at })}>
              <Untrusted text={row.id} />
            </a>
            <Untrusted text={formatPreciseTime(row.at)} />
            {row.movedTo !== undefined && (
              <span>
                moved to <Untrusted text={formatPreciseTime(row.movedTo)} />
              </span>
            )}
            <RowDiff row={row} />
          </li>
        )}
      </ExpandableList>
      {count > rows.length && (
        <p class="hint">And {formatQuantity(count - rows.length, "more row")}, not named here.</p>
      )}
    </>
  );
}
