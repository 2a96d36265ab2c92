/** Returns the delay before the next attempt, or null to accept `outcome`. `retryCount` is 0 after the first attempt. */
export type RetryPolicy<T> = (outcome: PromiseSettledResult<T>, retryCount: number) => number | null;

/** Repeats `call` for as long as `getDelayMs` returns a delay, and then returns or throws its last outcome. */
export async function retryCall<T>(
  call: () => Promise<T>,
  getDelayMs: RetryPolicy<T>,
  signal?: AbortSignal,
): Promise<T> {
  for (let retryCount = 0; ; retryCount++) {
    const [outcome] = await Promise.allSettled([(async () => call())()]);
    const delayMs = getDelayMs(outcome, retryCount);
    if (delayMs !== null) await sleep(delayMs, signal);
    else if (outcome.status === "fulfilled") return outcome.value;
    else throw outcome.reason;
  }
}

export function sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, durationMs);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
