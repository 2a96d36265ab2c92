import * as fc from "fast-check";
import sql, { raw } from "sql-template-tag";
import { describe, expect, test } from "vitest";
import { select } from "../../workers/audit/database.ts";
import { anyRow, anyRules, isVisibleToMember, setRules, TIMES } from "../api/folder-rules.ts";
import { EVENT, formatLines, readExport, readStoredRows } from "../api/responses.ts";
import { useHost } from "../example/use-host.ts";

const { log, host } = await useHost("test/audit/library-worker.ts", "CREATE TABLE grants (n)");

async function callHost(...input) {
  const { result, error } = await (await host("/", { json: input })).json();
  if (error) throw Object.assign(new Error(), error);
  return result;
}

describe("prepareAuditRow", () => {
  test("is one plain INSERT, which reads no table, under no trigger", async () => {
    const [insert, ...others] = await callHost("batch", ["prepareAuditRow", EVENT]);
    expect([insert, others]).toEqual([expect.stringMatching(/^INSERT INTO audit_log /), []]);
    expect(insert).not.toMatch(/\bFROM\b|;/i);
    expect(await log.runSql("SELECT name FROM sqlite_master WHERE type = 'trigger'")).toEqual([]);
    expect(await readStoredRows(log)).toMatchObject([
      { ...EVENT, at: expect.stringMatching(/^[\d-]{10}T[\d:.]{12}Z$/) },
    ]);
  });

  test("leaves no row when a later statement rolls the batch back", async () => {
    const batch = callHost("batch", ["prepareAuditRow", EVENT], "INSERT INTO audit_folders (path) VALUES ('x')");
    await expect(batch).rejects.toThrow(/NOT NULL/);
    expect(await readStoredRows(log)).toEqual([]);
  });

  test("stores the actor as given, whatever the redactor makes of it and of detail", async () => {
    const fragment = fc.constantFrom(
      "actor",
      "token",
      "password",
      "Bearer ",
      "=",
      ": ",
      "abc12345",
      `spa_${"a".repeat(43)}`,
    );
    const text = fc.array(fragment, { minLength: 1, maxLength: 4 }).map((fragments) => fragments.join(""));
    const samples = await fc.sample(fc.record({ actor: text, detail: fc.dictionary(text, text) }), {
      seed: 64,
      numRuns: 100,
    });
    const events = samples.map((event, index) => ({ ...event, action: "x", target: String(index) }));
    await callHost("batch", ...events.map((event) => ["prepareAuditRow", event]));
    const rows = await log.runSql("SELECT actor, detail FROM audit_log ORDER BY target + 0");
    expect(rows.map(({ actor }) => actor)).toEqual(events.map(({ actor }) => actor));
    expect(rows.filter(({ detail }) => detail.includes("[redacted]")).length).toBeGreaterThan(50);
  });

  test("writes bigints without loss, and redacts what toJSON gives", async () => {
    await callHost("record", "typed");
    expect(await readStoredRows(log)).toMatchObject([
      {
        detail:
          '{"big":18446744073709551616,"when":"1970-01-01T00:00:00.000Z","url":"https://a.test/?token=[redacted]"}',
      },
    ]);
  });

  test("rejects a detail that JSON would lose, and a bad via, by name", async () => {
    for (const detail of "map error headers circular request promise pattern buffer blob getters".split(" "))
      await expect(callHost("record", detail), detail).rejects.toMatchObject({ name: "AuditError", field: "detail" });
    await expect(callHost("batch", ["prepareAuditRow", EVENT, { via: 7 }])).rejects.toMatchObject({ field: "via" });
    await callHost("record", "empty");
    expect(await readStoredRows(log)).toMatchObject([{ detail: '{"plain":{},"bare":{},"fields":{"currency":"EUR"}}' }]);
  });

  test("and Drizzle's item take the redactor's options", async () => {
    const input = [{ ...EVENT, detail: { plate: "AB-12", password: "hunter22" } }, { alwaysRedact: ["plate"] }];
    await callHost("batch", ["prepareAuditRow", ...input]);
    expect(await callHost("drizzle", ...input)).toBe(1);
    const detail = '{"plate":"[redacted]","password":"[redacted]"}';
    expect(await readStoredRows(log)).toMatchObject([{ detail }, { detail }]);
  });
});

