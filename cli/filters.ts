import { quoteText } from "../workers/contract/errors.ts";
import { type CheckedFilters, FiltersSchema } from "../workers/contract/filters.ts";
import { checkQuery } from "../workers/contract/query.ts";
import { CliError } from "./errors.ts";
import { warn } from "./terminal.ts";

export interface FilterOptions {
  id?: string;
  actor?: string[];
  action?: string[];
  folder?: string;
  target?: string[];
  via?: string;
  actionPrefix?: string;
  search?: string;
  mentions?: string;
  /** Each is `path=value`. */
  detail?: string[];
}

/** Validates the options of `withFilters`, and returns them as API filters. */
export function parseFilterOptions(options: FilterOptions): CheckedFilters {
  const parameters = new URLSearchParams();
  for (const name of [
    "id",
    "actor",
    "action",
    "folder",
    "target",
    "via",
    "actionPrefix",
    "search",
    "mentions",
  ] as const)
    for (const value of [options[name] ?? []].flat()) parameters.append(name, value);
  for (const pair of options.detail ?? []) {
    const separatorIndex = pair.indexOf("=");
    if (separatorIndex < 0)
      throw new CliError(`--detail ${quoteText(pair)} needs a path and a value, as in ip=203.0.113.7.`);
    parameters.append(`detail.${pair.slice(0, separatorIndex)}`, pair.slice(separatorIndex + 1));
  }
  return checkQuery(FiltersSchema, parameters);
}

/** Warns if a filter value contains a wildcard character. Call it when no row matched. */
export function warnAboutWildcards(options: FilterOptions): void {
  const { action = [], actor = [], target = [], actionPrefix = "", search = "", mentions = "" } = options;
  const [pattern] = [...action, ...actor, ...target, actionPrefix, search, mentions].filter((text) =>
    /[*%]/.test(text),
  );
  if (pattern === undefined) return;
  const prefix = action.includes(pattern) && /^([^*%]+)[*%]$/.exec(pattern)?.[1];
  const fix = prefix
    ? `Try --action-prefix ${quoteText(prefix)}.`
    : "--search finds part of a value, with no wildcard.";
  warn(`${quoteText(pattern)} was taken as plain text, not as a pattern. ${fix}`);
}
