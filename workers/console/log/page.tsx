import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type AuditClient, AuditError, type AuditRow, type Finding, type Integrity } from "../../client/client.ts";
import { AsyncContent, EmptyState } from "../components/feedback.tsx";
import { Pager } from "../components/lists.tsx";
import { Page, Redirect } from "../components/page.tsx";
import { Prose } from "../components/text.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { useLoad } from "../load.ts";
import { type Route, replaceLocation } from "../route.ts";
import { useSession } from "../session.ts";
import { CountsChart } from "./counts.tsx";
import { createApplyFilters, FilterForm, WindowPresets } from "./filters.tsx";
import { FindingWarning, findFindingByRowId, useOpenFindings } from "./findings.tsx";
import { IntegrityBlock } from "./integrity.tsx";
import { buildLogHref, buildRowHref } from "./links.ts";
import { RowTable } from "./rows.tsx";
import { getRefreshMs, getWindow, isFiltered, type LogView, parseView, toRouteParams, toRowQuery } from "./view.ts";
import { WindowTools } from "./window-tools.tsx";

const PAGE_SIZE = 50;

/** Looks up `id` in the whole log. Retries with whitespace trimmed, in case `id` was pasted. */
async function findRow(client: AuditClient, id: string): Promise<AuditRow | null> {
  const [row] = (await client.page({ id, limit: 1 })).rows;
  return row ?? (id.trim() && id.trim() !== id ? findRow(client, id.trim()) : null);
}

export function LogPage({ query }: Pick<Route, "query">): JSX.Element {
  const view = parseView(query);
  const [cursor, openId] = [query.get("cursor") || undefined, query.get("row") || undefined];
  const params = toRouteParams(view);
  const viewHref = buildLogHref(params);
  const form = useRef<HTMLFormElement>(null);
  const apply = createApplyFilters(form, view);
  const load = useLoad((client) => client.page({ ...toRowQuery(view), order: view.order, cursor, limit: PAGE_SIZE }), {
    key: `${viewHref} ${cursor}`,
    refreshMs: (page) => getRefreshMs(page?.integrity.entries),
  });
  const page = load.value;
  const findings = useOpenFindings();

  // All pages of a view have the same integrity block, so it stays visible while the next page loads.
  const lastIntegrity = useRef<{ viewHref: string; integrity: Integrity } | null>(null);
  if (page) lastIntegrity.current = { viewHref, integrity: page.integrity };
  const integrity = lastIntegrity.current?.viewHref === viewHref ? lastIntegrity.current.integrity : null;
  const refreshMs = getRefreshMs(integrity?.entries);
  useLayoutEffect(() => scrollTo(0, 0), [cursor]);

  // A row that the URL names by `id` or `row` is fetched separately if it is not on this page.
  const searchedId = view.filters.id?.[0];
  const requestedId = searchedId ?? openId;
  const offPageId = page?.rows.some(({ id }) => id === requestedId) === false ? requestedId : undefined;
  const offPageRow = useLoad(async (client) => (offPageId ? findRow(client, offPageId) : null), {
    key: `${offPageId}`,
    refreshMs,
  });

  // The table stays mounted during a load, so that its sort link keeps the focus. An error is shown above it.
  const rowsState = (
    <AsyncContent load={load} label="rows">
      {({ rows }) => rows.length === 0 && !searchedId && <NoRows view={view} />}
    </AsyncContent>
  );
  const hasRows = page ? page.rows.length > 0 : !load.error;
  return (
    <Page title="Log" aside={<WindowPresets view={view} apply={apply} />}>
      <FilterForm
        form={form}
        view={view}
        invalidField={load.error instanceof AuditError ? load.error.field : undefined}
        apply={apply}
      />
      {!searchedId && hasRows && <CountsChart view={view} refreshMs={refreshMs} />}
      <IntegrityBlock integrity={integrity} view={view} />
      <WindowTools view={view} apply={apply} refreshMs={refreshMs} />
      {query.has("found") && <p class="callout plain">This is the row with that id, in its own day.</p>}
      {findings.error && <p class="hint">The open findings could not be loaded, so a suspect row may have no mark.</p>}
      {offPageId && (
        <AsyncContent load={offPageRow} label="the row">
          {(row) =>
            row ? (
              searchedId && <Redirect to={buildRowHref(row, { found: "elsewhere" })} />
            ) : (
              <RowNotFound id={offPageId} findings={findings.value ?? []} />
            )
          }
        </AsyncContent>
      )}
      {load.error && rowsState}
      <div class="card flush">
        <RowTable
          rows={page?.rows ?? []}
          pinned={(!searchedId && offPageRow.value) || undefined}
          findings={findings.value ?? []}
          view={view}
          apply={apply}
          openId={openId}
          onOpen={(id) => replaceLocation(buildLogHref({ ...params, cursor, row: id }))}
        />
      </div>
      {!load.error && rowsState}
      <Pager key={viewHref} path="/log" params={{ ...params, cursor }} next={page?.next ?? null} />
    </Page>
  );
}

function RowNotFound({ id, findings }: { id: string; findings: Finding[] }): JSX.Element {
  const finding = findFindingByRowId(findings, id.trim());
  return (
    <>
      <p class="callout plain">
        <strong>No row with this id was found, at any time.</strong>
        <Untrusted text={id} />
      </p>
      {finding && <FindingWarning finding={finding} isNamed />}
    </>
  );
}

function NoRows({ view }: { view: LogView }): JSX.Element {
  const isMember = useSession().caller.role === "member";
  const allTimeLink = (view.since || view.until) && (
    <a href={buildLogHref({ ...toRouteParams(view), since: null, until: null })}>Search all time</a>
  );
  if (isFiltered(view)) {
    return (
      <EmptyState title="No row matches these filters.">
        Apart from Search, filters match exactly, and case and spaces count.
        <span class="actions">
          <a href={buildLogHref(getWindow(view))}>Clear the filters</a>
          {allTimeLink}
        </span>
      </EmptyState>
    );
  }
  if (allTimeLink)
    return <EmptyState title="There are no rows in this window.">{allTimeLink}, or choose another window.</EmptyState>;
  return (
    <EmptyState title="There are no rows yet.">
      {isMember ? (
        "Ask an owner to open a folder to you."
      ) : (
        <Prose text="Send events to `POST /api/audit`, or bring history in with `signpost-audit import FILE`." />
      )}
    </EmptyState>
  );
}
