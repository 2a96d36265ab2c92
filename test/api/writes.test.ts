import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import {
  collectItems,
  createEventId,
  EVENT,
  failQuery,
  listIds,
  readExport,
  readProblem,
  readStoredRows,
} from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();
const SPECIAL_TEXT = "😀 \0 \"quoted\" 'single' \\ \r\n\t \u2028 \ufeff \ufffd $1 ?1 <b>";
const EXACT_DETAIL =
  '{"max":18446744073709551615,"min":-9223372036854775808,"fine":[0.1234567890123456789,1e400,12],' +
  `"__proto__":{"admin":true},"constructor":"12345678901234567890","text":${JSON.stringify(`${SPECIAL_TEXT}\ud800,1e400`)}}`;
const postBody = (body, path = "/api/audit") => log.sendRequest(path, { method: "POST", body });

describe("POST /api/audit", () => {
  test("stores a row with our id, D1's time and the token's id, and normalises the caller's time", async () => {
    const writer = await log.owner.createToken({ subject: "app", role: "writer" });
    const readClock = async () => (await log.runSql("SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now') AS now"))[0].now;
    const before = await readClock();
    const event = { ...EVENT, folder: "hr/pay", target: "n1", detail: { a: [1] } };
    const response = await log.sendRequest("/api/audit", {
      token: writer.token,
      json: { ...event, occurredAt: "2024-03-10T12:00:00.1239+02:00" },
    });
    const { rows } = await response.json();
    expect([response.status, rows]).toEqual([
      201,
      [{ id: expect.stringMatching(/^aud_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/), at: expect.any(String) }],
    ]);
    expect(before <= rows[0].at && rows[0].at <= (await readClock())).toBe(true);
    expect((await log.owner.page({ actor: "ada" })).rows).toEqual([
      { ...rows[0], ...event, occurredAt: "2024-03-10T10:00:00.123Z", via: writer.id },
    ]);
  });

  test("responds in the order given, and rows without ids read back in it", async () => {
    const targets = Array.from({ length: 50 }, (_, index) => String(index));
    const response = await log.sendRequest("/api/audit", { json: targets.map((target) => ({ ...EVENT, target })) });
    const stored = await readStoredRows(log);
    expect(stored.map((row) => row.target)).toEqual(targets);
    expect(listIds((await response.json()).rows)).toEqual(listIds(stored));
  });

  test("a resent id adds nothing with the same content, and with other content rejects the whole request", async () => {
    const event = {
      ...EVENT,
      id: createEventId(),
      folder: "a",
      target: "t",
      occurredAt: "2024-03-10",
      detail: { password: "x" },
    };
    const first = await log.owner.record(event);
    const writer = log.createClient(await log.issueToken("app", "writer"));
    expect((await writer.record([event, event])).rows).toEqual([first.rows[0], first.rows[0]]);
    const before = await readStoredRows(log);
    expect(before.filter((row) => row.actor === "ada")).toHaveLength(1);

    const others = { actor: "bob", action: "x", folder: null, target: "", occurredAt: "2024-03-11", detail: {} };
    for (const [field, value] of Object.entries(others)) {
      const problem = await readProblem(log.sendRequest("/api/audit", { json: [EVENT, { ...event, [field]: value }] }));
      expect(problem, field).toMatchObject({
        status: 409,
        code: "id_conflict",
        detail: expect.stringContaining(event.id),
      });
    }
    const id = createEventId();
    await expect(
      writer.record([
        { ...EVENT, id },
        { ...event, id },
      ]),
    ).rejects.toMatchObject({ status: 409 });
    expect(await readStoredRows(log)).toEqual(before);
  });

  test("rows too wide for one statement are still stored all or none", async () => {
    const existing = { ...EVENT, id: createEventId() };
    await log.owner.record(existing);
    const wide = Array.from({ length: 130 }, () => ({
      ...EVENT,
      detail: { text: "€".repeat(4000) + '"'.repeat(2000) },
    }));
    await expect(log.owner.record([...wide, { ...existing, actor: "bob" }])).rejects.toMatchObject({ status: 409 });
    expect(await readStoredRows(log)).toHaveLength(1);
    await log.owner.record(wide);
    const [{ count }] = await log.runSql(
      "SELECT count(*) AS count FROM audit_log WHERE detail = ?",
      JSON.stringify(wide[0].detail),
    );
    expect(count).toBe(130);
  });

  test.each([false, true])("a batch whose connection is lost is stored once (it had landed: %s)", async (stored) => {
    await failQuery(log, 1, { error: "D1_ERROR: Network connection lost.", stored });
    const response = await log.sendRequest("/api/audit", { json: [EVENT, EVENT] });
    expect(listIds((await response.json()).rows)).toEqual(listIds(await readStoredRows(log)));
    expect(await readStoredRows(log)).toHaveLength(2);
  });

  test.each(["IGNORE", "ABORT, 'no'"])(
    "a row that a trigger drops with RAISE(%s) is not reported as stored",
    async (raiseArguments) => {
      await log.runSql(`CREATE TRIGGER quiet BEFORE INSERT ON audit_log BEGIN SELECT RAISE(${raiseArguments}); END`);
      const problem = await readProblem(log.sendRequest("/api/audit", { json: EVENT }));
      expect(problem).toMatchObject({ status: 500, detail: expect.stringContaining("trigger") });
    },
  );

  test("the redactor removes secrets from detail, and never changes actor, action or folder", async () => {
    const texts = ["Bearer abc123def456", "password=hunter2", "token", "cookie: sid=1", `spa_${"a".repeat(43)}`];
    const events = texts.map((text) => ({
      actor: text,
      action: text,
      folder: text,
      detail: { actor: "[redacted]", deep: [{ password: text, tokenId: "tok_1" }] },
    }));
    await log.owner.record(events);
    const page = await log.owner.page({ order: "asc" });
    const detail = { actor: "[redacted]", deep: [{ password: "[redacted]", tokenId: "tok_1" }] };
    expect(page.rows).toMatchObject(events.map((event) => ({ ...event, detail })));
    expect(page.integrity.unattributed).toBe(0);
  });
});

