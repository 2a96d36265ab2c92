import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { copyBuiltPackage, runCommand } from "./npm.ts";

// The example on Hono and Drizzle as a project of its own, with the tools that the manual names.

const TOOLS = [
  "@cloudflare/vitest-plugin@1",
  "@libsql/client@0.18",
  "drizzle-kit@0.31",
  "drizzle-orm@0.45",
  "hono@5",
  "kysely@0.29",
  "kysely-d1@0.4",
  "vitest@5",
];
const host = mkdtempSync(join(tmpdir(), "signpost-audit-example-"));
const run = (command, args) => runCommand(host, [command, ...args]);

beforeAll(async () => {
  cpSync("test/example/tenants", host, { recursive: true });
  writeFileSync(join(host, "package.json"), '{"type": "module"}');
  const packed = copyBuiltPackage(join(host, ".packed"));
  await run("npm", ["install", "--no-audit", "--no-fund", "--install-links", packed, ...TOOLS]);
}, 300_000);
afterAll(() => rmSync(host, { recursive: true }));

test("the manual's set-up makes the tables under Cloudflare's vitest plugin, and its Kysely line works", async () => {
  expect(await run("node_modules/.bin/vitest", ["run"])).toMatch(/Tests +1 passed/);
});

test("beside an audit row, the other results of Drizzle's batch keep their types", async () => {
  const check = `import { drizzle } from "drizzle-orm/d1";
    import { auditRow } from "signpost-audit/drizzle";
    import * as schema from "./schema.ts";
    export async function check(d1: D1Database) {
      const db = drizzle(d1, { schema });
      const [found, recorded] = await db.batch([db.query.documents.findMany(), auditRow(db, { actor: "a", action: "b" })]);
      const changes: number = recorded.meta.changes;
      // @ts-expect-error It is a boolean, and not \`any\`.
      const published: string = found[0].isPublished;
      // @ts-expect-error An event needs an action.
      auditRow(db, { actor: "a" });
    }`;
  writeFileSync(join(host, "check.ts"), check);
  const options = "--noEmit --strict --skipLibCheck --allowImportingTsExtensions --lib es2024 --module preserve";
  const args = ["index.ts", "check.ts", ...options.split(" "), "--types", "@cloudflare/workers-types"];
  expect(await run(resolve("node_modules/.bin/tsc"), args)).toBe("");
});

test("with the manual's tablesFilter, drizzle-kit push leaves the log's tables and indexes alone", async () => {
  const callDatabase = (call) =>
    run("node", [
      "-e",
      `require("@libsql/client").createClient({ url: "file:local.sqlite" }).${call}.then((result) => console.log(JSON.stringify(result?.rows)))`,
      "--input-type=commonjs",
    ]);
  const listSchemaNames = async () =>
    JSON.parse(await callDatabase('execute("SELECT name FROM sqlite_master")')).map(({ name }) => name);
  const migrations = readdirSync("migrations").map((name) => readFileSync(`migrations/${name}`, "utf8"));
  await callDatabase(`executeMultiple(${JSON.stringify(migrations.join(""))})`);
  const before = await listSchemaNames();
  expect(before).toContain("audit_log_by_target");
  await run("node_modules/.bin/drizzle-kit", ["push", "--force"]);
  expect(await listSchemaNames()).toEqual(expect.arrayContaining([...before, "documents"]));
});
