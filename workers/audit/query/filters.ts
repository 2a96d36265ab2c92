import sql, { join, raw, type Sql } from "sql-template-tag";
import { type CheckedFilters, listDetailFilters, listFilterValues } from "../../contract/filters.ts";
import { foldCase } from "../../contract/match/decode.ts";
import { isArrayIndex, parseDecimal } from "../../contract/match/detail-path.ts";
import { normalizeForMentions } from "../../contract/match/mentions.ts";
import { createRowPredicate, type RowPredicate } from "../../contract/match/row.ts";
import { isInList } from "../json-lists.ts";
import { isInAnyFolder } from "../read-scope.ts";

// Narrows the candidates of the filters in SQL. A caller's text is never a LIKE or GLOB pattern.

export type IndexedColumn = "id" | "target" | "actor";

export interface CompiledFilters {
  /** True of every matching row. */
  conditions: Sql[];
  /** Decides among the rows that meet `conditions`. Null if they all match. */
  isMatch: RowPredicate | null;
}

const SEARCHED_TEXT = raw("concat_ws(' ', actor, action, target, detail)");
const MENTIONED_TEXT = raw("concat_ws(' ', id, actor, action, folder, target, via, detail)");
/** The characters outside ASCII that `foldCase` turns into ASCII, or removes after an `i`. A unit test derives this list. */
export const FOLDS_TO_ASCII = "\u00df\u0130\u0131\u0149\u017f\u0307\u037e\u1e9a\u1e9e\u1fef\u212a\ufb00-\ufb06";

/**
 * Converts `filters` to SQL conditions. A unary plus disables every index except those of `id` and `indexed`: with
 * another index, SQLite might read and sort all the matches to find the first few.
 */
export function compileFilters(filters: CheckedFilters, indexed: IndexedColumn | null = null): CompiledFilters {
  const { folder, actionPrefix, search, mentions } = filters;
  const exact = (["id", "actor", "action", "target", "via"] as const).flatMap((column) =>
    filters[column] === undefined
      ? []
      : isAnyOf(raw(column === indexed || column === "id" ? column : `+${column}`), listFilterValues(filters[column])),
  );
  if (actionPrefix !== undefined) exact.push(sql`instr(action, ${actionPrefix}) = 1`);
  if (folder !== undefined) exact.push(isInAnyFolder([folder]));

  const approximate = listDetailFilters(filters).map(({ steps, value }) => mayHaveValueAtPath(steps, value));
  if (search !== undefined) approximate.push(mayContainFolded(SEARCHED_TEXT, foldCase(search)));
  if (mentions !== undefined) {
    // Any run of white space or plus signs may stand between its words.
    const needle = normalizeForMentions(mentions).trim().replace(/\s+/g, "\n");
    approximate.push(sql`(${mayContainFolded(MENTIONED_TEXT, needle)} OR instr(${MENTIONED_TEXT}, '%'))`);
  }
  return {
    conditions: [...exact, ...approximate],
    isMatch: approximate.length > 0 ? createRowPredicate(filters) : null,
  };
}

export const isAnyOf = (column: Sql, values: string[]): Sql =>
  values.length === 1 ? sql`${column} = ${values[0]}` : isInList(column, values);

/** Returns the longest run of printable ASCII in `text` that only a `\u` escape can spell differently in JSON. */
const findLongestLiteral = (text: string): string =>
  text.split(/[^ -~]|["\\/]/).reduce((longest, run) => (run.length > longest.length ? run : longest));

const hasUnicodeEscape = (text: Sql): Sql => sql`instr(${text}, '\\u')`;

/** `length` and GLOB stop at a NUL, so text with one always passes. */
function mayContainFolded(text: Sql, needle: string): Sql {
  const isNotAscii = sql`octet_length(${text}) <> length(${text})`;
  const containsLiteral = sql`(instr(lower(${text}), ${findLongestLiteral(needle)})
    OR (${isNotAscii} AND (${text} GLOB '*[${raw(FOLDS_TO_ASCII)}]*' OR instr(${text}, char(0)))))`;
  const isCandidate = /[^\0-\x7f]/.test(needle) ? sql`(${isNotAscii} AND ${containsLiteral})` : containsLiteral;
  return sql`(${isCandidate} OR ${hasUnicodeEscape(text)})`;
}

function mayHaveValueAtPath(steps: string[], value: string): Sql {
  const lastName = steps.findLast((step) => !isArrayIndex(step)) ?? "";
  const digits = parseDecimal(value)?.digits;
  const containsValue =
    digits === undefined
      ? sql`instr(detail, ${findLongestLiteral(value)})`
      : sql`instr(replace(detail, '.', ''), ${digits})`;
  const conditions = [sql`instr(detail, ${findLongestLiteral(lastName)})`, containsValue];
  return sql`(${join(conditions, " AND ")} OR ${hasUnicodeEscape(raw("detail"))})`;
}
