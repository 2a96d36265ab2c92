import { BASE64_URL } from "../../sink/encoding/bytes.ts";

/** The bits of a version 7 UUID that are neither its timestamp, its version nor its variant. */
const SEQUENCE_BITS = 74n;
/** Every step is drawn from at least 2^32 values, so that one id does not give away the next. */
const MIN_STEP_BITS = 32;
/** The range of the secret exponent that all steps of one clock reading share. */
const SCALE_BITS = 24;
/** The range of the exponent that each step adds to the shared one. */
const JITTER_BITS = 12;

/**
 * Returns a function that generates strictly ascending ids: `aud_` and a version 7 UUID.
 *
 * Each millisecond starts at a random offset, so ids of different milliseconds reveal no count (I7). Until the
 * clock passes the last id, each id adds a random step, which may carry into the timestamp. A sum of uniform steps
 * would reveal their number, so the step size is log-uniform twice over. The shared scale hides the count in a
 * single gap, and the jitter blurs it for a reader who infers the scale from other gaps.
 *
 * `getTimeMs` and `fillRandom` are first called with the first id, since a Worker has neither at module scope.
 */
export function createAuditIdGenerator(
  getTimeMs: () => number,
  fillRandom: (words: BigUint64Array<ArrayBuffer>) => unknown,
): () => string {
  const words = new BigUint64Array(4);
  /** The last id's timestamp and sequence bits. */
  let value = 0n;
  let lastTimeMs: number | undefined;
  let scaleBits = 0;
  return () => {
    fillRandom(words);
    const [high = 0n, low = 0n, scale = 0n, jitter = 0n] = words;
    const random = (high << 64n) | low;
    const timeMs = getTimeMs();
    const timestamp = BigInt(timeMs) << SEQUENCE_BITS;
    if (timeMs !== lastTimeMs) scaleBits = (Number(scale) / 2 ** 64) * SCALE_BITS;
    lastTimeMs = timeMs;
    const stepBits = MIN_STEP_BITS + scaleBits + (Number(jitter) / 2 ** 64) * JITTER_BITS;
    // The start offset leaves the upper half of the sequence free for the steps.
    if (timestamp > value) value = timestamp | BigInt.asUintN(Number(SEQUENCE_BITS) - 1, random);
    else value += 1n + (random % BigInt(Math.floor(2 ** stepBits)));
    return formatAuditId(value);
  };
}

/** Inserts the version and variant bits between the 48, 12 and 62 bits of `value`. */
function formatAuditId(value: bigint): string {
  const upper = ((value >> SEQUENCE_BITS) << 16n) | 0x7000n | BigInt.asUintN(12, value >> 62n);
  const uuid = (upper << 64n) | (2n << 62n) | BigInt.asUintN(62, value);
  const hex = uuid.toString(16).padStart(32, "0");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "aud_$1-$2-$3-$4-");
}

/** The isolate's one generator, so that rows with the same `at` sort in the order in which they were prepared. */
export const createAuditId: () => string = /* @__PURE__ */ createAuditIdGenerator(
  () => Date.now(),
  (words) => crypto.getRandomValues(words),
);

/** Gives each event an id if it has none. */
export const withIds = <T extends { id?: string | null | undefined }>(events: readonly T[]): (T & { id: string })[] =>
  events.map((event) => ({ ...event, id: event.id || createAuditId() }));

/** The `via` of rows posted with the secret OWNER_TOKEN. */
export const OWNER_TOKEN_ID = "tok_owner";

/** The prefix lets the redactor and secret scanners recognize a token. */
export const TOKEN_PATTERN = /spa_[\w-]{43}/;
export const generateToken = (): string => `spa_${crypto.getRandomValues(new Uint8Array(32)).toBase64(BASE64_URL)}`;
