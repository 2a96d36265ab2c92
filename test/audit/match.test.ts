import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { COLUMN_NAMES } from "../../sink/encoding/line.ts";
import { compileFilters, FOLDS_TO_ASCII } from "../../workers/audit/query/filters.ts";
import { joinConditions } from "../../workers/audit/range.ts";
import { foldCase } from "../../workers/contract/match/decode.ts";
import { createRowPredicate } from "../../workers/contract/match/row.ts";

const sqlite = new DatabaseSync(":memory:");
afterAll(() => sqlite.close());

const BASE_ROW = { id: "row-1", at: "2026-01-02T10:31:00.000Z", actor: "someone", action: "edit" };
const createRow = (fields) => COLUMN_NAMES.map((name) => ({ ...BASE_ROW, ...fields })[name] ?? null);

function isSqlCandidate(filters, row) {
  const { sql, values } = joinConditions(compileFilters(filters).conditions);
  const columns = COLUMN_NAMES.map((name) => `? AS ${name}`).join();
  return sqlite.prepare(`SELECT 1 FROM (SELECT ${columns}) WHERE ${sql}`).all(...row, ...values).length === 1;
}

/** Also asserts that the SQL conditions keep a row that matches. */
function isMatch(filters, fields) {
  const row = createRow(fields);
  const result = createRowPredicate(filters)(row);
  if (result) expect(isSqlCandidate(filters, row), "SQL keeps the row").toBe(true);
  return result;
}

const inDetail = (value) => ({ detail: JSON.stringify({ value }) });
const escapeNonAscii = (json) =>
  json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

test.each([
  ["João Brandão", { detail: String.raw`{"name":"Jo\u00e3o Brand\u00E3o"}` }, true],
  ["/orders/7", { detail: String.raw`{"page":"\/orders\/7"}` }, true],
  ["João", inDetail(escapeNonAscii(JSON.stringify({ inner: JSON.stringify({ name: "João" }) }))), true],
  ['say "hi"', inDetail(JSON.stringify(['say "hi"'])), true],
  ["joão", inDetail(String.raw`cut: {"a":1,"name":"Jo\u00e3o`), true],
  ["zoë ångström", { actor: "ZOË ÅNGSTRÖM" }, true],
  ["Zoë", { target: "Zoë".normalize("NFD") }, true],
  ["Zoë".normalize("NFD"), { target: "Zoë" }, true],
  ["ОЛЕГ", inDetail("олег"), true],
  ["ΟΔΟΣ", { actor: "οδοστρωτήρας" }, true],
  ["STRASSE", { target: "Hauptstraße" }, true],
  ["istanbul", { target: "a\0 İSTANBUL" }, true],
  [String.raw`C:\new`, inDetail(String.raw`C:\new\table`), true],
  ['"value":"x', inDetail("x"), true],
  ["u00e3", { detail: String.raw`{"name":"Jo\u00e3o"}` }, false],
  ["nana", inDetail("line\nana"), false],
  ["zoe", { actor: "Zoë".normalize("NFD") }, false],
  ["a@b", inDetail("a%40b"), false],
  ["team", { folder: "team", via: "team" }, false],
])("search=%j in %j is %s", (search, fields, expected) => {
  expect(isMatch({ search }, fields)).toBe(expected);
});

const EMAIL = "lee@example.org";

test.each([
  [EMAIL, { actor: "LEE@Example.org" }],
  [EMAIL, { folder: `home/${EMAIL}/files` }],
  [EMAIL, { via: `session:${EMAIL}` }],
  [EMAIL, { id: EMAIL }],
  [EMAIL, { target: "GET /join?email=lee%40example.org&x=1" }],
  [EMAIL, { target: "GET /search?q=from+lee%40example.org" }],
  [EMAIL, inDetail("/login?next=%2Fjoin%3Femail%3Dlee%2540example.org")],
  [EMAIL, inDetail(`100% sure: Lee <${EMAIL}>`)],
  [EMAIL, inDetail(`Sent to '${EMAIL}'.`)],
  [EMAIL, inDetail(`Wrote to ${EMAIL}.`)],
  [EMAIL, inDetail(`${EMAIL}'s account`)],
  [EMAIL, inDetail(`${EMAIL}さんが`)],
  [EMAIL, inDetail(JSON.stringify({ text: `first\n${EMAIL}` }))],
  [EMAIL, { detail: String.raw`{"lee\u0040example.org":true}` }],
  [EMAIL, { detail: `{"a":"${EMAIL}","a":"other"}` }],
  ["lee%40example.org", { actor: EMAIL }],
  ["João Brandão", inDetail("?name=JO%C3%83O+BRAND%C3%83O")],
  ["João", inDetail(encodeURIComponent(escapeNonAscii('{"name":"João"}')))],
  ["João", { actor: "João".normalize("NFD") }],
  ["tom", inDetail(String.raw`CORP\tom`)],
  ["31", inDetail(31)],
  ["31", { target: "user:31" }],
  ["203.0.113.7", inDetail("203.0.113.7:443")],
  ["2001:db8::1", inDetail("[2001:db8::1]:443")],
])("mentions=%j matches %j", (mentions, fields) => {
  expect(isMatch({ mentions }, fields)).toBe(true);
});

