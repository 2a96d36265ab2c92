import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";
import { createManifest, LocalWorkers } from "../../cli/local/miniflare.ts";
import { applyMigrations } from "../../cli/migrations.ts";

const [, OLDEST_DATE] = /`compatibility_date` of (\S+) or later/.exec(readFileSync("docs/library.md", "utf8"));

/** Bundles a host Worker whose imports of "signpost-audit" resolve to the built package. */
async function bundleHost(contents) {
  const stdin = { contents, resolveDir: "test/package" };
  return (await build({ ...WORKER_BUILD, stdin, minify: true, write: false })).outputFiles[0].text;
}

/** Returns the JSON response of a Worker at the oldest supported compatibility date, with no flags. */
async function fetchFromOldHost(source) {
  const api = { manifest: createManifest({ "host.js": source }), compatibilityDate: OLDEST_DATE, assets: undefined };
  await using workers = await LocalWorkers.start({ apiSecrets: {}, witnessSecrets: {}, overrides: { api } });
  await applyMigrations(workers);
  const response = await fetch(workers.url);
  expect(response.status, await response.clone().text()).toBe(200);
  return await response.json();
}

test("prepareAuditRow adds at most 25 KB to a Worker, minified and gzipped, and still validates and redacts", async () => {
  const source = await bundleHost(`
    import { prepareAuditRow } from "signpost-audit";
    export default {
      async fetch(_request, { DB }) {
        const record = async (event) => prepareAuditRow(DB, event).run().then(() => null);
        await record({ actor: "ada", action: "login", detail: { password: "Tulip-9-harbour" } });
        const error = await record({ actor: "ada" }).catch(({ message }) => message);
        return Response.json({ error, rows: (await DB.prepare("SELECT detail FROM audit_log").all()).results });
      },
    };`);
  expect(gzipSync(source).length).toBeLessThanOrEqual(25_000);
  expect(await fetchFromOldHost(source)).toEqual({
    error: "action is required: give a string.",
    rows: [{ detail: '{"password":"[redacted]"}' }],
  });
});

test("each read and write of the library runs at the oldest compatibility date that the manual names", async () => {
  const source = await bundleHost(`
    import * as audit from "signpost-audit";
    export default {
      async fetch(_request, { DB }) {
        const event = { actor: "ada", action: "edit", folder: "team", occurredAt: "2026-01-02T03:04:05+02:00" };
        await DB.batch([
          ...audit.prepareFolderRule(DB, { path: "team", posture: "open" }, { actor: "root" }),
          audit.prepareAuditRow(DB, { ...event, detail: { amount: 12345678901234567890n } }),
          audit.prepareAuditRow(DB, { ...event, detail: { amount: 12345678901234567890n } }),
        ]);
        const scope = audit.narrowScope(await audit.scopeForMember(DB, "bob"), "team");
        const { next, digest } = await audit.listAudit(DB, scope, { limit: 1, digest: true });
        const { rows } = await audit.listAuditRows(DB, scope, { limit: 1, cursor: next });
        return Response.json({
          amount: rows[0].detail.amount.rawJSON,
          digestRows: digest.rows,
          counts: (await audit.countAudit(DB, scope, { by: "actor", search: "ADA" })).counts,
          entries: (await audit.auditIntegrity(DB, scope)).entries,
          csv: await (await audit.exportResponse(DB, scope, { format: "csv" })).text(),
          hasNodeGlobals: typeof process !== "undefined",
        });
      },
    };`);
  expect(await fetchFromOldHost(source)).toEqual({
    amount: "12345678901234567890",
    digestRows: 2,
    counts: [{ value: "ada", rows: 2 }],
    entries: 2,
    csv: expect.stringMatching(/^\ufeffid,.*\r\n(.*2026-01-02T01:04:05.000Z.*12345678901234567890.*\r\n){2}$/),
    hasNodeGlobals: false,
  });
});
