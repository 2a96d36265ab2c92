import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { beforeEach, expect, test } from "vitest";
import { readStoredRows, sha256 } from "../api/responses.ts";
import { useHost } from "./use-host.ts";

const { log, host } = await useHost(
  "test/example/tenants/index.ts",
  readFileSync("test/example/tenants/migrations/0000_tenants.sql", "utf8"),
);
const sendAs = (user, path, json, headers) => host(path, { token: `secret-of-${user}`, json, headers });
const createDocument = (user, tenant, id, headers) =>
  sendAs(user, `/${tenant}/documents`, { id, title: "Plan" }, headers);

beforeEach(() =>
  log.runSql(`INSERT INTO sessions VALUES ${["ada", "bob"].map((user) => `('ses_${user}', '${sha256(`secret-of-${user}`)}', '${user}')`)};
    INSERT INTO memberships VALUES ('acme', 'ada'), ('acme-2', 'ada'), ('acme-2', 'bob')`),
);

test("in Drizzle's batch a row commits and rolls back with its change, and other results keep their mapping", async () => {
  const headers = { "user-agent": "x".repeat(9000), "cf-connecting-ip": "203.0.113.7", "cf-ray": "8f1-AMS" };
  const document = { id: "d1", tenant: "acme", title: "Plan", isPublished: false };
  expect(await (await createDocument("ada", "acme", "d1", headers)).json()).toEqual(document);
  expect((await createDocument("bob", "acme-2", "d1")).status).toBe(500);
  const detail = JSON.stringify({ ip: "203.0.113.7", userAgent: "x".repeat(512), rayId: "8f1-AMS" });
  expect(await readStoredRows(log)).toMatchObject([{ actor: "ada", folder: "tenants/acme", via: "ses_ada", detail }]);

  const responses = await Promise.all([1, 2, 3].map(() => sendAs("ada", "/acme/documents/d1/publish", {})));
  expect(responses.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  expect(await responses.find(({ ok }) => ok).json()).toEqual({ ...document, isPublished: true });
  const history = await (await sendAs("ada", "/acme/documents/d1/history")).json();
  expect(history).toMatchObject({ rows: [{ action: "document.publish" }, { action: "document.create" }], next: null });
});

test("a person in two tenants gets each one's page and export apart, and nobody gets another's", async () => {
  await createDocument("ada", "acme", "<b>plan</b>");
  await createDocument("ada", "acme-2", "budget");
  await createDocument("bob", "acme-2", "minutes");
  const page = await (await sendAs("ada", "/acme/audit?folder=tenants")).text();
  expect(page).toContain("1 events by 1 people");
  expect(page).toContain("&lt;b&gt;plan");
  expect(page).not.toMatch(/budget|minutes|bob/);

  async function exportTargets(path) {
    const response = await sendAs("ada", path);
    const rows = parse(await response.text(), { bom: true, columns: true });
    return [rows.map(({ target }) => target), response.headers.get("audit-rows")];
  }
  expect(await exportTargets("/acme-2/audit/export?format=csv")).toEqual([["budget", "minutes"], null]);
  expect(await exportTargets("/acme-2/audit/export?format=csv&actor=eve&actor=bob")).toEqual([["minutes"], "1"]);
  expect(await exportTargets("/acme/audit/export?format=csv&folder=tenants/acme-2")).toEqual([[], "0"]);
  expect((await sendAs("bob", "/acme/audit")).status).toBe(403);
  expect((await sendAs("ada", "/acme/audit?user=bob")).status).toBe(400);
});