test("with onlyIfChanged, a row or a rule that is run outside a batch is rejected", async () => {
  const methodsByKind = {
    row: ["run", "all", "first", "raw"],
    rule: ["run"],
    drizzle: [null, "run", "all", "get", "values"],
  };
  for (const [kind, methods] of Object.entries(methodsByKind))
    for (const method of methods)
      await expect(callHost("alone", kind, method), `${kind} ${method}`).rejects.toMatchObject({
        field: "onlyIfChanged",
      });
  expect([await readStoredRows(log), await callHost("rules")]).toEqual([[], []]);
});

test("with onlyIfChanged, a row and a rule after it both follow the host's statement", async () => {
  await log.runSql("INSERT INTO grants VALUES (1)");
  const options = { actor: "ada", onlyIfChanged: true };
  const rule = { path: "hr", posture: "open", readers: [] };
  const runBatch = async (matches, ...change) => {
    await callHost(
      "batch",
      `UPDATE grants SET n = 1 WHERE ${matches}`,
      ["prepareAuditRow", EVENT, options],
      [...change, options],
    );
    return [await callHost("rules"), (await readStoredRows(log)).map(({ action }) => action).sort()];
  };
  const set = [[rule], ["folder.set", "note.update"]];
  expect(await runBatch(false, "prepareFolderRule", rule)).toEqual([[], []]);
  expect(await runBatch(true, "prepareFolderRule", rule)).toEqual(set);
  expect(await runBatch(false, "prepareFolderRuleRemoval", "hr")).toEqual(set);
  expect(await runBatch(true, "prepareFolderRuleRemoval", "hr")).toEqual([
    [],
    ["folder.remove", ...set[1], "note.update"],
  ]);
});

test("with onlyIfChanged, a rule that is unchanged does not stop a revocation after it", async () => {
  const options = { actor: "ada", onlyIfChanged: true };
  const [same, revoked] = ["a", "b"].map((path) => ({ path, posture: "open", readers: [] }));
  await Promise.all([same, revoked].map((rule) => log.owner.putFolder(rule)));
  await callHost(
    "batch",
    "INSERT INTO grants VALUES (1)",
    ["prepareFolderRule", same, options],
    ["prepareFolderRuleRemoval", "absent", options],
    ["prepareFolderRuleRemoval", revoked.path, options],
    ["prepareAuditRow", EVENT, options],
  );
  expect(await callHost("rules")).toEqual([same]);
  expect(await readStoredRows(log, "action = 'note.update'")).toHaveLength(1);
});

describe("the scoped reads", () => {
  test("respond as the API does, for an owner and for a member", async () => {
    const ada = log.createClient(await log.issueToken("ada", "member"));
    await log.owner.putFolder({ path: "team-1", posture: "open" });
    await log.seedDays("2024-03-10", 9, { days: 2 });
    const window = { since: "2024-03-11", until: "2024-03-12" };
    const query = { ...window, limit: 2, digest: true };
    for (const [scopeSpec, client, entries] of [
      ["owner", log.owner, 9],
      [{ member: "ada" }, ada, 3],
    ]) {
      const page = await client.page(query);
      expect(await callHost("read", "listAudit", scopeSpec, query)).toEqual(page);
      expect(await callHost("read", "auditIntegrity", scopeSpec, window)).toEqual({ ...page.integrity, entries });
      expect(await callHost("read", "auditDigest", scopeSpec, window)).toEqual({ ...page.digest, rows: entries });
      const filters = { ...window, actor: ["user-0", "user-1"] };
      expect(await callHost("read", "exportAudit", scopeSpec, filters)).toBe(await readExport(client, filters));
      const counts = { ...filters, by: "actor" };
      expect(await callHost("read", "countAudit", scopeSpec, counts)).toEqual(await client.counts(counts));
      expect(await callHost("read", "listAuditRows", scopeSpec, filters)).toEqual({
        rows: (await client.page(filters)).rows,
        next: null,
      });
    }
  });

  test.each(["listAudit", "listAuditRows", "exportAudit", "auditIntegrity", "auditDigest"])(
    "%s needs a scope, and refuses a misspelt bound",
    async (name) => {
      for (const noScope of [null, { since: "2024-03-10" }, "auditor"])
        await expect(callHost("read", name, noScope)).rejects.toThrow(/needs a ReadScope/);
      await expect(callHost("read", name, "owner", { from: "2024-03-10" })).rejects.toThrow(/Unknown parameter "from"/);
    },
  );

  test("ceilingForPerson gives the unrestricted scope to an owner, and to no member", async () => {
    expect(await callHost("ceiling", "owner")).toEqual({ ceiling: "private" });
    await expect(callHost("ceiling", "member")).rejects.toThrow(/scopeForMember/);
  });
});

