// Preloaded into `dev` to disable the interval on which it polls for due crons, so that only the test starts a run.
const CRON_POLL_INTERVAL_MS = 2000;
const { setInterval } = globalThis;
globalThis.setInterval = (callback, delayMs, ...args) =>
  setInterval(delayMs === CRON_POLL_INTERVAL_MS ? () => {} : callback, delayMs, ...args);
