import { expect, test } from "vitest";
import { readRows, toJsonLines } from "./read-file.ts";

const parseAt = async (at, options = {}) =>
  (await readRows(toJsonLines([{ at, actor: "ada", action: "x" }]), options))[0].at;
const BERLIN = { timeZone: "Europe/Berlin" };

test.each([
  ["2024-01-02 03:04:05", {}],
  ["2024-01-02T03:04:05Z", {}],
  ["2024-01-02T05:34:05+02:30", {}],
  ["2024-01-01T22:04:05-0500", {}],
  ["2024-01-02 04:04:05+01", {}],
  ["2024-01-02 04:04:05 +0100", {}],
  ["2024-01-02 03:04:05 UTC", {}],
  ["Tue, 02 Jan 2024 03:04:05 GMT", {}],
  ["Tue Jan 02 2024 04:04:05 GMT+0100 (Central European Standard Time)", {}],
  ["January 1, 2024 at 10:04:05 PM -05:00", {}],
  [1704164645, {}],
  [1704164645000, {}],
  ["1704164645", {}],
  ["1704164645000999", {}],
  ["1704164645000999999", {}],
  ["2024-01-02T03:04:05", { timeZone: "UTC" }],
  ["2024-01-02 04:04:05", BERLIN],
  ["2024-01-02T03:04:05Z", BERLIN],
  ["02.01.2024 04:04:05", { dateOrder: "dmy", ...BERLIN }],
  ["1/2/2024 3:04:05 AM", { dateOrder: "mdy", timeZone: "UTC" }],
])("%s with %j is one instant", async (at, options) => {
  expect(await parseAt(at, options)).toBe("2024-01-02T03:04:05.000Z");
});

test.each([
  ["2024-01-02", {}, "2024-01-02T00:00:00.000Z"],
  ["25/03/2024", {}, "2024-03-25T00:00:00.000Z"],
  ["2024-12-31T23:59:59.9999Z", {}, "2024-12-31T23:59:59.999Z"],
  [1704164645.25, {}, "2024-01-02T03:04:05.250Z"],
  ["2 Jan 2024 12:30 AM UTC", {}, "2024-01-02T00:30:00.000Z"],
  ["2024-07-01 12:00:00", BERLIN, "2024-07-01T10:00:00.000Z"],
  ["2024-03-31 03:00:00", BERLIN, "2024-03-31T01:00:00.000Z"],
])("%s with %j is %s", async (at, options, time) => {
  expect(await parseAt(at, options)).toBe(time);
});

test.each([
  ["01/02/2024", {}, "is ambiguous: the day or the month could come first"],
  ["01/02/24", { dateOrder: "dmy" }, "has a two-digit year"],
  ["2024-01-02T03:04:05", {}, "has no offset"],
  ["202401020304", {}, "could be a date's digits or epoch milliseconds"],
  ["2024-10-27 02:30:00", BERLIN, "is ambiguous: it occurred twice"],
  ["2024-03-31 02:30:00", BERLIN, "was skipped by a clock change"],
  ["2023-02-29", {}, "is not a valid date"],
  ["25/03/2024", { dateOrder: "mdy" }, "is not a valid date"],
  ["2024-01-02 03:04:05 CST", {}, "is not a recognized time format"],
  ["20240102", {}, "is not a recognized time format"],
  ["45293.5", {}, "is not a recognized time format"],
  ["1.70416E+12", {}, "is not a recognized time format"],
])("%s with %j %s", async (at, options, cause) => {
  await expect(parseAt(at, options)).rejects.toThrow(`line 1: at "${at}" ${cause}`);
});
