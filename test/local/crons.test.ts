import { expect, onTestFinished, test, vi } from "vitest";
import { scheduleCrons } from "../../cli/local/crons.ts";

test("the local cron fires once after each 03:00 UTC, and once on waking from a sleep of days", () => {
  vi.useFakeTimers({ now: new Date("2026-03-01T02:58:00Z") });
  onTestFinished(() => void vi.useRealTimers());
  const times = [];
  const counts = { checkpoint: 0, hourly: 0 };
  scheduleCrons((kind) => (kind === "daily" ? times.push(new Date().toISOString().slice(0, 16)) : counts[kind]++));
  vi.advanceTimersByTime(25 * 3_600_000);
  expect(counts).toEqual({ checkpoint: 25 * 60, hourly: 25 });
  vi.setSystemTime("2026-03-09T12:00:00Z");
  vi.advanceTimersByTime(3_600_000);
  expect(times).toEqual(["2026-03-01T03:00", "2026-03-02T03:00", "2026-03-09T12:00"]);
});
