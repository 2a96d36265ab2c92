import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { formatTime } from "../../sink/encoding/days.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { parseTime } from "../../workers/contract/time.ts";
import { InputError } from "./source.ts";

/** Options that resolve ambiguous times. */
export interface TimeOptions {
  dateOrder?: "dmy" | "mdy" | undefined;
  timeZone?: string | undefined;
}

const STORED_FORM = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;
/** SQLite and D1 write this form, always in UTC. */
const SQLITE_FORM = /^\d{4}-\d\d-\d\d \d/;
const CLOCK =
  /(?:T|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)? ?(Z|UTC|GMT|(?:UTC|GMT)?[+-](?:[01]?\d|2[0-3])(?::?[0-5]\d)?)?(?: UTC| \([^()]*\))?$/i;
const MONTHS = "january february march april may june july august september october november december".split(" ");
const UNKNOWN_FORMAT =
  "is not a recognized time format. Write it as 2027-01-02T03:04:05Z, or as epoch seconds or milliseconds";

class TimeFormatError extends Error {}

/** Converts `input` to the format of `at`. Throws if it is invalid or could mean two instants. */
export function readTime(field: string, input: string, timeOptions: TimeOptions): string {
  if (STORED_FORM.test(input)) return input;
  const text = input.trim().replace(/\s+/g, " ");
  try {
    return formatTime(/^\d+(\.\d+)?$/.test(text) ? parseEpoch(text) : parseCalendarTime(text, timeOptions));
  } catch (error) {
    throw error instanceof TimeFormatError ? new InputError(`${field} ${quoteText(input)} ${error.message}.`) : error;
  }
}

/** Returns the fraction of a millisecond that `readTime` drops from `input`, to the microsecond. */
export function readSubmillisecond(input: string): number {
  const text = input.trim();
  const [, integer, decimals = ""] = /^(\d{9,})(?:\.(\d+))?$/.exec(text) ?? [];
  const subsecondDigits = integer
    ? (integer + decimals).slice(integer.length % 3 === 0 ? 9 : 10)
    : (CLOCK.exec(text)?.[4] ?? "");
  return Number(`0.${subsecondDigits.slice(3, 6)}`);
}

/** Infers the unit from the digit count, for any time since 1973. Extra digits are truncated, not rounded. */
function parseEpoch(text: string): number {
  const [integer = "", fraction = ""] = text.split(".");
  const subsecondDigitCount = [0, 3, 6, 9].find((digitCount) => [9, 10].includes(integer.length - digitCount));
  if (subsecondDigitCount === undefined) throw new TimeFormatError(UNKNOWN_FORMAT);
  if (/^(19|20)\d{10}$/.test(integer))
    throw new TimeFormatError("could be a date's digits or epoch milliseconds. Write it as 2027-01-02T03:04:05Z");
  return Number(`${integer}${fraction}000`.slice(0, integer.length - subsecondDigitCount + 3));
}

function parseCalendarTime(text: string, { dateOrder, timeZone }: TimeOptions): number {
  const clock = CLOCK.exec(text);
  const [, hour = "0", minute = "00", second = "00", fraction = "0", meridiem, offset] = clock ?? [];
  const [year, month, day] = parseDate(text.slice(0, clock?.index), dateOrder);
  const hours = meridiem && Number(hour) <= 12 ? (Number(hour) % 12) + (/p/i.test(meridiem) ? 12 : 0) : hour;
  const parsed = parseTime(
    `${year}-${padToTwoDigits(month)}-${padToTwoDigits(day)}T${padToTwoDigits(hours)}:${minute}:${second}.${fraction}Z`,
  );
  if ("problem" in parsed) throw new TimeFormatError("is not a valid date or time");
  const clockMs = Date.parse(parsed.time);
  const [, sign, offsetHours = 0, offsetMinutes = 0] = /([+-])(\d\d?):?(\d\d)?$/.exec(offset ?? "") ?? [];
  if (offset) return clockMs - (sign === "-" ? -1 : 1) * (Number(offsetHours) * 60 + Number(offsetMinutes)) * 60_000;
  if (timeZone) return convertFromZone(parsed.time, timeZone);
  if (!clock || SQLITE_FORM.test(text)) return clockMs;
  throw new TimeFormatError("has no offset. Specify its time zone, with --time-zone UTC or one like Europe/Berlin");
}

const padToTwoDigits = (part: string | number): string => String(part).padStart(2, "0");

type DateParts = [year: string, month: string | number, day: string];

function parseDate(text: string, order: TimeOptions["dateOrder"]): DateParts {
  const [first = "", second = "", third = "", extraPart] = text
    .replace(/^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i, "")
    .split(/[-/., ]+/);
  if (extraPart !== undefined) throw new TimeFormatError(UNKNOWN_FORMAT);
  if (/^\d{4}$/.test(first) && third) return [first, parseMonth(second) || second, third];
  if (/^\d\d$/.test(third))
    throw new TimeFormatError("has a two-digit year, so any part could be the year. Write all four");
  if (!/^\d{4}$/.test(third)) throw new TimeFormatError(UNKNOWN_FORMAT);
  if (parseMonth(first)) return [third, parseMonth(first), second];
  if (parseMonth(second)) return [third, parseMonth(second), first];
  const isDayFirst = order ? order === "dmy" : inferDayFirst(Number(first), Number(second));
  return isDayFirst ? [third, second, first] : [third, first, second];
}

/** Returns 1 to 12, or 0 if `word` is not a month name. */
const parseMonth = (word: string): number =>
  word.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(word.toLowerCase())) + 1;

function inferDayFirst(first: number, second: number): boolean {
  if (first <= 12 && second <= 12 && first !== second)
    throw new TimeFormatError("is ambiguous: the day or the month could come first. Add --date-order dmy or mdy");
  return first > 12;
}

export const isTimeZone = (name: string): boolean => tryOrNull(() => Temporal.Now.zonedDateTimeISO(name)) !== null;

/** `time` is the wall-clock time in `zone`, formatted as if it were UTC. */
function convertFromZone(time: string, zone: string): number {
  const clock = Temporal.PlainDateTime.from(time.slice(0, -1));
  const instant = tryOrNull(() => clock.toZonedDateTime(zone, { disambiguation: "reject" }));
  if (instant) return instant.epochMilliseconds;
  const isRepeated = clock.equals(clock.toZonedDateTime(zone).toPlainDateTime());
  throw new TimeFormatError(
    `${isRepeated ? "is ambiguous: it occurred twice" : "was skipped by a clock change"} in ${zone}. Add its offset`,
  );
}
