import { formatTime, isTime } from "../../sink/encoding/days.ts";

// A space is accepted as the offset's plus sign, since an unescaped plus in a URL is decoded as a space.
const RFC_3339 = /^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d):(\d\d)(?:\.(\d+))?([Zz]|[+ -]\d\d:\d\d)?)?$/;
const EXAMPLE = "a date such as 2027-01-02, or a time such as 2027-01-02T03:04:05Z";

/**
 * Converts a UTC date or an RFC 3339 time to the format of `at`. A fraction of a millisecond is truncated, or rounded
 * up with `roundUp`, so that a window's bound selects the same rows as the exact time.
 */
export function parseTime(text: string, roundUp = false): { time: string } | { problem: string } {
  const match = RFC_3339.exec(text);
  if (!match) return { problem: `must be ${EXAMPLE}` };
  if (text.length === 24 && isTime(text)) return { time: text };
  const [, date, clock, second = "00", fraction = "", offset] = match;
  if (clock && !offset) return { problem: "has no offset; end it with Z for UTC, or with an offset such as +02:00" };
  const local = `${date}T${clock ?? "00:00"}:${second === "60" ? "59.999" : `${second}.${fraction.padEnd(3, "0").slice(0, 3)}`}Z`;
  const [hours = 0, minutes = 0] = offset?.length === 6 ? offset.slice(1).split(":").map(Number) : [];
  if (!isTime(local) || hours > 23 || minutes > 59) return { problem: `is not a real date or time; give ${EXAMPLE}` };
  const offsetMs = (hours * 60 + minutes) * 60_000 * (offset?.startsWith("-") ? -1 : 1);
  const time = formatTime(Date.parse(local) - offsetMs + Number(roundUp && /[1-9]/.test(fraction.slice(3))));
  return isTime(time) ? { time } : { problem: "must be between the years 0000 and 9999 in UTC" };
}
