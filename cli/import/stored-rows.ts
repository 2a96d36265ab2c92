import { DatabaseSync } from "node:sqlite";
import { isDeepStrictEqual } from "node:util";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { formatTime } from "../../sink/encoding/days.ts";
import { parseLines, type StoredRow } from "../../sink/encoding/line.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { isJsonObject, parseJson, stringifyJson } from "../../workers/contract/json.ts";
import type { NameLists } from "../../workers/contract/redact/names.ts";
import { redactTarget } from "../../workers/contract/redact/target.ts";
import { STATUS_WORD } from "../../workers/contract/redact/values.ts";
import { REDACTED, redact } from "../../workers/contract/redact.ts";
import { exportRows } from "../export/export-rows.ts";
import type { RowBody } from "./columns.ts";
import { getIdKey, isGeneratedId } from "./ids.ts";

/** A row that was recorded as new can have an `at` before its `occurredAt`, after a wrong clock or time zone. */
const CLOCK_SKEW_MS = 86_400_000;

type IndexedRow = { rowid: number; id: string; at: string; via: string | null; event: string; detail: string | null };

/**
 * The log's rows that share a time with a row of the file, in a temporary database on disk. The server can match only
 * an exact id and content, but a sort prefix depends on the file, and content on the version that imported the row.
 */
export class StoredRowIndex implements Disposable {
  readonly #database = new DatabaseSync("");
  readonly #statements = this.#database.createTagStore();
  readonly #names: NameLists;
  rowCount = 0;

