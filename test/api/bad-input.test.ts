import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { EVENT, failQuery, readProblem } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const createNestedObject = (depth) => (depth === 1 ? {} : { a: createNestedObject(depth - 1) });
const createDetail = (bytes) => ({ t: "x".repeat(bytes - 8) });
const readAllRows = (log) =>
  log.runSql("SELECT 1 FROM audit_log UNION ALL SELECT 1 FROM audit_tokens UNION ALL SELECT 1 FROM audit_folders");

async function expectRejection(response, status, field, expectedMessage) {
  const problem = await readProblem(response);
  expect([problem.status, problem.field]).toEqual([status, field]);
  expect(problem.detail).toMatch(expectedMessage);
  expect(problem.detail.length).toBeLessThan(400);
}

describe("a rejection names the field and the fix, and stores nothing", () => {
  const log = useSharedLog({ keep: true });
  afterAll(async () => expect(await readAllRows(log)).toEqual([]));

  test.each([
    ["audit?since=2023-02-29", "since", /not a real date.*such as/],
    ["audit?until=2024-01-01T24:00:00Z", "until", /not a real date/],
    ["audit?since=2024-01-01T10:00:00%2B25:00", "since", /not a real date/],
    ["audit?since=2024-01-01T10:00:00", "since", /no offset; end it with Z/],
    ["audit?since=01/02/2024", "since", /must be a date such as/],
    ["audit?since=", "since", /must be a date such as/],
    ["audit?since=2024-01-02&until=2024-01-01", "since", /after until; swap/],
    ["audit?limit=0", "limit", /from 1 to 1000/],
    ["audit?limit=1001", "limit", /from 1 to 1000/],
    ["audit?limit=1e2", "limit", /an integer/],
    ["audit?order=up", "order", /one of desc, asc/],
    ["audit?digest=1", "digest", /true or false/],
    ["audit?folder=hr/", "folder", /no slash at either end/],
    ["audit?actr=ada", "actr", /Unknown parameter "actr".*actor/],
    ["audit?__proto__=x", "__proto__", /Unknown parameter/],
    ["audit?via=a&via=b", "via", /"via" is given twice/],
    ["audit?cursor=abc", "cursor", /corrupt.*leave it out/],
    ["audit?digest=true&digestAfter=abc", "digestAfter", /corrupt/],
    ["audit?follow=true&order=desc", "order", /always asc/],
    ["audit?follow=true&until=2024-01-01", "until", /cannot be combined with follow/],
    ["audit?follow=true&digest=true", "digest", /cannot be combined with follow/],
    ["audit/export?format=xml", "format", /one of canonical, jsonl, csv/],
    ["audit/export?limit=5", "limit", /Unknown parameter/],
    ["audit/export?after=abc", "after", /corrupt/],
    ["audit/export?since=2024-01-02&until=2024-01-01", "since", /swap/],
    ["sink?cursor=abc", "cursor", /corrupt/],
    ["sink/%zz", "key", /%25/],
    ["tokens?all=true", "all", /Leave it out/],
  ])("GET /api/%s", (path, field, expectedMessage) =>
    expectRejection(log.sendRequest(`/api/${path}`), 400, field, expectedMessage),
  );

  test.each([
    ["no actor", { actor: undefined }, "actor", /is required/],
    ["an empty action", { action: "" }, "action", /not be empty/],
    ["a number as target", { target: 7 }, "target", /must be a string/],
    ["513 bytes", { target: "€".repeat(171) }, "target", /at most 512 bytes/],
    ["a lone surrogate", { actor: "\ud83d" }, "actor", /well-formed Unicode/],
    ["a parent path segment", { folder: "open/../hr" }, "folder", /path such as hr\/pay/],
    ["an id of another form", { id: "7" }, "id", /aud_ and a UUID; leave it out/],
    ["its own at", { at: "2024-01-01" }, "at", /Unknown field "at".*occurredAt/],
    ["its own via", { via: "tok_owner" }, "via", /Unknown field "via"/],
    ["an impossible date", { occurredAt: "2024-04-31T00:00:00Z" }, "occurredAt", /not a real date/],
    ["a time with no offset", { occurredAt: "2024-04-30 10:00:00" }, "occurredAt", /no offset/],
    ["a list as detail", { detail: [1] }, "detail", /JSON object, such as/],
    ["text as detail", { detail: "{}" }, "detail", /JSON object, such as/],
    ["a detail one byte too large", { detail: createDetail(16_385) }, "detail", /at most 16384 bytes/],
    [
      "a detail that redaction enlarges",
      { detail: { pwd: "x", ...createDetail(16_374) } },
      "detail",
      /once its secrets/,
    ],
    ["names to keep that are not a list", { alwaysKeep: "token" }, "alwaysKeep", /a list of/],
    ["a detail one level too deep", { detail: createNestedObject(33) }, "detail", /at most 32 levels/],
  ])("a row with %s, after a valid one", (_name, invalidFields, field, expectedMessage) =>
    expectRejection(
      log.sendRequest("/api/audit", { json: [EVENT, { ...EVENT, ...invalidFields }] }),
      400,
      `[1].${field}`,
      expectedMessage,
    ),
  );

  test.each([
    ["POST", "audit/import", EVENT, "at", /is required/],
    ["POST", "audit/import", { ...EVENT, at: "9999-01-01" }, "at", /future/],
    ["POST", "audit/import", { ...EVENT, at: "2020-01-01", id: "é" }, "id", /printable ASCII/],
    ["POST", "audit/import", { ...EVENT, at: "2020-01-01", detail: "note" }, "detail", /JSON object/],
    ["POST", "audit", [], "body", /at least one row/],
    ["POST", "audit", null, "body", /must be a JSON object/],
    ["POST", "tokens", { subject: "ada", role: "admin" }, "role", /one of owner, auditor, member, writer/],
    ["POST", "tokens", { subject: "ada", role: "member", expiresAt: "2020-01-01" }, "expiresAt", /in the past/],
    ["POST", "tokens", { subject: "owner", role: "member" }, "subject", /reserved/],
    ["POST", "tokens", { subject: "witness", role: "owner" }, "subject", /reserved/],
    ["POST", "tokens", { subject: "[redacted]", role: "writer" }, "subject", /reserved/],
    ["DELETE", "tokens", undefined, "all", /true.*its id in the path/],
    ["PUT", "folders", { path: "hr", posture: "secret" }, "posture", /one of open, sealed, private/],
    ["PUT", "folders", { path: "/hr", posture: "private" }, "path", /no slash/],
    ["PUT", "folders", { path: "hr", posture: "sealed", readers: "ada" }, "readers", /a list/],
    ["PUT", "folders", { path: "hr", posture: "sealed", readers: Array(101).fill("a") }, "readers", /at most 100/],
    ["DELETE", "folders", undefined, "path", /is required/],
  ])("%s /api/%s, case %#", (method, path, body, field, expectedMessage) =>
    expectRejection(log.sendRequest(`/api/${path}`, { method, json: body }), 400, field, expectedMessage),
  );

  test.each([
    ["nothing", "", /not valid JSON/],
    ["JSON Lines", `${JSON.stringify(EVENT)}\n${JSON.stringify(EVENT)}`, /position 39.*one array/],
    ["a truncated list", `[${JSON.stringify(EVENT)},`, /not valid JSON/],
    ["a list with a gap", `[${JSON.stringify(EVENT)}, ,${JSON.stringify(EVENT)}]`, /position 41/],
    ["a list with a last comma", `[${JSON.stringify(EVENT)},]`, /not valid JSON/],
    ["a list with an error in its second row", `[${JSON.stringify(EVENT)},{"a" 1}]`, /position 45/],
    ["a list with text after it", `[${JSON.stringify(EVENT)},${JSON.stringify(EVENT)}],1`, /position 79/],
    ["Latin-1", Buffer.from('{"actor":"Zoë","action":"x"}', "latin1"), /not UTF-8/],
  ])("a body of %s", (_name, body, expectedMessage) =>
    expectRejection(log.sendRequest("/api/audit", { method: "POST", body }), 400, "body", expectedMessage),
  );

  test("an unknown route or method", async () => {
    await expectRejection(log.sendRequest("/api/audits"), 404, undefined, /openapi\.json/);
    const response = await log.sendRequest("/api/audit", { method: "DELETE" });
    expect(response.headers.get("allow")).toBe("GET, HEAD, POST");
    await expectRejection(response, 405, undefined, /takes GET/);
  });

  // The request never ends, so a response proves that the Worker did not wait for the complete body.
  test.concurrent.each([
    ["a declared size", "[", { "content-length": 10 * 2 ** 20 + 1 }, 413, "body", /over 10485760 bytes/],
    ["size", `[${" ".repeat(10 * 2 ** 20)}`, {}, 413, "body", /Send fewer rows/],
    ["rows", `[${`${JSON.stringify(EVENT)},`.repeat(1000)}`, {}, 413, "body", /at most 1000/],
    ["a field's size", `[{},{"target":"${"x".repeat(300_000)}`, {}, 400, "[1].target", /other text 512/],
    ["nesting", `{"detail":${'{"a":'.repeat(33)}`, {}, 400, "detail", /at most 32 levels/],
  ])(
    "a body past the limit on %s is rejected before its end",
    async (_name, start, headers, status, field, expectedMessage) => {
      const authorization = `Bearer ${log.ownerToken}`;
      const pendingRequest = request(`${log.url}/api/audit`, {
        method: "POST",
        headers: { authorization, ...headers },
      });
      pendingRequest.write(start);
      const [response] = await once(pendingRequest, "response");
      pendingRequest.on("error", () => {});
      expect(await json(response)).toMatchObject({ status, field, detail: expect.stringMatching(expectedMessage) });
      pendingRequest.destroy();
    },
  );
});

