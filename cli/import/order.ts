// The log sorts by (at, id), so rows that share an `at` keep their order only through their ids. The first group of a
// generated id is therefore a sort prefix, and only the rest of the id identifies the row.

const PREFIX_COUNT = 2 ** 32;
/** Leaves room between two rows for those that an overlapping file adds. */
const PREFIX_STEP = 256;

/** Computes the sort prefix of each row that gets a generated id. Rows are identified by their index in the file. */
export class RowOrder {
  /** Epoch milliseconds with a fraction, or NaN for a row that needs no prefix. */
  readonly #times: number[] = [];
  /** The first 32 bits of each row's content hash, until `setStoredPrefix` or `assignPrefixes` replaces them. */
  readonly #prefixes: number[] = [];
  #isStored = new Uint8Array();
  #previousTime = Number.NaN;
  #ascentsMinusDescents = 0;

  /** `time` is NaN for a row that has none. `contentHash` is null for a row that has its own id. */
  add(time: number, contentHash: string | null): void {
    this.#times.push(contentHash === null ? Number.NaN : time);
    this.#prefixes.push(Number.parseInt(contentHash?.slice(0, 8) ?? "0", 16));
    this.#ascentsMinusDescents += Math.sign(time - this.#previousTime) || 0;
    if (!Number.isNaN(time)) this.#previousTime = time;
  }

  /** True if time decreases from one row to the next more often than it increases. */
  get isNewestFirst(): boolean {
    return this.#ascentsMinusDescents < 0;
  }

  /** Fixes the prefix of a row that is already in the log. Call it after the last `add`. */
  setStoredPrefix(index: number, prefix: number): void {
    if (this.#isStored.length === 0) this.#isStored = new Uint8Array(this.#times.length);
    this.#isStored[index] = 1;
    this.#prefixes[index] = prefix;
  }

  /** Returns null for a row whose id has no sort prefix. */
  getPrefix(index: number): number | null {
    return Number.isNaN(this.#times[index]) ? null : (this.#prefixes[index] as number);
  }

  /** Makes the prefixes ascend within each millisecond, or over the file if `isOneGroup`. */
  assignPrefixes(isOneGroup: boolean): void {
    const getTime = (index: number | undefined): number => this.#times[index as number] as number;
    const direction = this.isNewestFirst ? -1 : 1;
    const sorted = Uint32Array.from(this.#times.keys())
      .filter((index) => !Number.isNaN(getTime(index)))
      .sort((a, b) => getTime(a) - getTime(b) || direction * (a - b));
    for (let start = 0, end = 1; end <= sorted.length; end++) {
      const isSameGroup = isOneGroup || Math.floor(getTime(sorted[end])) === Math.floor(getTime(sorted[start]));
      if (end < sorted.length && isSameGroup) continue;
      this.#assignGroup(sorted.subarray(start, end));
      start = end;
    }
  }

  /** Assigns prefixes to each run of new rows, between those of the stored rows before and after it. */
  #assignGroup(group: Uint32Array): void {
    let [start, lower]: [number, number | undefined] = [0, undefined];
    for (let end = 0; end <= group.length; end++) {
      const index = group[end];
      if (index !== undefined && !this.#isStored[index]) continue;
      const upper = index === undefined ? undefined : this.#prefixes[index];
      if (end > start) this.#assignRun(group.subarray(start, end), lower, upper);
      [start, lower] = [end + 1, upper];
    }
  }

  /** With neither bound, the first row keeps its hash as its prefix. */
  #assignRun(run: Uint32Array, lower: number | undefined, upper: number | undefined): void {
    const min = lower ?? -1;
    // Stored rows that are out of order give no upper bound.
    const max = upper !== undefined && upper > min ? upper : PREFIX_COUNT;
    const step = Math.min(PREFIX_STEP, (max - min) / (run.length + 1));
    const latestFirst = max - run.length * step;
    const hashPrefix = Math.min(this.#prefixes[run[0] as number] as number, latestFirst);
    const first = lower !== undefined ? lower + step : upper !== undefined ? latestFirst : hashPrefix;
    for (const [offset, index] of run.entries()) this.#prefixes[index] = Math.max(0, Math.floor(first + offset * step));
  }
}
