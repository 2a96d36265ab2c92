import { drizzle } from "drizzle-orm/d1";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { auditRow } from "../../workers/audit/drizzle.ts";
import { prepareAuditRow, prepareFolderRule } from "../../workers/audit/index.ts";

const SECRET = "Maple-4-lantern";
const EVENT = { actor: `/invite/${SECRET}`, action: "request" };
const recordingDatabase = { prepare: () => ({ bind: (...values) => ({ values }) }) };

/** Returns the `target` that `prepareAuditRow` binds. */
const bindTarget = (target, options = {}, event = {}) =>
  prepareAuditRow(recordingDatabase, { ...EVENT, ...event, target }, options).values[4];

test.each([
  ["GET https://example.test/reset?token=$&lang=en", SECRET],
  ["/login?user=ada&password=$", "letmein"],
  ["/callback#access_token=$&expires_in=3600", SECRET],
  ["/oauth/callback?code=$&state=1", "4f9a1c07be52d8e6a3b1"],
  ["/login?next=%2Freset%3Ftoken%3D$", SECRET],
  ["POST /reset-password/$", SECRET],
  ["postgres://app:$@db.example.test/app", "letmein"],
  ["https://example.test/a.pdf?X-Amz-Signature=$", SECRET],
  ["https://hooks.slack.com/services/T1/B2/$", SECRET],
  ["key $", `ghp_${"a1".repeat(18)}`],
  ["$", `spa_${"a".repeat(43)}`],
  ["Bearer $", SECRET.repeat(2)],
])("redacts the secret in the target %s", (template, secret) => {
  const expected = template.replace("$", "[redacted]");
  expect(bindTarget(template.replace("$", secret))).toBe(expected);
  expect(bindTarget(expected)).toBe(expected);
});

test.each([
  "token:a1b2c3d4e5",
  "secret/prod/db-password",
  "password: Policy2027",
  "api_key=42",
  "Bearer Bond-2027",
  "order 4111-1111-1111-1111",
  "sk-admin-guide-for-new-employees",
  'Forgot password "help" page',
  "GET /swap?token=USDC&nextToken=a1b2c3d4e5&token_id=a1b2c3d4e5&max_tokens=100",
  "GET /files?key=report2027final1&code=summer2027sale",
  "DELETE /invitations/3f2b8c1e-5a47-4d09-b6e3-71c0a9d4e852",
  "https://example.test:8443/users/ada@example.test",
  "",
])("does not change the target %j", (target) => {
  expect(bindTarget(target)).toBe(target);
});

test("the host's name lists apply to a target's query parameters", () => {
  const target = `/a?ssn=12&token=${SECRET}`;
  const expected = `/a?ssn=[redacted]&token=${SECRET}`;
  expect(bindTarget(target, { alwaysRedact: ["ssn"], alwaysKeep: ["token"] })).toBe(expected);
  expect(bindTarget(target, { alwaysRedact: ["ssn"] }, { alwaysKeep: ["token"] })).toBe(expected);
});

test("a target that would exceed 512 bytes gets a shorter mask and loses no other text", () => {
  const padding = "é".repeat(240);
  const redacted = bindTarget(`ftp://a:pw@h/${padding}?password=pw&a=1`);
  expect(redacted).toBe(`ftp://a:*@h/${padding}?password=*&a=1`);
  expect(bindTarget(redacted)).toBe(redacted);
});

test("any redacted target fits 512 bytes and is a fixed point", async () => {
  const fragments = ["?token=", "&password=", "x", SECRET, "/reset/", "://a:", "@", "%3D", "%3F", "+", "*", "/", " "];
  const text = fc.array(fc.constantFrom(...fragments, "[redacted]", "&sig=", "password"), { maxLength: 10 });
  const property = fc.property(text, fc.nat(30), (parts, spareBytes) => {
    const redacted = bindTarget(parts.join("").padStart(512 - spareBytes, " "));
    expect(Buffer.byteLength(redacted)).toBeLessThanOrEqual(512);
    expect(bindTarget(redacted)).toBe(redacted);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("Drizzle redacts the target and not the actor, and a folder rule's row is unchanged", () => {
  const target = `a/invite/${SECRET}`;
  const { params } = auditRow(drizzle(recordingDatabase), { ...EVENT, target }).toSQL();
  expect(params.slice(1, 5)).toEqual([EVENT.actor, "request", null, "a/invite/[redacted]"]);
  const [, ruleRow] = prepareFolderRule(recordingDatabase, { path: target, posture: "open" }, { actor: "ada" });
  expect(ruleRow.values[4]).toBe(target);
});
