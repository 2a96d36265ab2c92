import { expect, onTestFinished, test } from "vitest";
import { parseJson, stringifyJson } from "../../workers/contract/json.ts";

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["-12345678901234567890", -12345678901234567890n],
  ["0.1000000000000000000", 0.1],
  ["0.0000000000000000000", 0],
  ["-1.50e2", -150],
  ["0.30000000000000004", 0.30000000000000004],
  ["0.30000000000000000001", JSON.rawJSON("0.30000000000000000001")],
  ["1e400", JSON.rawJSON("1e400")],
  ["1e-400", JSON.rawJSON("1e-400")],
  ["1.0e22", JSON.rawJSON("1.0e22")],
])("parseJson keeps the value of %s", (source, expected) => {
  expect(parseJson(`{"number":${source},"text":":${source}"}`)).toEqual({ number: expected, text: `:${source}` });
});

test("stringifyJson writes long numbers with all their digits, between text of any script", () => {
  const text = '{"a":"é","b":[12345678901234567890,"日本😀",0.30000000000000000001],"c":1e400}';
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("stringifyJson writes a bigint as a number when the host defines BigInt.prototype.toJSON", () => {
  BigInt.prototype.toJSON = () => "replaced";
  onTestFinished(() => void delete BigInt.prototype.toJSON);
  expect(stringifyJson({ id: 7n, wrapped: { toJSON: () => 8n } })).toBe('{"id":7,"wrapped":8}');
});
