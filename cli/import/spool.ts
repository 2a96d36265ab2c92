import { createHash } from "node:crypto";
import { formatTime } from "../../sink/encoding/days.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { BODY_MAX_BYTES, POST_MAX_ROWS } from "../../workers/contract/limits.ts";
import type { RowBody } from "./columns.ts";
import { DuplicateCounter } from "./duplicates.ts";
import type { ForgedRowTest } from "./forged.ts";
import { generateId, getIdKey, getSortPrefix, setSortPrefix } from "./ids.ts";
import { RowOrder } from "./order.ts";
import { Rejections } from "./rejections.ts";
import type { CheckedRow } from "./row.ts";
import { type Extent, ScratchFile } from "./scratch-file.ts";
import { InputError, type Origin } from "./source.ts";
import type { StoredRowIndex } from "./stored-rows.ts";

/** Half the body limit, which leaves room for the row that exceeds it and limits the Worker's memory use. */
const BATCH_BYTES = BODY_MAX_BYTES / 2;

/** With `isStored`, the log already has the row, perhaps under another sort prefix, and it must not be sent. */
export type ReadyRow = { row: RowBody & { id: string }; origin: Origin; isStored: boolean };
type RowForm = Pick<CheckedRow, "id" | "hash" | "body">;
type Entry = [row: CheckedRow, origin: Origin, past: RowForm | null];
type SpooledRow = { index: number; occurrence: number; row: CheckedRow; origin: Origin; past: RowForm | null };
type Batch = { extent: Extent; firstIndex: number };

const STATE = { new: 0, stored: 1, omitted: 2 } as const;

/**
 * Buffers the validated rows on disk, so that the file is read once, may be a pipe, and cannot change before it is
 * sent.
 */
export class Spool implements Disposable {
  readonly file = new ScratchFile();
  readonly rejections: Rejections;
  readonly #order = new RowOrder();
  readonly #lookupTimes: number[] = [];
  readonly #duplicates = new DuplicateCounter();
  readonly #batches: Batch[] = [];
  /**
   * An identical row with no time and no id may be another event in another file, so its id depends on all such rows.
   */
  readonly #untimedRowsHash = createHash("sha256");
  #buffered = { entries: [] as string[], bytes: 0 };
  #occurrences: Int32Array = new Int32Array();
  /** One `STATE` per row. */
  #states = new Uint8Array();
  #rowCount = 0;
  #asNew = false;

  constructor(rejectsPath?: string) {
    this.rejections = new Rejections(this.file, rejectsPath);
  }

  [Symbol.dispose](): void {
    this.file[Symbol.dispose]();
  }

