/** The platform allows 10,000. The rest covers the seals and fingerprints that are read after the last budget check. */
const MAX_SUBREQUESTS = 8_500;
/** A cron run gets 15 minutes. The rest is reserved for the report. */
const MAX_WALL_MS = 12 * 60_000;

/** Thrown instead of a query that exceeds the budget. It ends a job, and is not reported as an error. */
export class BudgetExhaustedError extends Error {}

/** The queries, subrequests and time of one run. Each job stops at its own share, so that later jobs get theirs. */
export class Budget {
  readonly #maxQueries: number;
  readonly #getNowMs: () => number;
  readonly #startedMs: number;
  #queryCount = 0;
  #subrequestCount = 0;

  constructor(maxQueries: number, getNowMs: () => number) {
    this.#maxQueries = maxQueries;
    this.#getNowMs = getNowMs;
    this.#startedMs = getNowMs();
  }

  readonly countQuery = (): void => {
    if (this.#queryCount >= this.#maxQueries) throw new BudgetExhaustedError();
    this.#queryCount++;
    this.#subrequestCount++;
  };

  readonly countBucketCall = (): void => {
    this.#subrequestCount++;
  };

  /** Whether the run has used `share`, from 0 to 1, of its queries, its subrequests or its time. */
  isExhausted(share: number): boolean {
    const usedShares = [
      this.#queryCount / this.#maxQueries,
      this.#subrequestCount / MAX_SUBREQUESTS,
      (this.#getNowMs() - this.#startedMs) / MAX_WALL_MS,
    ];
    return Math.max(...usedShares) >= share;
  }
}
