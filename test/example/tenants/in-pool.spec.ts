// Runs under Cloudflare's vitest plugin, in a project that has installed the package. test/package/example.e2e.ts does that.
import { env } from "cloudflare:test";
import { Kysely } from "kysely";
import { D1Dialect } from "kysely-d1";
import { ceilingForPerson, listAuditRows, prepareAuditRow } from "signpost-audit";
import { expect, test } from "vitest";

test("a change made with Kysely is stored with its audit row", async () => {
  const kysely = new Kysely({ dialect: new D1Dialect({ database: env.DB }) });
  const change = kysely.insertInto("documents").values({ id: "d1", tenant: "acme", title: "Plan" });
  const event = { actor: "ada", action: "document.create", target: "d1" };
  const { sql, parameters } = change.compile();
  await env.DB.batch([
    env.DB.prepare(sql).bind(...parameters),
    prepareAuditRow(env.DB, event, { onlyIfChanged: true }),
  ]);

  expect(await kysely.selectFrom("documents").select("id").execute()).toEqual([{ id: "d1" }]);
  expect((await listAuditRows(env.DB, ceilingForPerson("owner"), { target: "d1" })).rows).toMatchObject([event]);
});
