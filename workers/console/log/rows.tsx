import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isTime } from "../../../sink/encoding/days.ts";
import { type AuditRow, type Finding, stringifyJson } from "../../client/client.ts";
import { Fact } from "../components/page.tsx";
import { getColumnSyntax, Untrusted } from "../components/untrusted.tsx";
import { capitalize, formatLocalTime, formatPreciseTime } from "../format.ts";
import { buildDayHref } from "../route.ts";
import { useSession } from "../session.ts";
import { type ApplyFilters, getViewLinkProps } from "./filters.tsx";
import { FindingWarning, findFindingByRowId, findPossibleFinding } from "./findings.tsx";
import { buildLogHref } from "./links.ts";
import { COLUMN_LABELS, COLUMNS, type LogView, toRouteParams } from "./view.ts";

const TABLE_COLUMNS = ["actor", "action", "folder", "target"] as const;

interface Props {
  rows: AuditRow[];
  /** The open row, when it is not among `rows`. */
  pinned: AuditRow | undefined;
  findings: Finding[];
  view: LogView;
  apply: ApplyFilters;
  openId: string | undefined;
  onOpen(id: string | undefined): void;
}

export function RowTable({ rows, pinned, apply, ...rest }: Props): JSX.Element {
  const isAscending = rest.view.order === "asc";
  return (
    <table class="rows" aria-label="Rows">
      <thead>
        <tr>
          <th aria-sort={isAscending ? "ascending" : "descending"}>
            <a {...getViewLinkProps(rest.view, apply, { order: isAscending ? undefined : "asc" })}>
              Time (UTC), {isAscending ? "oldest" : "newest"} first
            </a>
          </th>
          {TABLE_COLUMNS.map((column) => (
            <th key={column}>{COLUMN_LABELS[column]}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {[...(pinned ? [pinned] : []), ...rows].map((row) => (
          <Row key={row.id} row={row} isPinned={row === pinned} {...rest} />
        ))}
      </tbody>
    </table>
  );
}

type RowProps = Omit<Props, "rows" | "pinned" | "apply"> & { row: AuditRow; isPinned: boolean };

function Row({ row, isPinned, findings, view, openId, onOpen }: RowProps): JSX.Element {
  const isOpen = row.id === openId;
  const namingFinding = findFindingByRowId(findings, row.id);
  const finding = namingFinding ?? findPossibleFinding(findings, row);
  const [summaryRow, detailRow] = [useRef<HTMLTableRowElement>(null), useRef<HTMLTableRowElement>(null)];
  useEffect(() => {
    // Scrolls the detail into view first, then the summary, which takes priority if both do not fit.
    for (const { current } of isOpen ? [detailRow, summaryRow] : []) current?.scrollIntoView({ block: "nearest" });
  }, [isOpen, isPinned]);
  return (
    <>
      <tr ref={summaryRow}>
        <td>
          <button
            type="button"
            class="disclose"
            aria-expanded={isOpen}
            onClick={() => onOpen(isOpen ? undefined : row.id)}
          >
            <Untrusted text={isTime(row.at) ? formatPreciseTime(row.at).replace(" UTC", "") : row.at} />
          </button>
          {namingFinding && <span class="suspect bad">{capitalize(namingFinding.kind)}</span>}
        </td>
        {TABLE_COLUMNS.map((column) => (
          <td key={column} class={column === "actor" && row.actor === "[redacted]" ? "unattributed" : ""}>
            {row[column] !== null && <Untrusted text={row[column]} as={getColumnSyntax(column)} />}
          </td>
        ))}
      </tr>
      {isOpen && (
        <tr ref={detailRow} class="detail-row">
          <td colSpan={5}>
            {isPinned && <p class="hint">This row is not on this page of the list. It is shown because it is open.</p>}
            {finding && <FindingWarning finding={finding} isNamed={finding === namingFinding} />}
            <RowDetail row={row} view={view} />
          </td>
        </tr>
      )}
    </>
  );
}

function RowDetail({ row, view }: Pick<RowProps, "row" | "view">): JSX.Element {
  const hasDayPage = useSession().caller.role !== "member" && isTime(row.at);
  const none = <span class="hint">None</span>;
  return (
    <dl class="facts">
      <Fact name="Recorded">
        <Time time={row.at} /> {hasDayPage && <a href={buildDayHref(row.at.slice(0, 10))}>The day's verdict</a>}
      </Fact>
      <Fact name="Occurred">{row.occurredAt === null ? none : <Time time={row.occurredAt} />}</Fact>
      {COLUMNS.map((name) => {
        const value = row[name];
        return (
          <Fact key={name} name={COLUMN_LABELS[name]}>
            {value ? (
              <a href={buildLogHref({ ...toRouteParams(view), [name]: value })} title="Show only rows with this value">
                <Untrusted text={value} as={getColumnSyntax(name)} />
              </a>
            ) : value === null ? (
              none
            ) : (
              <span class="hint">Empty</span>
            )}
          </Fact>
        );
      })}
      <Fact name="Detail">
        {row.detail === null ? (
          none
        ) : (
          <pre>
            <Untrusted text={typeof row.detail === "string" ? row.detail : stringifyJson(row.detail, 2)} as="quoting" />
          </pre>
        )}
      </Fact>
    </dl>
  );
}

function Time({ time }: { time: string }): JSX.Element {
  const local = formatLocalTime(time);
  return <Untrusted text={`${formatPreciseTime(time)}${local ? ` (${local})` : ""}`} />;
}
