import { isJsonObject, stringifyJson } from "../json.ts";

export const isArrayIndex = (step: string): boolean => /^(?:0|[1-9]\d*)$/.test(step);

/** The value of a JSON number, exact at any length: its digits from the first nonzero one to the last, and their scale. */
export interface Decimal {
  isNegative: boolean;
  digits: string;
  exponent: number;
}

/** Returns null if `text` is not a JSON number. */
export function parseDecimal(text: string): Decimal | null {
  const [match, sign, integer = "", fraction = "", exponent = "0"] =
    /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/.exec(text) ?? [];
  if (!match) return null;
  const significant = /[1-9](?:\d*[1-9])?/.exec(integer + fraction);
  if (!significant) return { isNegative: false, digits: "0", exponent: 0 };
  return {
    isNegative: sign === "-",
    digits: significant[0],
    exponent: Number(exponent) + integer.length - significant.index,
  };
}

/**
 * Whether `expected` is at the path `steps` in `value`, which comes from `parseJson`. In an array, a step that is
 * an index selects that element, and otherwise any element may match.
 */
export function hasValueAtPath(value: unknown, steps: readonly string[], expected: string): boolean {
  const [step, ...nextSteps] = steps;
  if (Array.isArray(value)) {
    return step !== undefined && isArrayIndex(step)
      ? hasValueAtPath(value[Number(step)], nextSteps, expected)
      : value.some((element) => hasValueAtPath(element, steps, expected));
  }
  if (isJsonObject(value))
    return step !== undefined && Object.hasOwn(value, step) && hasValueAtPath(value[step], nextSteps, expected);
  return step === undefined && value !== undefined && isEqualToText(value, expected);
}

function isEqualToText(value: unknown, expected: string): boolean {
  if (typeof value === "string") return value === expected;
  const json = stringifyJson(value);
  const decimal = parseDecimal(json);
  return decimal ? JSON.stringify(decimal) === JSON.stringify(parseDecimal(expected)) : json === expected;
}
