import { readFileSync } from "node:fs";
import { beforeEach, expect, test } from "vitest";
import { readStoredRows } from "../api/responses.ts";
import { useHost } from "./use-host.ts";

/** Returns the first TypeScript block of `page` that contains `text`, without its imports. */
const readSnippet = (page, text) =>
  [...readFileSync(page, "utf8").matchAll(/```ts\n(.*?)```/gs)]
    .map(([, code]) => code.replace(/^import .*/gm, ""))
    .find((code) => code.includes(text));

const HOST_SOURCE = `
    import { prepareAuditRow, prepareFolderRule, prepareFolderRuleRemoval } from "signpost-audit";
    import { auditRow } from "signpost-audit/drizzle";
    import { drizzle } from "drizzle-orm/d1";

    const handlers = {
      async readme(env, { id, user }) {
        ${readSnippet("README.md", "prepareAuditRow")}
      },
      async kysely(env, { id, user }) {
        const change = { compile: () => ({ sql: "UPDATE invoices SET approved = 1 WHERE id = ?", parameters: [id] }) };
        const event = { actor: user, action: "invoice.approve", target: id };
        ${readSnippet("docs/library.md", "change.compile()")}
      },
      async ordered({ DB }, { targets }) {
        const event = (target) => ({ actor: "ada", action: "grant", target });
        await DB.batch(targets.slice(0, 30).flatMap((target, index) => [
          () => prepareAuditRow(DB, event(target)),
          () => prepareFolderRule(DB, { path: target, posture: "open" }, { actor: "ada" }),
          () => prepareFolderRuleRemoval(DB, target, { actor: "ada", onlyIfChanged: true }),
        ][index % 3]()));
        const db = drizzle(DB);
        await db.batch(targets.slice(30).map((target) => auditRow(db, event(target))));
      },
    };
    export default {
      async fetch(request, env) {
        await handlers[new URL(request.url).pathname.slice(1)](env, await request.json());
        return new Response(null, { status: 204 });
      },
    };`;
const { log, host } = await useHost(
  { contents: HOST_SOURCE },
  "CREATE TABLE invoices (id TEXT PRIMARY KEY, approved INTEGER)",
);

beforeEach(() => log.runSql("INSERT INTO invoices VALUES ('inv-1', 0)"));

async function approveInvoice(snippet, id) {
  expect((await host(`/${snippet}`, { json: { id, user: "ada" } })).status).toBe(204);
}

test.each(["readme", "kysely"])("the %s snippet records an approval only if the id matches a row", async (snippet) => {
  await approveInvoice(snippet, "unknown");
  expect(await readStoredRows(log)).toEqual([]);
  await approveInvoice(snippet, "inv-1");
  expect(await readStoredRows(log)).toMatchObject([{ actor: "ada", action: "invoice.approve", target: "inv-1" }]);
  expect(await log.runSql("SELECT approved FROM invoices")).toEqual([{ approved: 1 }]);
});

test("the readme snippet does not record the approval of an invoice that is already approved", async () => {
  await approveInvoice("readme", "inv-1");
  await approveInvoice("readme", "inv-1");
  expect(await readStoredRows(log)).toHaveLength(1);
});

test("ids ascend across prepareAuditRow, folder rules and Drizzle's auditRow, so rows read back in call order", async () => {
  const targets = Array.from({ length: 50 }, (_, index) => `team-${index}`);
  expect((await host("/ordered", { json: { targets } })).status).toBe(204);
  const rows = await readStoredRows(log);
  expect(rows.map(({ target }) => target)).toEqual(targets);
  const ids = rows.map(({ id }) => id);
  expect(ids).toEqual(ids.toSorted());
});

test("ids ascend across POST batches, and across calls of the client's record", async () => {
  const events = Array(20).fill({ actor: "ada", action: "grant" });
  const postBatch = async () => (await log.sendRequest("/api/audit", { json: events })).json();
  for (const recordBatch of [postBatch, () => log.owner.record(events)]) {
    const ids = [];
    for (let count = 0; count < 8; count++) ids.push(...(await recordBatch()).rows.map(({ id }) => id));
    expect(ids).toEqual(ids.toSorted());
  }
});
