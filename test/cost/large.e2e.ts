import { createRequire } from "node:module";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { collectItems, formatLines, listIds, readExport, readStoredRows, sha256 } from "../api/responses.ts";
import { useLog } from "../harness/use-log.ts";

// A log that exceeds one scan range.

// The built client, loaded natively. Under Vitest each access to an import is a getter call, here one per byte.
const { AuditClient } = createRequire(import.meta.url)("signpost-audit/client");

describe("160,000 rows", () => {
  const log = useLog({ keep: true });
  const clients = {};
  beforeAll(async () => {
    await log.seedDays("2024-03-10", 40_000, { days: 4 });
    await log.runSql(`UPDATE audit_log SET folder = 'small/x' WHERE target GLOB 'note-*777';
      INSERT INTO audit_folders (path, posture, readers) VALUES ('team-1', 'sealed', '["large"]'), ('small', 'open', '[]')`);
    for (const name of ["large", "small"])
      clients[name] = new AuditClient({ url: log.url, token: await log.issueToken(name, "member"), retries: 0 });
    clients.owner = log.owner;
  });

  const CASES = [
    ["owner", { search: "7777" }, "target LIKE '%7777%'"],
    [
      "owner",
      { actor: ["user-2", "user-3"], search: "7777" },
      "actor IN ('user-2', 'user-3') AND target LIKE '%7777%'",
    ],
    ["owner", { target: ["note-7777", "note-157777"] }, "target IN ('note-7777', 'note-157777')"],
    ["large", { search: "9999" }, "folder = 'team-1' AND target LIKE '%9999%'"],
    ["small", { since: "2024-03-11" }, "folder = 'small/x' AND at >= '2024-03-11'"],
  ];

  async function expectResults(clientName, query, where) {
    const rows = await readStoredRows(log, where);
    const client = clients[clientName];
    expect(rows.length).toBeGreaterThan(1);
    expect(listIds(await collectItems(client.rows({ ...query, limit: 19, order: "asc" })))).toEqual(listIds(rows));
    expect(listIds(await collectItems(client.rows({ ...query, limit: 19 }))).reverse()).toEqual(listIds(rows));
    expect(await readExport(client, { ...query, format: "canonical" })).toBe(formatLines(rows));
    const { counts } = await client.counts({ ...query, by: "day" });
    expect(counts.reduce((sum, count) => sum + count.rows, 0)).toBe(rows.length);
  }

  test.each(CASES)("%s gets every row of %j once", expectResults);

  test("a member's digests cover 10,000 rows each, wherever the scan ranges end", async () => {
    const rows = await readStoredRows(log, "folder IN ('team-1', 'small/x')");
    const digests = [];
    do {
      const page = await clients.large.page({ limit: 1, digest: true, digestAfter: digests.at(-1)?.next });
      digests.push(page.digest);
    } while (digests.at(-1).next);
    const expected = [0, 1, 2, 3, 4, 5].map((part) =>
      sha256(formatLines(rows.slice(part * 10_000, (part + 1) * 10_000))),
    );
    expect(digests.map(({ value }) => value)).toEqual(expected);
  });

  test("no query of a search's later page reads more than a scan range and an index's count", async () => {
    const query = { search: "7777", limit: 1 };
    const { next } = await clients.large.page(query);
    const rowsRead = [];
    const recordRowsRead = async () => {
      const response = await log.sendRequest("/__test/inject-api", { json: { resetUsage: true } });
      rowsRead.push((await response.json()).rowsRead);
    };
    await log.interceptCalls(recordRowsRead);
    await recordRowsRead();
    await clients.large.page({ ...query, cursor: next, limit: 1000 });
    await recordRowsRead();
    await log.interceptCalls(null);
    expect(rowsRead.slice(1).reduce((sum, rows) => sum + rows)).toBeGreaterThan(150_000);
    expect(Math.max(...rowsRead.slice(1))).toBeLessThan(130_000);
  });

  test("a member's filtered export resumes where a request ran out of queries", async () => {
    const query = { actionPrefix: "note.", format: "csv" };
    const complete = await readExport(clients.large, query);
    await log.imposeLimits({ queries: 12 });
    onTestFinished(() => log.imposeLimits({}));
    await expect(readExport(clients.large, query)).rejects.toThrow(/incomplete/);
    const resumingClient = new AuditClient({
      url: log.url,
      token: await log.issueToken("large", "member"),
      retries: 1,
    });
    expect((await readExport(resumingClient, query)) === complete).toBe(true);
  });

  test("the responses are the same before the indexes' migrations", async () => {
    const indexes = await log.runSql("SELECT sql FROM sqlite_master WHERE name GLOB 'audit_log_by_*'");
    onTestFinished(() => log.runSql(["DROP INDEX audit_log_by_actor", ...indexes.map(({ sql }) => sql)].join(";")));
    await log.runSql(`DROP INDEX audit_log_by_folder; DROP INDEX audit_log_by_target; DROP INDEX audit_log_by_actor;
      CREATE INDEX audit_log_by_actor ON audit_log (actor, folder)`);
    for (const testCase of CASES) await expectResults(...testCase);
  });
});