describe("an installation's names", () => {
  const detail = { ssn: "078-05-1120", token: "USDC", secret: "menu" };

  test("apply to posted and imported events, beside a row's own, and never to the log's own rows", async () => {
    await log.configureApi({ DETAIL_ALWAYS_REDACT: "ssn, subject,readers\n", DETAIL_ALWAYS_KEEP: "token" });
    await log.owner.record({ ...EVENT, detail, alwaysKeep: ["secret", "ssn"] });
    await log.owner.importRows([{ ...EVENT, at: "2020-01-01", detail }]);
    await log.owner.createToken({ subject: "password=x1", role: "member" });
    await log.owner.putFolder({ path: "hr", posture: "sealed", readers: ["password=x1"] });
    expect((await collectItems(log.owner.rows({ order: "asc" }))).map((row) => row.detail)).toMatchObject([
      { ssn: "[redacted]", token: "USDC", secret: "[redacted]" },
      { ssn: "[redacted]", token: "USDC", secret: "menu" },
      { rowsSent: 1 },
      { subject: "password=x1" },
      { readers: ["password=x1"] },
    ]);
  });

  test.each([
    ["DETAIL_ALWAYS_REDACT", "ssn; dob"],
    ["DETAIL_ALWAYS_KEEP", '["token"]'],
    ["DETAIL_ALWAYS_REDCAT", "ssn"],
  ])("%s=%s stops events from being stored, and not a token from being revoked", async (name, value) => {
    const { id } = await log.owner.createToken({ subject: "app", role: "writer" });
    await log.configureApi({ [name]: value });
    const problem = await readProblem(log.sendRequest("/api/audit", { json: { ...EVENT, detail } }));
    expect(problem).toMatchObject({ code: "not_configured", detail: expect.stringContaining(name) });
    await log.owner.revokeToken(id);
    expect((await readStoredRows(log)).map((row) => row.action).sort()).toEqual(["token.create", "token.revoke"]);
  });
});

describe("values round-trip", () => {
  const fields = JSON.stringify({
    actor: SPECIAL_TEXT,
    action: SPECIAL_TEXT,
    folder: "é/😀 %_'",
    target: SPECIAL_TEXT,
  }).slice(1, -1);

  test("long numbers, emoji, NUL, quotes, line breaks and __proto__, in pages and exports", async () => {
    expect((await postBody(`\ufeff{${fields},"detail":${EXACT_DETAIL}}\r\n`)).status).toBe(201);
    expect(await readStoredRows(log)).toMatchObject([
      { actor: SPECIAL_TEXT, target: SPECIAL_TEXT, detail: EXACT_DETAIL },
    ]);
    for (const path of ["/api/audit", "/api/audit/export"]) {
      const text = await (await log.sendRequest(path)).text();
      expect(text).toContain(fields);
      expect(text).toContain(`"detail":${EXACT_DETAIL}`);
    }
    const [row] = (await log.owner.page({ actor: SPECIAL_TEXT, folder: "é" })).rows;
    expect([row.detail.max, Object.hasOwn(row.detail, "__proto__")]).toEqual([2n ** 64n - 1n, true]);
    expect((await log.owner.page({ actor: SPECIAL_TEXT.split("\0")[0] })).rows).toEqual([]);

    await log.owner.record({ ...EVENT, detail: row.detail });
    expect(await readStoredRows(log, "actor = 'ada'")).toMatchObject([{ detail: EXACT_DETAIL }]);
  });

  test("beside a secret that is redacted, too", async () => {
    await postBody(`{${fields},"detail":{"password":"x",${EXACT_DETAIL.slice(1)}}`);
    expect(await readStoredRows(log)).toMatchObject([{ detail: `{"password":"[redacted]",${EXACT_DETAIL.slice(1)}` }]);
  });

  test("a canonical export imported into an empty instance has the same digest", async () => {
    await log.seedRows({
      id: "old 1",
      at: "2020-01-01T00:00:00.000Z",
      target: "",
      detail: '{ "spaced": 1.50, "2": "\\u00e9" }',
    });
    await log.seedRows({ at: "2020-01-02T00:00:00.000Z", detail: '{"cvv":"stored by an older release"}' });
    await postBody(`[{${fields},"detail":${EXACT_DETAIL}},{${fields},"detail":{"note":"token=abc"}}]`);
    await log.owner.putFolder({ path: "hr", posture: "sealed", readers: ["password=x1"] });
    const { digest, integrity } = await log.owner.page({ digest: true });
    const lines = await readExport(log.owner, { format: "canonical" });

    await log.reset();
    const names = ["id", "at", "actor", "action", "folder", "target", "occurredAt", "via", "detail"];
    const parseRow = (line) => Object.fromEntries(JSON.parse(line).map((value, index) => [names[index], value]));
    await log.owner.importRows(
      lines
        .split("\n")
        .slice(0, -1)
        .map((line) => ({ ...parseRow(line), moved: true })),
    );
    const until = new Date(Date.parse(integrity.newest) + 1).toISOString();
    expect((await log.owner.page({ digest: true, until })).digest).toEqual({ ...digest, rows: 5 });
  });
});

