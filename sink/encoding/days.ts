/** A UTC day, `2027-01-02`. Days and times in their fixed forms sort correctly as text. */
export type Day = string;

/** A day before every log. Verifying it reads no rows, and runs only the checks that belong to no day. */
export const EMPTY_DAY: Day = "1970-01-01";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** The form of `at`: `2027-01-02T03:04:05.678Z`. */
export const formatTime = (ms: number): string => new Date(ms).toISOString();
export const formatDay = (ms: number): Day => formatTime(ms).slice(0, 10);
export const getDayStart = (day: Day): string => `${day}T00:00:00.000Z`;
export const getDayEnd = (day: Day): string => getDayStart(addDays(day, 1));
export const addDays = (day: Day, count: number): Day => formatDay(Date.parse(day) + count * DAY_MS);
export const countDaysBetween = (from: Day, to: Day): number => (Date.parse(to) - Date.parse(from)) / DAY_MS;

const TIME_PATTERN = /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$/;

/** Whether `text` has the format of `at`. Only a day after the 28th needs the slow calendar check. */
export const isTime = (text: string): boolean =>
  TIME_PATTERN.test(text) && (text.slice(8, 10) <= "28" || formatTime(Date.parse(text)) === text);

export const isDay = (text: string): boolean => isTime(getDayStart(text));

/** Returns the days from `first` to `last` inclusive, or none if `last` is before `first`. */
export function listDays(first: Day, last: Day): Day[] {
  return Array.from({ length: Math.max(0, countDaysBetween(first, last) + 1) }, (_, index) => addDays(first, index));
}

/** The newest day that ended at least an hour ago: by then no write to it is still in flight. */
export const getLastSealableDay = (nowMs: number): Day => formatDay(nowMs - DAY_MS - HOUR_MS);

/** The newest day whose seal is due. A seal is due by 06:00 UTC on the next day. */
export const getLastDueDay = (nowMs: number): Day => formatDay(nowMs - DAY_MS - 6 * HOUR_MS);

export const minTime = (a: string, b: string): string => (a < b ? a : b);
export const maxTime = (a: string, b: string): string => (a > b ? a : b);
