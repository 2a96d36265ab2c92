import { DETAIL_MAX_DEPTH } from "./limits.ts";

/** Matches every number that might have more digits than a double holds, and sometimes text inside a string. */
const LONG_NUMBER = /[:,[]\s*-?(?:[\d.]{16}|[\d.]+[eE])/;

const toBigIntOrRawJson = (source: string): unknown => (/^-?\d+$/.test(source) ? BigInt(source) : JSON.rawJSON(source));

/**
 * `JSON.parse`, except that a number that a double cannot hold is passed to `convertNumber` as its source text.
 * By default an integer becomes a bigint, and any other number a `JSON.rawJSON` value.
 */
export function parseJson(text: string, convertNumber: (source: string) => unknown = toBigIntOrRawJson): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_name, value, { source = "" }) =>
    typeof value === "number" && losesPrecision(source, value) ? convertNumber(source) : value,
  );
}

function losesPrecision(source: string, value: number): boolean {
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return true;
  return getSignificantDigits(source) !== getSignificantDigits(String(value));
}

/** Returns the digits of a JSON number from the first nonzero one to the last, without the exponent. */
const getSignificantDigits = (number: string): string =>
  /^[-0]*([1-9](?:\d*[1-9])?)/.exec(number.replace(".", ""))?.[1] ?? "";

const ALL_BUT_COLONS = /"[^"\\]*(?:\\.[^"\\]*)*"|[^":]+/g;

/** Whether an object in `text` has a duplicate key. `value` is the result of parsing `text`. */
export const hasDuplicateKey = (text: string, value: unknown): boolean =>
  text.replace(ALL_BUT_COLONS, "").length !== countNames(value);

function countNames(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((sum: number, inner) => sum + countNames(inner), 0);
  return isJsonObject(value) ? Object.values(value).reduce((sum: number, inner) => sum + 1 + countNames(inner), 0) : 0;
}

/** Parses long numbers as `JSON.rawJSON` values, which `Response.json` serializes without loss. */
export const parseJsonForResponse = (text: string): unknown => parseJson(text, JSON.rawJSON);

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** `JSON.stringify` for what `parseJson` returns. */
export const stringifyJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, replaceBigInt, indent) ?? "null";

/** Reads `this[name]`, because `value` has already been through any `BigInt.prototype.toJSON` that a host defines. */
function replaceBigInt(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const bigInteger = [this[name], value].find((candidate) => typeof candidate === "bigint");
  return bigInteger === undefined ? value : JSON.rawJSON(String(bigInteger));
}

/**
 * Returns why `input` cannot be stored as a `detail`, as a predicate for the field's name, or null if it can. JSON
 * would serialize a Map, an Error or a Request as {}. The depth limit also stops at a circular reference.
 */
export function findDetailProblem(input: unknown, depth = DETAIL_MAX_DEPTH): string | null {
  if (typeof input !== "object" || input === null || JSON.isRawJSON(input)) return null;
  const value: unknown = "toJSON" in input && typeof input.toJSON === "function" ? input.toJSON() : input;
  if (typeof value !== "object" || value === null) return null;
  if (depth === 0) return `must nest at most ${DETAIL_MAX_DEPTH} levels deep`;
  if (hasUnserializableState(value)) {
    const hint = value instanceof Promise ? "await it first" : "give its message, entries or fields";
    return `has a value of the class ${value.constructor?.name}, which JSON would lose; ${hint}`;
  }
  for (const inner of Object.values(value)) {
    const problem = findDetailProblem(inner, depth - 1);
    if (problem) return problem;
  }
  return null;
}

/** Whether `value` has its content in getters, private fields or internal slots, which JSON omits. */
function hasUnserializableState(value: object): boolean {
  if (Array.isArray(value) || value instanceof Number || value instanceof Boolean) return false;
  if (value instanceof Error || Symbol.iterator in value) return true;
  const prototype = Object.getPrototypeOf(value);
  const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null;
  return !isPlain && Object.values(value).every((inner) => ["undefined", "function", "symbol"].includes(typeof inner));
}
