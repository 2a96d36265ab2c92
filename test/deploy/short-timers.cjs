// Preloaded into a command to shorten its retry delays. Shorter timers, which fetch uses internally, are unchanged.
const MIN_RETRY_DELAY_MS = 500;
const { setTimeout } = globalThis;
globalThis.setTimeout = (callback, delayMs, ...args) =>
  setTimeout(callback, delayMs >= MIN_RETRY_DELAY_MS ? delayMs / 20 : delayMs, ...args);
