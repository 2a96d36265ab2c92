import * as fc from "fast-check";
import { expect, test } from "vitest";
import { encodeCursor } from "../../workers/contract/cursor.ts";
import { collectItems, formatLines, listIds, readExport, readProblem, readStoredRows } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();

const TEXTS = ["ada", "Ada", "a%", "a_a", "o'b", 'q"\\', "É", "é", "a\0b", "7", "auth.in", "auth*"];
const FOLDERS = ["hr", "hr/pay", "hr-old", "h_"];
/** Each path as a filter spells it, and its steps. */
const PATHS = {
  ip: ["ip"],
  "r.id": ["r", "id"],
  "r\\.id": ["r.id"],
  'q"\\': ['q"\\'],
  "$[0]": ["$[0]"],
  "%": ["%"],
  "r.0": ["r", "0"],
};
const text = fc.constantFrom(...TEXTS);
const value = fc.constantFrom("ada", "7", 7, true, null, "null", 'q"\\');
const nested = fc.oneof(fc.record({ id: value }), fc.tuple(value), value);
const anyDetail = fc.oneof(
  {
    weight: 5,
    arbitrary: fc
      .record({ ip: value, r: nested, "r.id": value, 'q"\\': value, "$[0]": value, "%": value }, { requiredKeys: [] })
      .map(JSON.stringify),
  },
  fc.constantFrom(null, '{"ip":"ada"', "ada", "", "[7]", "{ip:7}"),
);
const anyRow = fc.record({
  at: fc.integer({ min: 0, max: 59 }).map((n) => `2024-03-1${n % 3}T00:00:${10 + (n % 20)}.000Z`),
  actor: text,
  action: text,
  folder: fc.constantFrom(null, ...FOLDERS),
  target: fc.option(text),
  via: fc.constantFrom(null, "tok_1", "tok_%"),
  detail: anyDetail,
});
const anyOf = fc.oneof(text, fc.array(text, { minLength: 2, maxLength: 6 }));
const part = fc.constantFrom("a", "A", "%", "_", "'", '"', "\\", "é", "\0", "auth.", "auth*", "ADA", "7");
const toFilter = (name, values) => values.map((item) => ({ [name]: item }));
const anyFilter = fc.oneof(
  ...["actor", "action", "target"].map((name) => toFilter(name, anyOf)),
  toFilter("id", fc.constantFrom("r1", "r%")),
  toFilter("via", fc.constantFrom("tok_1", "tok_%")),
  toFilter("folder", fc.constantFrom(...FOLDERS)),
  toFilter("actionPrefix", part),
  toFilter("search", part),
  toFilter("mentions", fc.constantFrom("ADA", "a", "7", "hr", "auth", "é", "r1")),
  toFilter("since", fc.constant("2024-03-11")),
  {
    weight: 3,
    arbitrary: fc
      .tuple(fc.constantFrom(...Object.keys(PATHS)), value)
      .map(([path, item]) => ({ [`detail.${path}`]: String(item) })),
  },
);

/** Returns every primitive value at a path, as text. */
function findValues(value, [step, ...steps]) {
  if (Array.isArray(value)) {
    const isIndex = /^\d+$/.test(step);
    return isIndex ? findValues(value[step], steps) : value.flatMap((element) => findValues(element, [step, ...steps]));
  }
  if (value?.constructor === Object) return step === undefined ? [] : findValues(value[step], steps);
  return step === undefined && value !== undefined ? [String(value)] : [];
}

