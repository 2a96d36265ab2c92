import { addDays, isDay, listDays } from "../../../sink/encoding/days.ts";

// Months have the format YYYY-MM.

export const isMonth = (text: string): boolean => isDay(`${text}-01`);

export function addMonths(month: string, count: number): string {
  const date = new Date(`${month}-01`);
  date.setUTCMonth(date.getUTCMonth() + count);
  return date.toISOString().slice(0, 7);
}

export const listDaysOfMonth = (month: string): string[] =>
  listDays(`${month}-01`, addDays(`${addMonths(month, 1)}-01`, -1));

/** Monday is 1. */
export const getIsoWeekday = (day: string): number => new Date(day).getUTCDay() || 7;
