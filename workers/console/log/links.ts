import { addDays, formatDay, isTime } from "../../../sink/encoding/days.ts";
import { buildHref, type Params } from "../route.ts";
import type { LogWindow } from "./view.ts";

// The first page's request counts every row in its window, so links use small windows.

export const buildLogHref = (params: Params): string => buildHref("/log", params);

/** Returns the first day of the `dayCount` days that end today. */
export const getRecentWindowStart = (dayCount: number): string => addDays(formatDay(Date.now()), 1 - dayCount);

export const buildRecentLogHref = (): string => buildLogHref({ since: getRecentWindowStart(7) });

/** Returns the window of the seal of `day`. The seal of `firstDay` also covers all earlier rows. */
export const getDayWindow = (day: string, firstDay?: string | null): LogWindow => ({
  since: day === firstDay ? undefined : day,
  until: day < "9999-12-31" ? addDays(day, 1) : undefined,
});

export const buildRowHref = ({ id, at }: { id: string; at: string }, params: Params = {}): string =>
  buildLogHref({ ...(isTime(at) && getDayWindow(at.slice(0, 10))), id, row: id, ...params });
