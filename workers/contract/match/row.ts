import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import type { StoredRow } from "../../../sink/encoding/line.ts";
import { type CheckedFilters, listDetailFilters, listFilterValues } from "../filters.ts";
import { isJsonObject, parseJson } from "../json.ts";
import { decodeText, foldCase, mapJsonStrings } from "./decode.ts";
import { hasValueAtPath } from "./detail-path.ts";
import { createMentionPattern, normalizeForMentions } from "./mentions.ts";

export type RowPredicate = (row: StoredRow) => boolean;

const EXACT_COLUMNS = { id: 0, actor: 2, action: 3, target: 5, via: 7 } as const;

/** The definition of the filters. A store may narrow its candidates first, but must keep every row that this accepts. */
export function createRowPredicate(filters: CheckedFilters): RowPredicate {
  const { folder, actionPrefix, search, mentions } = filters;
  const predicates: RowPredicate[] = [];
  for (const [name, index] of Object.entries(EXACT_COLUMNS)) {
    const values = new Set<string | null>(listFilterValues(filters[name as keyof typeof EXACT_COLUMNS]));
    if (values.size > 0) predicates.push((row) => values.has(row[index]));
  }
  if (actionPrefix !== undefined) predicates.push((row) => getText(row[3]).startsWith(actionPrefix));
  if (folder !== undefined) predicates.push((row) => `${getText(row[4])}/`.startsWith(`${folder}/`));
  if (search !== undefined) predicates.push(createSearchPredicate(search));
  if (mentions !== undefined) predicates.push(createMentionsPredicate(mentions));
  const paths = listDetailFilters(filters);
  if (paths.length > 0) predicates.push((row) => matchesPaths(getText(row[8]), paths));
  return (row) => predicates.every((predicate) => predicate(row));
}

/** A column is null, or in a table that was recreated without its types, possibly a number. */
const getText = (column: unknown): string => String(column ?? "");

/** It looks in each value as readers are shown it, and again with the JSON inside it decoded. */
function createSearchPredicate(search: string): RowPredicate {
  const needle = foldCase(search);
  const containsNeedle = (text: string): boolean => foldCase(text).includes(needle);
  const matchesText = (text: string, decodeOnce = (value: string): string => value): boolean =>
    text.includes("\\")
      ? containsNeedle(decodeOnce(text)) || containsNeedle(decodeText(text, false))
      : containsNeedle(text);
  return ([, , actor, action, , target, , , detail]) =>
    [actor, action, target].some((column) => matchesText(getText(column))) ||
    matchesText(getText(detail), mapJsonStrings);
}

function createMentionsPredicate(identifier: string): RowPredicate {
  const pattern = createMentionPattern(identifier);
  return ([id, , actor, action, folder, target, , via, detail]) =>
    [id, actor, action, folder, target, via, detail].some((column) =>
      pattern.test(normalizeForMentions(getText(column))),
    );
}

function matchesPaths(detail: string, paths: { steps: string[]; value: string }[]): boolean {
  // Plain SQL can store invalid JSON, or JSON that is nested too deeply to traverse.
  const isMatch = tryOrNull(() => {
    const parsed = parseJson(detail);
    return isJsonObject(parsed) && paths.every(({ steps, value }) => hasValueAtPath(parsed, steps, value));
  });
  return isMatch === true;
}
