import { expect, test } from "vitest";
import { readRows, toJsonLines } from "./read-file.ts";

const EVENTS = [
  { at: "2024-03-04T05:06:07Z", actor: "ada", action: "create", changes: [{ field: "a" }] },
  { at: "2024-03-04T05:06:08Z", actor: "bo", action: "delete" },
];
const LONG_PAGE = Array.from({ length: 1500 }, () => EVENTS[1]);

test.each([
  ["entries", JSON.stringify({ entries: EVENTS, metadata: { next: "" } }, null, 2)],
  ["value", JSON.stringify({ "@odata.context": "https://example.test/[x]", value: EVENTS })],
  ["records", JSON.stringify({ id: "request-1", offset: 0, records: EVENTS })],
  ["any other name", JSON.stringify({ trail: EVENTS })],
  ["a nested name", JSON.stringify({ data: { audit: { nodes: EVENTS } } })],
  ["result, beside arrays without objects", JSON.stringify({ errors: [], fields: ["at"], result: EVENTS, ids: [[1]] })],
  [
    "items, with one response on each line",
    toJsonLines([{ items: [] }, ...EVENTS.map((event) => ({ items: [event] }))]),
  ],
])("reads the rows of a response under %s", async (_, content) => {
  expect(await readRows(content)).toEqual(await readRows(toJsonLines(EVENTS)));
});

test("--map applies to the rows of a response, and the error without it lists their columns", async () => {
  const content = JSON.stringify({ entries: [{ created: 1709528767, user: { email: "ada" }, event: "x" }] });
  expect(await readRows(content, { map: ["at=created,actor=user.email,action=event"] })).toMatchObject([
    { actor: "ada" },
  ]);
  await expect(readRows(content)).rejects.toThrow('The unused columns are "created", "user", "event"');
});

test("a row that has an array of objects is still one row", async () => {
  const row = { at: "2024-03-04T05:06:07Z", entries: EVENTS };
  expect(await readRows(JSON.stringify(row), { map: ["actor=entries.0.actor,action=entries.0.action"] })).toHaveLength(
    1,
  );
  const unmapped = toJsonLines([1, 2].map((user) => ({ user, items: [{ sku: "a" }] })));
  await expect(readRows(unmapped)).rejects.toThrow('The unused columns are "user", "items"');
});

test.each([[EVENTS], [LONG_PAGE]])("several arrays are named, and --array selects one", async (events) => {
  const content = JSON.stringify({ entries: events, included: { users: [{ name: "ada" }] }, links: [{ rel: "next" }] });
  await expect(readRows(content)).rejects.toThrow(/"entries", "included.users", "links".*--array/);
  expect(await readRows(content, { array: "entries" })).toHaveLength(events.length);
  await expect(readRows(content, { array: "entrys" })).rejects.toThrow(/--array "entrys".*"entries"/);
});

test.each([
  ['{"entries": []}', "no rows"],
  [`{"entries": [7,\n${JSON.stringify(EVENTS[0])}]}`, "line 1: A row must be a JSON object"],
  [JSON.stringify({ entries: EVENTS }).slice(0, -1), "line 1: The JSON is"],
])("rejects %s", async (content, message) => {
  await expect(readRows(content)).rejects.toThrow(message);
});
