import { formatSealKey } from "../../sink/documents/object-keys.ts";
import { isExpired } from "../../sink/documents/report.ts";
import { openSeal, type Seal } from "../../sink/documents/seal.ts";
import { type Day, formatDay, getDayEnd, getDayStart } from "../../sink/encoding/days.ts";
import type { Lines, Window } from "../../sink/encoding/line.ts";
import type { Availability, RowSource } from "../../sink/segments/row-source.ts";
import type { Segment } from "../../sink/segments/segment.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { CliError } from "../errors.ts";
import { LineFile } from "./line-file.ts";

/**
 * A canonical export as a source of rows. The file does not say which window it was taken over, so
 * rows absent from its ends count as deleted only where the user's window says that it covers them.
 */
export class ExportFile implements RowSource {
  readonly kind = "file";
  readonly concurrency = 1;
  /** The times of its first and last rows. Null if it is empty. */
  readonly span: { first: string; last: string } | null = null;
  readonly #path: string;
  readonly #file: LineFile;
  readonly #chain: Chain;
  readonly #window: Window;
  readonly #readRanges: { day: Day; from: number; to: number }[] = [];

  constructor(path: string, chain: Chain, window: Window) {
    this.#path = path;
    this.#file = new LineFile(path);
    this.#chain = chain;
    this.#window = window;
    const [first] = this.#file.readLines(this.#file.start, this.#file.end);
    if (!first) return;
    if (!first.key)
      throw new CliError(
        `${path} is not a canonical export in UTF-8. Take one with \`signpost-audit export --format canonical\`.`,
      );
    const last = this.#file.readLastLine()?.key;
    if (!last) throw new CliError(`${path} is incomplete: its last line is not a complete row.`);
    this.span = { first: first.key[0], last: last[0] };
  }

  /** Whether the day lies within the export's span, wholly or in part. */
  overlapsDay(day: Day): boolean {
    return this.span !== null && this.span.first < getDayEnd(day) && this.span.last >= getDayStart(day);
  }

  /** Retention excuses a day's absence from the file, but not the absence of a part of it. */
  async getAvailability(day: Day): Promise<Availability> {
    return (await this.#coversDay(day)) ? "available" : this.overlapsDay(day) ? "missing" : "never-copied";
  }

  async #coversDay(day: Day): Promise<boolean> {
    const { since, until } = this.#window;
    const { first, last } = this.span ?? { first: "~", last: "" };
    if (first < getDayStart(day) && last >= getDayEnd(day)) return true;
    const seal = await this.#readSeal(day);
    // An export is taken at some moment, so nothing says that it has all of an unsealed day's checkpointed rows.
    if (!seal) return false;
    const { integrity, parts } = seal;
    if (integrity.entries === 0) return true;
    const mayBePurged = isExpired(this.#chain.report?.body, day) && !this.overlapsDay(day);
    const isStartRequired = since !== null && since <= getDayStart(day) && !mayBePurged;
    const isEndRequired = until !== null && until >= getDayEnd(day);
    return (
      (isStartRequired || first <= (integrity.oldest ?? "")) &&
      (isEndRequired || last >= (parts.at(-1)?.last?.[0] ?? ""))
    );
  }

  readSegment({ day, range: { since, until, after, through } }: Segment): Lines {
    const file = this.#file;
    const from = after ? file.findOffsetAfter(after) : since === null ? file.start : file.findOffsetAtTime(since);
    const to = through ? file.findOffsetAfter(through) : file.findOffsetAtTime(until as string);
    this.#readRanges.push({ day, from, to });
    return file.readCanonical(from, to);
  }

  /**
   * Counts the rows of days that were not checked. A search trusts the order of the lines, so this
   * throws if it left out one that belongs to a checked day: it could be forged.
   */
  countUncheckedRows(): number {
    const days = new Set(this.#readRanges.map(({ day }) => day));
    const firstDay = this.#chain.firstDay ?? "";
    const isChecked = (at: string): boolean => days.has(at < firstDay ? firstDay : at.slice(0, 10));
    const { start, end } = this.#file;
    let offset = start;
    let count = 0;
    for (const { from, to } of [...this.#readRanges.sort((a, b) => a.from - b.from), { from: end, to: end }]) {
      for (const line of offset < from ? this.#file.readLines(offset, from) : []) {
        count++;
        if (line.key && !isChecked(line.key[0])) continue;
        const problem = line.key ? `the row ${line.key[1]} at ${line.key[0]} is out of order` : "a line is not a row";
        throw new CliError(`${this.#path} is not as it was exported: at byte ${line.start}, ${problem}.`);
      }
      offset = Math.max(offset, to);
    }
    return count;
  }

  async #readSeal(day: Day): Promise<Seal | null> {
    const { sink, keyring, nowMs } = this.#chain;
    const [bytes] = await sink.read([formatSealKey(day)]);
    const opened = bytes && (await openSeal(bytes, day, keyring, formatDay(nowMs)));
    return opened && "body" in opened ? opened.body : null;
  }
}
