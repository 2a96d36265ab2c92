import { expect, onTestFinished, test, vi } from "vitest";
import { formatFindingsWarning } from "../../cli/findings-warning.ts";
import { planChecks, requestAlert } from "../../cli/verify/alert.ts";

const FAILURE = { reasons: [], otherFindings: [], checkedAt: "2027-06-01T12:00:00.000Z" };
const listRanges = (days, changes = {}) =>
  planChecks(days, { ...FAILURE, ...changes }).map(({ day, through }) => `${day} ${through}`);
const OUTSIDE_DAYS = "1970-01-01 1970-01-01";

test("nearby failing days share a request, and distant ones do not", () => {
  expect(listRanges(["2027-01-01", "2027-02-01", "2027-03-05"], { otherFindings: [{ day: "2027-01-09" }] })).toEqual([
    "2027-01-01 2027-02-01",
    "2027-03-05 2027-03-05",
  ]);
});

test("a finding with no day, a future day and a wrong key each request the check that reads no rows", () => {
  expect(listRanges(["2027-06-01"], { otherFindings: [{ day: null }] })).toEqual([
    "2027-06-01 2027-06-01",
    OUTSIDE_DAYS,
  ]);
  expect(listRanges(["2027-06-02"])).toEqual([OUTSIDE_DAYS]);
  expect(listRanges(["2027-01-01"], { reasons: [{ code: "wrong-key" }] })).toEqual([OUTSIDE_DAYS]);
});

test("a check that never responds is reported after the timeout", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const message = requestAlert({ check: () => new Promise(() => {}) }, ["2027-01-01"], FAILURE);
  await vi.runAllTimersAsync();
  expect(await message).toMatch(/failed.*No response within 120 seconds/);
});

test("the warning covers findings with no day and rows dated before their finding's day, and stays short", () => {
  const backdated = { kind: "inserted", day: "2027-01-01", rows: [{ at: "1999-01-01T00:00:00.000Z" }] };
  const window = { until: "2000-01-01T00:00:00.000Z" };
  expect(formatFindingsWarning([backdated, { kind: "schema", day: null, rows: [] }], window)).toContain(
    "2 open findings (inserted on 2027-01-01, schema).",
  );
  expect(formatFindingsWarning([{ ...backdated, rows: [] }], window)).toBeNull();
  const findings = [1, 2, 3, 4, 5].map((index) => ({ kind: "deleted", day: `2027-01-0${index}`, rows: [] }));
  expect(formatFindingsWarning(findings, {})).toMatch(/5 open findings \(.* on 2027-01-03 and others\)/);
});

test.each([{}, { until: "2027-01-02T00:00:00.000Z" }])("a moved row is one finding in the warning for %j", (window) => {
  const findings = Object.entries({ inserted: "2027-01-01", deleted: "2027-01-03" }).map(([kind, day]) => ({
    id: kind,
    kind,
    day,
    count: 1,
    rows: [{ id: "row", at: `${day}T00:00:00.000Z` }],
  }));
  expect(formatFindingsWarning(findings, window)).toContain("1 open finding (moved on 2027-01-03)");
});
