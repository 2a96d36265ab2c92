import type { Filters } from "../../client/client.ts";
import type { Filter } from "../../contract/reads.ts";
import { REFRESH_MS } from "../load.ts";

export const COLUMN_LABELS: Record<Filter, string> = {
  actor: "Actor",
  action: "Action",
  folder: "Folder",
  target: "Target",
  id: "Row id",
  via: "Via token",
};
export const COLUMNS = Object.keys(COLUMN_LABELS) as Filter[];

const { actor, action, ...otherLabels } = COLUMN_LABELS;
export const FILTER_LABELS = {
  search: "Search",
  mentions: "Mentions",
  actor,
  action,
  actionPrefix: "Action starts with",
  ...otherLabels,
};
export const DETAIL_PREFIX = "detail.";

export type LogWindow = { since: string | undefined; until: string | undefined };

/** The URL's parameters, named as in the API. The server validates the values and names any invalid field. */
export type LogView = LogWindow & { order: "asc" | undefined; filters: Record<string, string[]> };

export function parseView(query: URLSearchParams): LogView {
  const filters: LogView["filters"] = {};
  for (const [name, value] of query) {
    const isFilter = name.startsWith(DETAIL_PREFIX) || (Object.hasOwn(FILTER_LABELS, name) && value !== "");
    if (isFilter) filters[name] = [...(filters[name] ?? []), value];
  }
  return {
    since: query.get("since") || undefined,
    until: query.get("until") || undefined,
    order: query.get("order") === "asc" ? "asc" : undefined,
    filters,
  };
}

export const getWindow = ({ since, until }: LogWindow): LogWindow => ({ since, until });
export const isFiltered = ({ filters }: LogView): boolean => Object.keys(filters).length > 0;

/** Returns the window and filters of `view`, without its order. */
export const toRowQuery = (view: LogView): LogWindow & Filters => ({ ...getWindow(view), ...view.filters });
export const toRouteParams = ({ filters, ...rest }: LogView) => ({ ...rest, ...filters });

/** Each request counts its whole window and D1 bills per row read, so larger windows are polled less often. */
export const getRefreshMs = (rowCount = 0): number => REFRESH_MS * Math.min(20, 1 + Math.floor(rowCount / 20_000));
