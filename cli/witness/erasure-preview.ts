import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient, AuditRow } from "../../workers/client/client.ts";
import type { ErasureRequest } from "../../workers/contract/erasure.ts";
import { type CheckedFilters, COLUMN_FILTERS, listDetailFilters } from "../../workers/contract/filters.ts";
import { isJsonObject, stringifyJson } from "../../workers/contract/json.ts";
import { decodeText } from "../../workers/contract/match/decode.ts";
import { createMentionPattern, normalizeForMentions } from "../../workers/contract/match/mentions.ts";
import { formatTable, Progress } from "../terminal.ts";

// The preview that `erase` prints before its prompt, so that the user can notice a filter that is too broad.

/** Maximum number of distinct values that are collected, of each kind. */
const MAX_COLLECTED = 10_000;
const SHOWN_VALUES_PER_FIELD = 10;
const SHOWN_FIELDS = 30;
const SAMPLE_ROW_COUNT = 5;
const EXCERPT_LENGTH = 100;

type FieldValue = [field: string, value: string];

export interface ErasurePreview {
  rowCount: number;
  days: Set<string>;
  /** The number of rows with each value that matched a filter, by the JSON of its `FieldValue`. */
  matchCounts: Map<string, number>;
  /** False if there were more than `MAX_COLLECTED` such values. */
  hasEveryValue: boolean;
  sampleRows: AuditRow[];
  /** The rows' actors and targets, and the strings in their details. */
  names: Set<string>;
  detailTexts: Set<string>;
}

/** Reads every row that `request` matches now. */
export async function readErasurePreview(client: AuditClient, request: ErasureRequest): Promise<ErasurePreview> {
  const { filters, since, until } = request;
  const pattern = filters.mentions === undefined ? null : createMentionPattern(filters.mentions);
  const preview: ErasurePreview = {
    rowCount: 0,
    days: new Set(),
    matchCounts: new Map(),
    hasEveryValue: true,
    sampleRows: [],
    names: new Set(),
    detailTexts: new Set(),
  };
  using progress = new Progress();
  for await (const row of client.rows({ ...filters, since: since ?? undefined, until, limit: 1000 })) {
    preview.rowCount++;
    preview.days.add(row.at.slice(0, 10));
    const detailValues = [...listDetailValues(row.detail, "detail")];
    let hasNewValue = false;
    for (const key of new Set(
      findMatchedValues(row, detailValues, filters, pattern).map((pair) => stringifyJson(pair)),
    )) {
      const count = preview.matchCounts.get(key) ?? 0;
      hasNewValue ||= count === 0;
      if (count > 0 || preview.matchCounts.size < MAX_COLLECTED) preview.matchCounts.set(key, count + 1);
      else preview.hasEveryValue = false;
    }
    // A row that matched in a new way is a more informative sample.
    if (preview.sampleRows.length < SAMPLE_ROW_COUNT) preview.sampleRows.push(row);
    else if (hasNewValue) preview.sampleRows = [...preview.sampleRows.slice(1), row];
    if (preview.names.size < MAX_COLLECTED) preview.names.add(row.actor).add(row.target ?? row.actor);
    for (const [field, value] of preview.detailTexts.size < MAX_COLLECTED ? detailValues : [])
      if (!field.endsWith(KEY_SUFFIX)) preview.detailTexts.add(value);
    progress.update(() => `Found ${formatQuantity(preview.rowCount, "row")}`);
  }
  return preview;
}

const KEY_SUFFIX = " (a name)";

/** Yields each member name and each primitive value in `value`, with its path. Array indexes are left out. */
function* listDetailValues(value: unknown, path: string): Generator<FieldValue> {
  if (Array.isArray(value)) for (const element of value) yield* listDetailValues(element, path);
  else if (isJsonObject(value)) {
    for (const [name, member] of Object.entries(value)) {
      yield [path + KEY_SUFFIX, name];
      yield* listDetailValues(member, `${path}.${name}`);
    }
  } else if (value !== null) yield [path, typeof value === "string" ? value : stringifyJson(value)];
}

function findMatchedValues(
  row: AuditRow,
  detailValues: FieldValue[],
  filters: CheckedFilters,
  mentionPattern: RegExp | null,
): FieldValue[] {
  const columns = COLUMN_FILTERS.map((name): FieldValue => [name, row[name] ?? ""]);
  const isFiltered = ([name]: FieldValue): boolean =>
    name in filters || (name === "action" && filters.actionPrefix !== undefined);
  const mentions = [...columns, ...detailValues].flatMap(([field, value]): FieldValue[] => {
    const index = mentionPattern ? normalizeForMentions(value).search(mentionPattern) : -1;
    return index < 0
      ? []
      : [[field, value.length > EXCERPT_LENGTH ? getExcerpt(decodeText(value, true), index) : value]];
  });
  const paths = listDetailFilters(filters).map(({ steps, value }): FieldValue => [`detail.${steps.join(".")}`, value]);
  return [...columns.filter(isFiltered), ...paths, ...mentions];
}

/** Returns at most `EXCERPT_LENGTH` characters of `text`, starting shortly before `index`. */
function getExcerpt(text: string, index = 0): string {
  const start = Math.max(0, index - EXCERPT_LENGTH / 4);
  const end = start + EXCERPT_LENGTH;
  return `${start > 0 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

export function formatErasurePreview({ matchCounts, hasEveryValue, sampleRows, rowCount }: ErasurePreview): string {
  const matches = [...matchCounts]
    .map(([key, count]) => ({ pair: JSON.parse(key) as FieldValue, count }))
    .sort((a, b) => b.count - a.count);
  const byField = [...Map.groupBy(matches, ({ pair }) => pair[0]).values()];
  const shown = byField.slice(0, SHOWN_FIELDS).flatMap((fieldMatches) => fieldMatches.slice(0, SHOWN_VALUES_PER_FIELD));
  const omittedCount = matches.length - shown.length;
  const omitted = `and ${hasEveryValue ? "" : "more than "}${formatQuantity(omittedCount, "other value")}. \`log\` with the same filters shows every row.`;
  return [
    "The values that matched:",
    formatTable([["Field", "Rows", "Value"], ...shown.map(({ pair, count }) => [getExcerpt(pair[0]), count, pair[1]])]),
    ...(omittedCount > 0 ? [omitted] : []),
    sampleRows.length < rowCount ? "\nSome of the rows:" : "\nThe rows:",
    formatTable(
      sampleRows.map(({ at, actor, action, folder, target, detail }) => [
        at,
        ...[actor, action, folder ?? "-", target ?? "-"].map((text) => getExcerpt(text)),
        detail === null ? "" : getExcerpt(stringifyJson(detail)),
      ]),
    ),
    "",
  ].join("\n");
}
