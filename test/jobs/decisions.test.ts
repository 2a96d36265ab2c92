import { describe, expect, test } from "vitest";
import { planRun } from "../../workers/witness/core/plan.ts";
import { recognizeRestore } from "../../workers/witness/jobs/restore.ts";
import { advanceExpiry, getNextRetention } from "../../workers/witness/jobs/retention/job.ts";
import { mergeAlerts } from "../../workers/witness/runner/alerts.ts";

const NOW = "2026-03-10T05:30:00.000Z";
const runTimeMs = Date.parse(NOW);
const TODAY_AT_THREE = "2026-03-10T03:00:00.000Z";

test.each([
  ["daily", null, { at: NOW, isNew: true }],
  ["check", null, null],
  ["hourly", { at: TODAY_AT_THREE, isDone: true }, null],
  ["hourly", { at: TODAY_AT_THREE, isDone: false }, { at: TODAY_AT_THREE, isNew: false }],
  ["hourly", { at: "2026-03-09T03:00:00.000Z", isDone: true }, { at: NOW, isNew: true }],
])("a run of the kind %s after the daily run %j does the daily work %j", (kind, night, dailyRun) => {
  const plan = planRun({ kind }, { runTimeMs, startDay: "2026-03-01" }, { head: null, report: { body: { night } } });
  expect(plan).toMatchObject({ dailyRun, isCron: kind !== "check", sealThrough: dailyRun && "2026-03-09" });
});

describe("retention", () => {
  const IN_A_WEEK = "2026-03-17T05:30:00.000Z";
  const createState = (days, announcedDays, from) => ({
    days,
    announced: announcedDays ? { days: announcedDays, from } : null,
  });

  test.each([
    ["a first setting is announced", createState(null), 30, createState(null, 30, IN_A_WEEK)],
    ["a shorter one is announced", createState(90), 30, createState(90, 30, IN_A_WEEK)],
    ["a longer one applies at once", createState(30), 90, createState(90)],
    ["removing it applies at once", createState(90, 30, IN_A_WEEK), null, createState(null)],
    ["an invalid one changes nothing", createState(90, 30, NOW), "invalid", createState(90, 30, NOW)],
    ["an announced one applies on time", createState(90, 30, NOW), 30, createState(30)],
    ["a still shorter one restarts the notice", createState(90, 30, NOW), 10, createState(90, 10, IN_A_WEEK)],
  ])("%s", (_name, previous, retentionDays, expected) => {
    expect(getNextRetention({ settings: { retentionDays }, runTimeMs }, previous)).toEqual(expected);
  });

  const toDay = (number) => number && `2026-01-0${number}`;
  test.each([
    [null, 4, [1, 2, 3, 4, 5], 4],
    [null, 4, [1, 3], 2],
    [null, 4, [2, 3], null],
    [3, 2, [1, 2, 3], 3],
    [2, null, [2, 3], 2],
  ])("expiry at %j, keeping from %j with the clean days %j, advances to %j", (before, kept, clean, expected) => {
    const report = { expiredBefore: toDay(before), firstDay: toDay(1) };
    expect(advanceExpiry(report, toDay(kept), new Set(clean.map(toDay)))).toBe(toDay(expected));
  });
});

test.each([
  ["every row after the last is missing", [11, 12], 10, 2],
  ["an earlier deletion is not counted", [5, 11], 10, 1],
  ["only earlier rows are missing", [5], 10, undefined],
  ["no row is left", [5, 11], null, 2],
])("a restore: %s", (_name, deletedHours, lastHour, lostRows) => {
  const toRow = (hour) => ({ id: `row-${hour}`, at: `2026-03-09T${String(hour).padStart(2, "0")}:00:00.000Z` });
  const deletion = { kind: "deleted", count: deletedHours.length, rows: deletedHours.map(toRow) };
  const lastRows = [{ until: "2026-03-10T00:00:00.000Z", row: lastHour && toRow(lastHour) }];
  expect(recognizeRestore([deletion], lastRows)?.lostRows).toBe(lostRows);
});

test.each([
  ["a check clears only alerts about findings", { isCron: false, dailyRun: null }, ["late", "stalled"]],
  ["an hourly run keeps only events", { isCron: true, dailyRun: null }, ["late"]],
  ["a new daily run keeps none", { isCron: true, dailyRun: { isNew: true } }, []],
])("%s", (_name, plan, expected) => {
  const previous = ["findings", "late", "stalled"].map((code) => ({ code, text: code }));
  expect(mergeAlerts(plan, [], previous).map(({ code }) => code)).toEqual(expected);
});