  /** With `--as-new`, `past` is the same row as an import without it would store it. */
  add(row: CheckedRow, { line, record, text }: Origin, past: CheckedRow | null): void {
    this.#duplicates.add(this.file, row, record ?? line);
    if (row.time === null) this.#untimedRowsHash.update(row.hash, "hex");
    this.#order.add(row.time ?? Number.NaN, row.id === null ? row.hash : null);
    // The server compares a moved row exactly.
    if (row.time !== null && !("moved" in row.body))
      for (const time of new Set([Math.floor(row.time), Date.parse((row.body.at ?? row.body.occurredAt) as string)]))
        this.#lookupTimes.push(time);
    this.#asNew = row.body.at === undefined;
    const origin = { line, record, text: this.rejections.rejectsPath === undefined ? "" : text };
    const pastRow = past && { id: past.id, hash: past.hash, body: past.id === null ? past.body : { at: past.body.at } };
    const entry = JSON.stringify([row, origin, pastRow] satisfies Entry);
    this.#buffered.bytes += Buffer.byteLength(entry);
    this.#rowCount++;
    if (this.#buffered.entries.push(entry) === POST_MAX_ROWS || this.#buffered.bytes >= BATCH_BYTES) this.#endBatch();
  }

  /** Call it after the last `add`. Rejects each row that repeats an earlier id with different content. */
  finish(): void {
    this.#endBatch();
    this.#occurrences = this.#duplicates.count(this.file);
    this.#states = new Uint8Array(this.#rowCount);
    if (this.#occurrences.every((occurrence) => occurrence >= 0)) return;
    for (const { occurrence, origin } of this.#readRows()) {
      const message = `The id is also on ${origin.record ? "record" : "line"} ${-occurrence}, with other content. If the column is not a row's own id, add --map id=`;
      if (occurrence < 0) this.rejections.addRow(new InputError(message), origin);
    }
  }

  /** Returns the sorted times, in epoch milliseconds, at which the log may already have the rows. */
  getLookupTimes(): Float64Array {
    return Float64Array.from(this.#lookupTimes).sort();
  }

  /** Rejects each row that would be sent and may be an export's copy of a forged row. Call it after `matchStoredRows`. */
  rejectForgedRows(isForged: ForgedRowTest): void {
    for (const { index, occurrence, row, origin } of this.#readRows()) {
      const id = row.inputId ?? row.formerId;
      if (id === undefined || row.time === null || occurrence !== 0 || this.#states[index] !== STATE.new) continue;
      if (!isForged(id, formatTime(Math.floor(row.time)))) continue;
      this.#states[index] = STATE.omitted;
      const message = `The row ${quoteText(id)} was inserted or changed by tampering, so this copy may be forged. Remove it, or delete its id to record it anyway.`;
      this.rejections.addRow(new InputError(message), origin);
    }
  }

  /** Marks the rows that the log already has. Matches by id go first, so that a match by content cannot take their rows. */
  matchStoredRows(stored: StoredRowIndex): void {
    if (stored.rowCount === 0) return;
    this.#markMatches(({ id, hash, body }, occurrence, isPast) =>
      id === null || isPast
        ? stored.matchId(id ?? generateId(hash, occurrence, ""), body)
        : stored.matchIdAndContent(id, body),
    );
    this.#markMatches(({ id, body }) => (id === null ? stored.matchContent(body) : null));
  }

  /**
   * Yields one batch per request. Omits a row that repeats an earlier id, whose past form is stored, or whose id key is
   * in `erased`.
   */
  *readBatches(erased: ReadonlySet<string> = new Set()): Generator<ReadyRow[]> {
    const fileHex = this.#untimedRowsHash.copy().digest("hex");
    // New rows get the time of their request, so they are one group, and are sent oldest first.
    this.#order.assignPrefixes(this.#asNew);
    const isReversed = this.#asNew && this.#order.isNewestFirst;
    for (const batch of isReversed ? this.#batches.toReversed() : this.#batches) {
      const rows: ReadyRow[] = [];
      for (const { index, occurrence, row, origin, past } of this.#readRows([batch])) {
        if (this.#states[index] === STATE.omitted || (occurrence !== 0 && row.inputId !== null)) continue;
        const baseId =
          row.id ?? generateId(row.hash, occurrence, row.time === null && row.inputId === null ? fileHex : "");
        const pastId = past && (past.id ?? generateId(past.hash, occurrence, ""));
        const formerId = row.formerId?.startsWith("aud_") ? row.formerId : null;
        if (erased.size > 0 && [baseId, pastId, formerId].some((id) => id && erased.has(getIdKey(id)))) continue;
        const prefix = this.#order.getPrefix(index);
        const id = prefix === null ? baseId : setSortPrefix(baseId, prefix);
        rows.push({ row: { id, ...row.body }, origin, isStored: this.#states[index] === STATE.stored });
      }
      if (rows.length > 0) yield isReversed ? rows.reverse() : rows;
    }
  }

  /** `findStoredId` returns the id of the stored row that one form of a row matches, or null. */
  #markMatches(findStoredId: (form: RowForm, occurrence: number, isPast: boolean) => string | null): void {
    for (const { index, occurrence, row, past } of this.#readRows()) {
      const isRepeatedId = occurrence !== 0 && row.inputId !== null;
      if (this.#states[index] !== STATE.new || isRepeatedId || row.time === null || "moved" in row.body) continue;
      if (past && findStoredId(past, occurrence, true) !== null) {
        this.#states[index] = STATE.omitted;
        continue;
      }
      const storedId = findStoredId(row, occurrence, false);
      if (storedId === null) continue;
      this.#states[index] = STATE.stored;
      if (row.id === null && !this.#asNew) this.#order.setStoredPrefix(index, getSortPrefix(storedId));
    }
  }

  *#readRows(batches: Batch[] = this.#batches): Generator<SpooledRow> {
    for (const { extent, firstIndex } of batches) {
      const [json = "[]"] = this.file.readEach([extent]);
      for (const [offset, [row, origin, past]] of (JSON.parse(json) as Entry[]).entries()) {
        const index = firstIndex + offset;
        yield { index, occurrence: this.#occurrences[index] as number, row, origin, past };
      }
    }
  }

  #endBatch(): void {
    const { entries } = this.#buffered;
    this.#batches.push({
      extent: this.file.append(`[${entries.join()}]`),
      firstIndex: this.#rowCount - entries.length,
    });
    this.#buffered = { entries: [], bytes: 0 };
  }
}