describe("POST /api/audit/import", () => {
  const PAST = [
    { ...EVENT, id: "legacy/1", at: "2020-01-01T01:00:00+01:00", via: "cron", detail: '{"password":"x"}' },
    { ...EVENT, id: "legacy/2", at: "2020-01-02" },
  ];

  test("keeps id, at and via, redacts, and records itself once", async () => {
    const rows = [
      { id: "legacy/1", at: "2020-01-01T00:00:00.000Z" },
      { id: "legacy/2", at: "2020-01-02T00:00:00.000Z" },
    ];
    expect(await log.owner.importRows(PAST)).toEqual({ rows, added: 2 });
    expect(await log.owner.importRows(PAST)).toEqual({ rows, added: 0 });
    expect(await collectItems(log.owner.rows({ order: "asc" }))).toMatchObject([
      { ...rows[0], via: "cron", detail: { password: "[redacted]" } },
      { ...rows[1], via: null, detail: null },
      {
        actor: "owner",
        action: "audit.import",
        via: "tok_owner",
        detail: { rowsSent: 2, oldest: rows[0].at, newest: rows[1].at },
      },
    ]);
    for (const other of [{ at: "2020-01-03" }, { via: "other" }])
      await expect(log.owner.importRows([{ ...PAST[1], ...other }])).rejects.toMatchObject({ code: "id_conflict" });
  });

  test("stores no line break that wrangler d1 export would change", async () => {
    const detail = '{\r\n  "note": "one\\ntwo",\n  "n": 1.0\n}';
    await log.owner.importRows(PAST.map((row, index) => ({ ...row, detail, moved: index === 0 })));
    const stored = { detail: '{"note": "one\\ntwo","n": 1.0}' };
    expect(await readStoredRows(log, "actor = 'ada'")).toMatchObject([stored, stored]);
  });

  test("rejects text that could hide a secret from the redactor under a repeated name", async () => {
    const json = [{ ...PAST[1], detail: '{"a":[{"login":{"password":"x"}, "l\\u006fgin" :1}]}' }];
    expect(await readProblem(log.sendRequest("/api/audit/import", { json }))).toMatchObject({ field: "[0].detail" });
    expect(await readStoredRows(log)).toEqual([]);
    const detail = '{"a":{"a":"\\"a\\":"},"b":[{"a":":"},{"a":12345678901234567890.5}],"__proto__":{"a":1}}';
    await log.owner.importRows([{ ...PAST[1], detail }]);
    expect((await readStoredRows(log))[0].detail).toBe(detail);
  });

  test("is closed once the witness is started or a seal exists, and while neither can be known", async () => {
    const requestImport = () => readProblem(log.sendRequest("/api/audit/import", { json: PAST }));
    const closed = { status: 409, code: "import_closed", detail: expect.stringContaining("occurredAt") };
    await log.interceptCalls(
      ({ store }) => store === "r2" && { error: "list: We encountered an internal error. (10001)" },
    );
    expect(await requestImport()).toMatchObject({ status: 503 });
    await log.interceptCalls(null);
    for (const WITNESS_SINCE of [getRelativeDay(-2), "mistyped"]) {
      await log.configureWitness({ WITNESS_SINCE });
      expect(await requestImport()).toMatchObject(closed);
    }
    await log.sealThrough(getRelativeDay(-2));
    await log.configureWitness({ WITNESS_SINCE: null });
    expect(await requestImport()).toMatchObject(closed);
    expect(await readStoredRows(log)).toEqual([]);
  });
});

test("the API redacts posted and imported targets, except in a moved row", async () => {
  const event = { actor: "/invite/Maple-4-lantern", action: "request", target: "/reset?token=Maple-4-lantern" };
  await log.owner.record(event);
  await log.owner.importRows([
    { ...event, at: "2024-01-01" },
    { ...event, at: "2024-01-02", moved: true },
  ]);
  expect(await log.runSql("SELECT actor, target FROM audit_log WHERE action = 'request' ORDER BY at")).toEqual(
    ["/reset?token=[redacted]", event.target, "/reset?token=[redacted]"].map((target) => ({
      actor: event.actor,
      target,
    })),
  );
});