test.each([
  ...["ashlee", "j.lee", "mary-lee", "x+lee", "o'lee", "j_lee", "élee", "x--lee"].map((name) => [
    EMAIL,
    `${name}@example.org`,
  ]),
  [EMAIL, `${EMAIL}.uk`],
  [EMAIL, `${EMAIL}anic`],
  [EMAIL, "?email=ash%6Cee%40example.org"],
  [EMAIL, "?email=ash%2Blee%40example.org"],
  [EMAIL, "?email=ash+lee@example.org&x=%20"],
  [EMAIL, "/users/ash+lee%40example.org"],
  [EMAIL, "lee@example-org"],
  ["lee", EMAIL],
  ["example.org", EMAIL],
  ["user-12", "user-120"],
  ["user-12", "user-12-b"],
  ["Zoe", "Zoë".normalize("NFD")],
  ["om", String.raw`CORP\tom`],
  ["nana", JSON.stringify(["line\nana"])],
  ["31", "at 10:31:00"],
  ["31", "31.5"],
  ["203.0.113.7", "203.0.113.70"],
  ["2001:db8::1", "2001:db8::1:5"],
  ["田中", "田中村"],
])("mentions=%j does not match %j", (mentions, text) => {
  expect(isMatch({ mentions }, { target: text, ...inDetail(text) })).toBe(false);
});

const DETAIL = String.raw`{"tags":["a","b"],"items":[{"id":"x"},{"id":"y","sizes":[[1,2]]}],"price":19.9,"text":"19.9",
  "big":12345678901234567891,"zero":0.0,"none":null,"n\u0061me":"\u00e9\/","0":{"id":"z"},"hundred":1e2}`;

test.each([
  ["tags", "b", true],
  ["tags.1", "b", true],
  ["tags.0", "b", false],
  ["items.id", "y", true],
  ["items.1.id", "y", true],
  ["items.0.id", "y", false],
  ["items.sizes", "2", true],
  ["items", "x", false],
  ["0.id", "z", true],
  ["price", "19.90", true],
  ["price", "1.99e1", true],
  ["price", "199", false],
  ["price", "-19.9", false],
  ["text", "19.90", false],
  ["hundred", "100.0", true],
  ["big", "12345678901234567891.0", true],
  ["big", "12345678901234567892", false],
  ["zero", "-0", true],
  ["none", "null", true],
  ["absent", "null", false],
  ["tags.5", "null", false],
  ["name", "é/", true],
  ["name", "É/", false],
  ["tags.length", "2", false],
])("detail.%s=%s is %s", (path, value, expected) => {
  for (const detail of [DETAIL, DETAIL.replaceAll("\\u0061", "a").replaceAll("\\u00e9", "é")])
    expect(isMatch({ [`detail.${path}`]: value }, { detail })).toBe(expected);
});

test("FOLDS_TO_ASCII lists exactly the characters outside ASCII that fold to some ASCII", () => {
  const characters = Array.from({ length: 0x20000 - 0x80 }, (_, index) => String.fromCodePoint(0x80 + index));
  const foldsToAscii = (character) => /[ -~]/.test(foldCase(character)) || foldCase(`i${character}`) === "i";
  const isListed = new RegExp(`[${FOLDS_TO_ASCII}]`);
  expect(characters.filter((character) => foldsToAscii(character) !== isListed.test(character))).toEqual([]);
});

test("the SQL conditions keep every match, in any encoding, and drop plain rows that cannot match", async () => {
  const text = fc.string({
    unit: fc.constantFrom(...'aSsßkK\u212aé\u0301e/"\\\n\0 +%@.1İi'),
    minLength: 1,
    maxLength: 5,
  });
  const encoders = [
    (value) => value.toUpperCase(),
    (value) => value.normalize("NFD"),
    (value) => escapeNonAscii(JSON.stringify([value])),
    (value) => JSON.stringify({ value }),
    encodeURIComponent,
  ];
  let matchCount = 0;
  const property = fc.property(text, text, fc.subarray(encoders), (needle, prefix, encodings) => {
    const encoded = encodings.reduce((value, encode) => encode(value), `${prefix}/${needle}`);
    for (const filters of [{ search: needle }, { mentions: `${needle}` }])
      for (const fields of [{ actor: encoded }, inDetail(encoded)]) matchCount += Number(isMatch(filters, fields));
  });
  await fc.assert(property, { seed: 22, numRuns: 150 });
  expect(matchCount).toBeGreaterThan(200);
  for (const filters of [{ search: EMAIL }, { search: "Олег" }, { mentions: EMAIL }, { "detail.value": "19.90" }])
    expect(isSqlCandidate(filters, createRow(inDetail('a "quoted"\nline'))), JSON.stringify(filters)).toBe(false);
});