const parseDetail = (detail) => (/^\{(".*)?\}$/.test(detail) ? JSON.parse(detail) : {});

/** A reference implementation of the filters, as the docs specify them. */
function matchesFilter(row, [name, expected]) {
  if (name === "since") return row.at >= expected;
  if (name === "folder") return `${row.folder}/`.startsWith(`${expected}/`);
  if (name === "actionPrefix") return row.action.startsWith(expected);
  if (name.startsWith("detail.")) return findValues(parseDetail(row.detail), PATHS[name.slice(7)]).includes(expected);
  const fields = [row.actor, row.action, row.target, row.detail?.replace(/\\(.)/g, "$1")];
  const texts = fields.map((field) => field?.toLowerCase() ?? "");
  if (name === "search") return texts.some((text) => text.includes(expected.toLowerCase()));
  if (name !== "mentions") return [expected].flat().includes(row[name]);
  const identifiers = [...texts, row.id, row.folder, row.via].join(" ").split(/[^\p{L}\d_.'-]+/u);
  return identifiers.includes(expected.toLowerCase());
}

async function readByPolling(client, query) {
  const rows = [];
  for await (const page of client.follow(query, 0)) {
    rows.push(...page.rows);
    if (page.rows.length < query.limit) return rows;
  }
}

test("each filter, alone and combined, agrees with a plain reference in list, export, counts and follow", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.owner.putFolder({ path: "hr", posture: "open" });
  await log.runSql("DELETE FROM audit_log");
  const samples = await fc.sample(anyRow, { seed: 13, numRuns: 150 });
  await log.seedRows(...samples.map((row, index) => ({ ...row, id: `r${index}` })));
  const all = await readStoredRows(log);
  const memberRows = all.filter(({ folder, actor }) => (folder === null ? actor === "ada" : /^hr(\/|$)/.test(folder)));
  const matched = new Set();
  const by = fc.constantFrom("action", "actor", "folder", "day");
  const filters = fc.array(anyFilter, { minLength: 1, maxLength: 2 }).map((list) => Object.assign({}, ...list));
  const property = fc.property(filters, by, fc.boolean(), async (query, by, isMember) => {
    const [client, visible] = isMember ? [ada, memberRows] : [log.owner, all];
    const rows = visible.filter((row) => Object.entries(query).every((filter) => matchesFilter(row, filter)));
    const limit = Math.ceil((rows.length + 1) / 2);
    const [listed, polled, lines, { counts }] = await Promise.all([
      collectItems(client.rows({ ...query, limit })),
      readByPolling(client, { ...query, limit }),
      readExport(client, { ...query, format: "canonical" }),
      client.counts({ ...query, by }),
    ]);
    expect([listIds(listed).reverse(), listIds(polled), lines]).toEqual([
      listIds(rows),
      listIds(rows),
      formatLines(rows),
    ]);
    const expected = new Map();
    for (const key of rows.map((row) => (by === "day" ? row.at.slice(0, 10) : row[by])))
      expected.set(key, (expected.get(key) ?? 0) + 1);
    expect(new Map(counts.map((count) => [count.value, count.rows]))).toEqual(expected);
    if (rows.length > 0) for (const name of Object.keys(query)) matched.add(name.split(".")[0]);
  });
  const examples = [
    ...Object.keys(PATHS).map((path) => [{ [`detail.${path}`]: "7" }, "day", false]),
    ...[{ id: "r1" }, { via: "tok_%" }, { folder: "hr" }, { actionPrefix: "auth." }, { since: "2024-03-11" }].map(
      (filter) => [filter, "day", false],
    ),
    [{ mentions: "a" }, "actor", true],
    [{ mentions: "É", search: "7" }, "folder", false],
    [{ action: ["a%", "É"], target: TEXTS }, "folder", true],
    [{ actor: ["a\0b", "a%"], search: '"\\' }, "actor", false],
  ];
  await fc.assert(property, { seed: 13, numRuns: 32, examples, endOnFailure: true });
  expect(matched.size).toBe(11);
});

test("every filter at its largest stays within D1's limits, and one past a limit is rejected by name", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.owner.putFolder({ path: "hr", posture: "open" });
  const long = "%_".repeat(256);
  const many = ["v", ...Array.from({ length: 99 }, (_, index) => String(index))];
  const createDetailFilters = (count) =>
    Object.fromEntries(many.slice(0, count).map((name) => [`detail.${name}`, "x"]));
  const detail = { long, ...Object.fromEntries(many.slice(0, 10).map((name) => [name, "x"])) };
  await log.owner.record([1, 2].map(() => ({ actor: "v", action: "v", target: "v", folder: "hr", detail })));
  const query = {
    actor: many,
    action: many,
    target: many,
    folder: "hr",
    via: "tok_owner",
    actionPrefix: "v",
    search: long,
    mentions: "v",
    since: "2024-01-01",
    until: "2999-01-01",
    ...createDetailFilters(10),
  };
  expect(await collectItems(ada.rows({ ...query, limit: 1 }))).toHaveLength(2);
  expect(await ada.counts({ ...query, by: "actor" })).toEqual({ counts: [{ value: "v", rows: 2 }], complete: true });
  expect((await readExport(ada, query)).match(/\n/g)).toHaveLength(2);

  for (const [invalidQuery, field, message] of [
    [{ actor: [...many, "more"] }, "actor", /at most 100 values/],
    [{ actor: [] }, "actor", /empty list/],
    [{ target: ["a", `${long}x`] }, "target", /512 bytes/],
    [createDetailFilters(11), "detail.9", /at most 10/],
    [{ "detail.a..b": "x" }, "detail.a..b", /empty segment/],
    [{ "detail.ip": ["a", "b"] }, "detail.ip", /twice/],
    [{ detail: "x" }, "detail", /detail\.<path>/],
    [{ search: "" }, "search", /empty/],
    [{ search: "x", digest: true }, "digest", /search/],
  ])
    await expect(ada.page(invalidQuery)).rejects.toMatchObject({ field, message: expect.stringMatching(message) });
  expect(await readProblem(log.sendRequest("/api/audit/counts"))).toMatchObject({ field: "by" });
});

test("counts are sorted by descending count, days in order, and say when there are too many values", async () => {
  await log.seedDays("2024-03-10", 10_001);
  await log.seedRows({ at: "2024-03-09T00:00:00.000Z", folder: "team-2" }, { at: "2024-03-09T00:00:00.000Z" });
  const readCounts = async (by) => (await log.owner.counts({ by })).counts.map(({ value, rows }) => `${value} ${rows}`);
  expect(await readCounts("folder")).toEqual(["team-0 3334", "team-1 3334", "team-2 3334", "null 1"]);
  expect(await readCounts("day")).toEqual(["2024-03-09 2", "2024-03-10 10001"]);
  await log.runSql("UPDATE audit_log SET action = ifnull(target, 'note-1')");
  const { counts, complete } = await log.owner.counts({ by: "action" });
  expect([counts.length, counts[0], complete]).toEqual([10_000, { value: "note-1", rows: 3 }, false]);
});

test("a poller's cursor from the first release still works", async () => {
  await log.seedDays("2024-03-10", 2, { days: 2 });
  const request = [{ since: null, until: null }, true, true, [null, "user-2", null, null, null, null]];
  const cursor = encodeCursor(request, { window: { since: "2024-03-11T00:00:00.000Z", until: null } });
  expect(listIds((await log.owner.page({ follow: true, actor: "user-2", cursor })).rows)).toEqual([
    "2024-03-11-0000000",
  ]);
});