  constructor(names: NameLists) {
    this.#names = names;
    this.#database.exec(`
      CREATE TABLE rows (key TEXT, id TEXT, at TEXT, via TEXT, event TEXT, detail TEXT, is_matched INT DEFAULT 0);
      CREATE INDEX by_key ON rows (key);
      CREATE INDEX by_event ON rows (event, at) WHERE NOT is_matched;
      BEGIN`);
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }

  /** `times` is sorted, in epoch milliseconds. With `asNew`, a row also counts by `occurredAt`, however late it was stored. */
  async load(client: AuditClient, times: Float64Array, asNew: boolean): Promise<void> {
    const [oldest, newest] = [times[0], times.at(-1)];
    if (oldest === undefined || newest === undefined) return;
    const window = asNew
      ? { since: getEarliestAt(oldest) }
      : { since: formatTime(oldest), until: formatTime(newest + 1) };
    const hasTime = (time: string | null): boolean => time !== null && includesSorted(times, Date.parse(time));
    for await (const { bytes } of exportRows(client, { ...window, format: "canonical" }))
      for (const row of parseLines(bytes)) if (hasTime(row[1]) || (asNew && hasTime(row[6]))) this.#insert(row);
  }

  /** Returns the stored id that equals `id` apart from a sort prefix. The row must have `body.at`, if there is one. */
  matchId(id: string, { at }: RowBody): string | null {
    const row = this.#getByKey(id);
    return row && (at === undefined || at === row.at) ? this.#markMatched(row) : null;
  }

  /** Returns `id` if its stored row is the same event as `body`. */
  matchIdAndContent(id: string, body: RowBody): string | null {
    const row = this.#getByKey(id);
    return row?.id === id && row.event === getEventKey(body) && isSameEvent(row, body) ? this.#markMatched(row) : null;
  }

  /** Returns the generated id of an unmatched row that is `body` under other redaction rules. Call it after every `matchId`. */
  matchContent(body: RowBody): string | null {
    const [event, at] = [getEventKey(body), body.at];
    const isRedacted = Number(`${body.target} ${body.detail}`.includes(REDACTED));
    const candidates =
      at === undefined
        ? this.#statements.all`SELECT rowid, * FROM rows WHERE NOT is_matched AND event = ${event}
            AND (${isRedacted} OR instr(detail, ${REDACTED}))`
        : this.#statements.all`SELECT rowid, * FROM rows WHERE NOT is_matched AND event = ${event} AND at = ${at}
            AND (${isRedacted} OR instr(detail, ${REDACTED}))`;
    const row = (candidates as IndexedRow[]).find((stored) => isGeneratedId(stored.id) && isSameEvent(stored, body));
    return row ? this.#markMatched(row) : null;
  }

  /** Stores the row as today's rules would redact it. */
  #insert([id, at, actor, action, folder, target, occurredAt, via, detail]: StoredRow): void {
    const event = getEventKey({ actor, action, folder, occurredAt, target: redactTarget({ target }, this.#names) });
    const redacted = detail && tryOrNull(() => stringifyJson(redact(parseDetail(detail), this.#names)));
    this.#statements.run`INSERT INTO rows VALUES (${getIdKey(id)}, ${id}, ${at}, ${via}, ${event}, ${redacted}, 0)`;
    this.rowCount++;
  }

  #getByKey(id: string): IndexedRow | undefined {
    return this.#statements.get`SELECT rowid, * FROM rows WHERE key = ${getIdKey(id)}` as IndexedRow | undefined;
  }

  #markMatched({ rowid, id }: IndexedRow): string {
    this.#statements.run`UPDATE rows SET is_matched = 1 WHERE rowid = ${rowid}`;
    return id;
  }
}

/** Returns the earliest `at` of a row that was recorded as new with an `occurredAt` of `time` or later. */
export const getEarliestAt = (time: number): string =>
  formatTime(Math.max(0, Math.min(time, Date.now()) - CLOCK_SKEW_MS));

const getEventKey = (row: Partial<Record<keyof RowBody, string | null | undefined>>): string =>
  JSON.stringify([row.actor, row.action, row.folder, row.target, row.occurredAt]);

const parseDetail = (text: string | null | undefined) => parseJson(text ?? "{}") as Record<string, unknown>;

/** Compares `at`, `via` and `detail`. Version 0.1.0 dropped null columns, so `stored` may lack those. */
function isSameEvent(stored: IndexedRow, body: RowBody): boolean {
  if (body.at !== undefined && (body.at !== stored.at || (body.via ?? null) !== stored.via)) return false;
  const storedDetail = parseDetail(stored.detail);
  const entries = Object.entries(parseDetail(body.detail));
  const kept = entries.filter(([name, value]) => value !== null || Object.hasOwn(storedDetail, name));
  return isSameValue(storedDetail, Object.fromEntries(kept));
}

/** No version redacted these, so they never match a stored `REDACTED`. */
const NEVER_REDACTED = new RegExp(`^(?:(?:${STATUS_WORD})\\b|\\d?$)`, "i");
/** A redacted value of a `name: value` pair in text. */
const REDACTED_PAIR_VALUE = /(?<=[:=] ?["']?)\[redacted\]/;

/** Deep equality, except that `stored` may have `REDACTED` for a value that today's rules keep. */
function isSameValue(stored: unknown, input: unknown): boolean {
  if (isDeepStrictEqual(stored, input)) return true;
  if (stored === REDACTED) return typeof input !== "object" && !NEVER_REDACTED.test(String(input));
  if (typeof stored === "string" && typeof input === "string") return isSameText(stored, input);
  if (!(Array.isArray(stored) && Array.isArray(input)) && !(isJsonObject(stored) && isJsonObject(input))) return false;
  const inputValues = new Map(Object.entries(input));
  const entries = Object.entries(stored);
  return (
    entries.length === inputValues.size &&
    entries.every(([key, value]) => inputValues.has(key) && isSameValue(value, inputValues.get(key)))
  );
}

function isSameText(stored: string, input: string): boolean {
  const [prefix = "", ...literals] = stored.split(REDACTED_PAIR_VALUE);
  if (!input.startsWith(prefix)) return false;
  let offset = prefix.length;
  for (const [index, literal] of literals.entries()) {
    const start = index === literals.length - 1 ? input.length - literal.length : input.indexOf(literal, offset + 1);
    if (start <= offset || !input.startsWith(literal, start) || NEVER_REDACTED.test(input.slice(offset, start)))
      return false;
    offset = start + literal.length;
  }
  return offset === input.length;
}

function includesSorted(sorted: Float64Array, value: number): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === value;
}
