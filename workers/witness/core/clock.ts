/** The time source of one run. Tests inject their own. */
export interface Clock {
  /** The time that the run acts as of: the earlier of its scheduled time and its start. */
  runTimeMs: number;
  getNowMs(): number;
}

export const createClock = (scheduledMs = Number.POSITIVE_INFINITY, getNowMs = (): number => Date.now()): Clock => ({
  runTimeMs: Math.min(scheduledMs, getNowMs()),
  getNowMs,
});
