import { getDayStart, isTime } from "../../sink/encoding/days.ts";

// Days are sealed in UTC, so times are shown in UTC and labelled as such.

const LIST_FORMAT = new Intl.ListFormat("en-GB");
const MONTHS = "January February March April May June July August September October November December".split(" ");

export const formatList = (items: string[]): string => LIST_FORMAT.format(items);
export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function formatByteSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_950 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1_000_000).toFixed(1)} MB`;
}

const getMonthName = (day: string): string => MONTHS[Number(day.slice(5, 7)) - 1] ?? "";

export const formatMonth = (day: string): string => `${getMonthName(day).slice(0, 3)} ${day.slice(0, 4)}`;
export const formatShortDate = (day: string): string => `${Number(day.slice(8, 10))} ${formatMonth(day)}`;

export function formatLongDate(day: string): string {
  const weekday = new Date(getDayStart(day)).toLocaleDateString("en", { weekday: "long", timeZone: "UTC" });
  return `${weekday} ${Number(day.slice(8, 10))} ${getMonthName(day)} ${day.slice(0, 4)}`;
}

/** SQL can store any text in a time column. An invalid timestamp is returned unchanged. */
export const formatTime = (time: string): string =>
  isTime(time) ? `${formatShortDate(time)}, ${time.slice(11, 16)} UTC` : time;

/** Reformats the ISO 8601 timestamps in a message from the server. */
export const formatTimesInText = (text: string): string => text.replace(/\d{4}-\d\d-\d\dT[\d:.]{12}Z/g, formatTime);

export const formatPreciseTime = (time: string): string =>
  isTime(time) ? `${time.slice(0, 10)} ${time.slice(11, 23)} UTC` : time;

/** Formats `time` in the browser's time zone. Returns null if `time` is invalid or the UTC offset is 0. */
export function formatLocalTime(time: string): string | null {
  const date = new Date(time);
  if (!isTime(time) || date.getTimezoneOffset() === 0) return null;
  return date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