describe("limits and cursors", () => {
  const log = useSharedLog();

  test("input at each limit is accepted, however it is escaped", async () => {
    const row = { ...EVENT, target: `${"€".repeat(170)}ab`, detail: createDetail(16_384) };
    const rows = [
      row,
      { ...EVENT, detail: createNestedObject(32) },
      ...Array(998).fill({ ...EVENT, target: '"[{,\\' }),
    ];
    const body = JSON.stringify(rows, null, 2).replaceAll("xx", "\\u0078\\u0078");
    const response = await log.sendRequest("/api/audit", { method: "POST", body });
    expect((await response.json()).rows).toHaveLength(1000);
    expect((await log.owner.page({ order: "asc", limit: 3 })).rows).toMatchObject(rows.slice(0, 3));
  });

  test("a cursor that is truncated, changed, or sent with other parameters is rejected", async () => {
    await log.owner.record([EVENT, EVENT]);
    const { next } = await log.owner.page({ limit: 1 });
    const changed = next.replace(/(?<=^.{20})./, (char) => (char === "A" ? "B" : "A"));
    for (const query of [
      next.slice(0, -1),
      changed,
      `${next}&order=asc`,
      `${next}&actor=a`,
      `${next}&since=2020-01-01`,
    ])
      await expectRejection(log.sendRequest(`/api/audit?cursor=${query}`), 400, "cursor", /same other parameters/);
  });
});

