import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { isJsonObject, stringifyJson } from "../json.ts";
import type { NameClassifier, NameKind } from "./names.ts";
import { isSecret, REDACTED } from "./values.ts";

// A SQL statement's bound parameters. Each takes the kind of the column that its placeholder is used with.

interface Placeholders {
  /** By zero-based index, and by name for a named placeholder. Plain placeholders are absent. */
  kinds: Map<string, NameKind>;
  count: number;
}

const STATEMENT_START = /\b(?:select|insert|replace|update|delete|alter|create)\s/i;
/** A string literal, a placeholder, an identifier that is not a table qualifier, or punctuation. */
const SQL_TOKEN = /\B'[^']*'|(\?\d{0,5}|\$\d{1,5}|%s|(?<![:\w])[:@$]\w+)|(\w+)(["`\]]?\.)?|[(),]/g;
const CLAUSE_KEYWORD = /^(?:where|and|or|from|set|on|limit|offset|having|returning)$/i;

export function readPlaceholders(text: string, classifyName: NameClassifier): Placeholders {
  const placeholders: Placeholders = { kinds: new Map(), count: 0 };
  const start = text.search(STATEMENT_START);
  if (start < 0) return placeholders;
  let kind: NameKind = "plain";
  /** The kinds in the last parenthesized list, which is the column list once `isInValues` is set. */
  let columnKinds: NameKind[] = [];
  let [depth, columnIndex, isInValues] = [0, 0, false];
  for (const [token, placeholder, identifier, qualifier] of text.slice(start).matchAll(SQL_TOKEN)) {
    if (placeholder) {
      const index = /^[?$]\d/.test(token) ? Number(token.slice(1)) - 1 : placeholders.count;
      placeholders.count = Math.max(placeholders.count, index + 1);
      const boundKind = isInValues ? (columnKinds[columnIndex] ?? kind) : kind;
      if (boundKind !== "plain")
        placeholders.kinds.set(`${index}`, boundKind).set(token.replace(/^\W/, ":"), boundKind);
    } else if (token === "(" && depth++ === 0) {
      columnIndex = 0;
      if (!isInValues) columnKinds = [];
    } else if (token === ")") depth--;
    else if (token === ",") {
      if (depth === 1) columnIndex++;
      if (depth === 0 && !isInValues) kind = "plain";
    } else if (CLAUSE_KEYWORD.test(token)) [kind, isInValues] = ["plain", false];
    else if (/^values$/i.test(token)) isInValues = depth === 0;
    else if (identifier && !qualifier && !isInValues) {
      const nameKind = /^identified$/i.test(token) ? "secret" : classifyName(token).kind;
      if (depth === 1) columnKinds[columnIndex] = nameKind;
      if (nameKind !== "plain") kind = nameKind;
    }
  }
  return placeholders;
}

/** One item of a printed list: its opening punctuation, its value and its closing punctuation. */
const LIST_ITEM = /^(\s?[[(]{0,2}["']?)(.*?)(["']?[\])]{0,2})$/s;

/** Redacts a comma-separated list. A value may contain commas, so the item count may differ from `count`. */
function redactPrintedList(list: string, { kinds, count }: Placeholders): string {
  const items = list.split(",");
  const indexes = [...items.keys()].filter((index) => kinds.has(`${index}`));
  const [first, last = 0] = [indexes[0], indexes.at(-1)];
  if (first === undefined) return list;
  // Fewer items than placeholders means that the list is truncated.
  if (items.length < count) return [...items.slice(0, first), REDACTED].join();
  if (items.length > count) {
    const masks = items.slice(first, last + 1).fill(REDACTED);
    return [...items.slice(0, first), ...masks, ...items.slice(last + 1 + items.length - count)].join();
  }
  const isBracketed = /^[[(]/.test(list);
  for (const index of indexes) {
    const item = items[index] as string;
    const [, open = "", value = item, close = ""] = (isBracketed && LIST_ITEM.exec(item)) || [];
    if (!item.includes(REDACTED) && isSecret(kinds.get(`${index}`) as NameKind, value))
      items[index] = open + REDACTED + close;
  }
  return items.join();
}

/** Drizzle's error message, whose list ends at the stack trace, or a query logger's bracketed list. */
const PRINTED_QUERY =
  /(.*?)(?:(?:\n|\\n)params: (.*?)(?=\n {1,8}at |\n[^\n]{0,80}Failed query|$)|(?:-- |\n\[)param(?:eter)?s: ([^\n]*))/gisy;

/** Redacts the secret parameters of each statement that `text` prints with its parameter list. */
export function redactPrintedQueries(text: string, classifyName: NameClassifier): string {
  // The strings inside JSON text are redacted after it is parsed.
  if (!/param(?:eter)?s: /i.test(text) || tryOrNull(() => JSON.parse(text))) return text;
  return text.replace(PRINTED_QUERY, (match, statement: string, bareList?: string, bracketedList?: string) => {
    const list = bareList ?? bracketedList ?? "";
    return (
      match.slice(0, match.length - list.length) + redactPrintedList(list, readPlaceholders(statement, classifyName))
    );
  });
}

/** Redacts the secrets in `parameters`: a list, a list of lists, an object by placeholder name, or a printed list. */
export function redactParameters(parameters: unknown, placeholders: Placeholders): unknown {
  if (placeholders.kinds.size === 0) return parameters;
  if (typeof parameters === "string") return redactPrintedList(parameters, placeholders);
  const redactGroup = (group: unknown): unknown => {
    if (typeof group !== "object" || group === null) return group;
    const isList = Array.isArray(group);
    const isBatch = isList && group === parameters && group.every((item) => Array.isArray(item) || isJsonObject(item));
    let isChanged = false;
    const entries = Object.entries(group).map(([key, value]) => {
      const kind = placeholders.kinds.get(isList ? key : key.replace(/^\W?/, ":")) ?? "plain";
      const text = typeof value === "string" ? value : stringifyJson(value);
      const redacted = isBatch ? redactGroup(value) : isSecret(kind, text) ? REDACTED : value;
      isChanged ||= !Object.is(redacted, value);
      return [key, redacted];
    });
    return !isChanged ? group : isList ? entries.map(([, value]) => value) : Object.fromEntries(entries);
  };
  return redactGroup(parameters);
}
