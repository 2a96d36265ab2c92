import { expect, test } from "vitest";
import { presentRow, presentRowLazily } from "../../workers/audit/query/present.ts";

const DETAIL = `{"ip":"203.0.113.7","id":12345678901234567890,"text":"${"x".repeat(2000)}"}`;
const ROW = ["r1", "2026-01-02T03:04:05.000Z", "ada", "edit", null, null, null, null, DETAIL];

test.each([
  ["unchanged", () => {}],
  ["with a member of detail deleted", (row) => delete row.detail.ip],
  ["with detail replaced", (row) => Object.assign(row, { detail: null })],
  ["with detail deleted", (row) => delete row.detail],
  ["with a field added", (row) => Object.assign(row, { label: "Edited" })],
])("a row with a long detail, %s, serializes and spreads like a plain one", (_, mutateRow) => {
  const [lazyRow, plainRow] = [presentRowLazily(ROW), presentRow(ROW)];
  for (const row of [lazyRow, plainRow]) mutateRow(row);
  expect(JSON.stringify(lazyRow)).toBe(JSON.stringify(plainRow));
  expect({ ...lazyRow }).toEqual(plainRow);
});