describe("a configuration error is named", () => {
  const log = useSharedLog();
  const expectNotConfigured = async (response, name) =>
    expect(await readProblem(response)).toMatchObject({
      status: 500,
      code: "not_configured",
      detail: expect.stringMatching(name),
    });

  test("a missing binding or key", async () => {
    await log.configureWitness({ WITNESS_KEY: null });
    await expectNotConfigured(log.sendRequest("/api/witness"), /WITNESS_KEY/);
    await log.configureWitness({ SINK: null });
    await expectNotConfigured(log.sendRequest("/api/sink"), /binding SINK is missing/);
    await log.configureApi({ DB: null, SINK_READER: null });
    await expectNotConfigured(log.sendRequest("/api/sink"), /SINK_READER/);
    await expectNotConfigured(log.sendRequest("/api/audit"), /binding DB/);
    await expectNotConfigured(log.sendRequest("/api/audit", { json: EVENT }), /binding DB/);
  });

  test.each([
    ["D1_ERROR: Exceeded maximum DB size.", /database is full/],
    ["D1_ERROR: Your account has exceeded D1's free tier daily row write limit.", /row writes is exhausted/],
  ])("%s", async (error, name) => {
    await failQuery(log, 1, { error });
    await expectNotConfigured(log.sendRequest("/api/audit", { json: EVENT }), name);
  });

  test("a missing migration, and someone else's audit_log", async () => {
    await log.runSql("DROP TABLE audit_log; DROP TABLE audit_tokens");
    await expectNotConfigured(log.sendRequest("/api/audit"), /table audit_log is missing.*migrations/);
    await expectNotConfigured(log.sendRequest("/api/audit", { json: EVENT }), /table audit_log is missing/);
    await expectNotConfigured(log.sendRequest("/api/me", { token: `spa_${"a".repeat(43)}` }), /table audit_tokens/);
    await log.runSql("CREATE TABLE audit_log (id, at, actor, action)");
    await expectNotConfigured(log.sendRequest("/api/audit"), /column folder is missing/);
    await expectNotConfigured(log.sendRequest("/api/audit", { json: EVENT }), /column folder is missing/);
  });
});