/** Returns every result that the library gives in a scope, following each cursor to the last page. */
function readAllPages(scopeSpec) {
  const reads = [
    ["exportAudit", { format: "canonical" }],
    ["listAudit", { limit: 3, digest: true }],
    ["listAuditRows", { limit: 1, order: "asc", search: "a", since: TIMES[0] }],
    ["listAuditRows", { limit: 2, actor: "ada" }],
    ["countAudit", { by: "actor" }],
    ["auditIntegrity", { since: TIMES[1] }],
  ];
  return callHost("readAllPages", scopeSpec, reads);
}

test("a narrowed scope reads its folder's part of the wider one, and no row outside that changes a byte", async () => {
  let visibleCount = 0;
  const rows = fc.array(anyRow, { minLength: 30, maxLength: 30 });
  const folders = fc.array(fc.constantFrom("hr", "hr", "hr/pay", "hr/pay/2024", "é😀"), { minLength: 1, maxLength: 2 });
  const property = fc.property(anyRules, rows, folders, fc.boolean(), async (rules, sampleRows, within, isOwner) => {
    const scopeSpec = { of: isOwner ? "owner" : { member: "ada" }, within };
    const isVisible = (row) =>
      within.every((folder) => `${row.folder}/`.startsWith(`${folder}/`)) && (isOwner || isVisibleToMember(rules, row));
    await Promise.all([log.runSql("DELETE FROM audit_log"), setRules(log, rules)]);
    await log.seedRows(...sampleRows.filter(isVisible));
    const visible = await readStoredRows(log);
    const before = await readAllPages(scopeSpec);
    expect(JSON.parse(before[0][0])).toBe(formatLines(visible));

    // Enough hidden rows that a search needs several scan ranges instead of one.
    await log.seedRows(...[1, 2, 3, 4, 5].flatMap(() => sampleRows.filter((row) => !isVisible(row))));
    await log.owner.putFolder({ path: "elsewhere", posture: "open" });
    expect(await readAllPages(scopeSpec)).toEqual(before);
    visibleCount += visible.length;
  });
  const open = (path) => ({ path, posture: "open", readers: [] });
  const closed = { path: "hr/pay", posture: "private", readers: [] };
  const [sampleRows] = await fc.sample(rows, { seed: 1, numRuns: 1 });
  const examples = [
    [[open("hr"), closed], sampleRows, ["hr"], false],
    [[open("hr"), closed], sampleRows, ["hr/pay/2024"], false],
    [[open("hr/pay"), open("hr0")], sampleRows, ["hr"], false],
    [[], sampleRows, ["hr/pay", "hr"], true],
  ];
  await fc.assert(property, { seed: 13, numRuns: 7, examples, endOnFailure: true });
  expect(visibleCount).toBeGreaterThan(25);
});

test.each([
  "DELETE FROM audit_tokens",
  "SELECT 1; DELETE FROM audit_tokens",
  "WITH x AS (SELECT 1) DELETE FROM audit_tokens",
])("select(), which the write invariant trusts, rejects %s", (text) =>
  expect(select(undefined, sql`SELECT 1`, raw(text))).rejects.toThrow(/single SELECT/),
);
