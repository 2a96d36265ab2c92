import { Miniflare } from "miniflare";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createManifest } from "../../cli/local/miniflare.ts";
import { readWranglerConfig } from "../../cli/wrangler-config.ts";
import { MemoryBucket } from "./memory-bucket.ts";
import { SqliteDatabase } from "./sqlite-database.ts";

// Each scenario runs here and, from its source text, inside workerd. It can therefore use only its arguments and globals.
const SCENARIOS = {
  async "R2 puts conditionally, reads ranges and deletes"({ BUCKET }, record) {
    const read = async (options) => {
      const object = await BUCKET.get("key", options);
      return object && [object.size, await new Response(object.body).text()];
    };
    const create = async (text) => (await BUCKET.put("key", text, { onlyIf: { etagDoesNotMatch: "*" } }))?.size ?? null;
    for (const text of ["first", "second"]) await record(async () => [await create(text), await read()]);
    await BUCKET.put("key", new TextEncoder().encode("replaced"));
    await record(() => read({ range: { offset: 1, length: 3 } }));
    await record(async () => (await (await BUCKET.get("key")).arrayBuffer()).byteLength);
    await BUCKET.delete(["key", "absent"]);
    await record(read);
    await record(() => BUCKET.get("k".repeat(1025)));
  },

  async "R2 lists pages in UTF-8 order, with upload times"({ BUCKET }, record) {
    const startMs = Date.now();
    for (const key of ["a/😀", "a/\uffff", "a/2", "a/10", "a", "b/1"]) await BUCKET.put(key, key);
    const list = async (options) => {
      const { objects, truncated, cursor } = await BUCKET.list(options);
      const isRecent = ({ uploaded }) => Math.abs(uploaded.getTime() - startMs) < 60_000;
      const page = objects.map((object) => [object.key, object.size, isRecent(object)]);
      return truncated ? [page, ...(await list({ ...options, cursor }))] : [page];
    };
    for (const limit of [1, 3, 4, 1001]) await record(() => list({ prefix: "a/", limit }));
    for (const startAfter of ["A", "a/10", "a/3", "c"]) await record(() => list({ prefix: "a/", startAfter }));
  },

  async "D1 rolls a failed batch back, counts changes and names the error"({ DB }, record) {
    const runBatch = async (...statements) =>
      (await DB.batch(statements.map((sql) => DB.prepare(sql)))).map(({ results, meta }) => [results, meta.changes]);
    await runBatch(`CREATE TABLE t (id TEXT PRIMARY KEY, n INT NOT NULL UNIQUE CHECK (n < 9)) STRICT, WITHOUT ROWID;
      CREATE TRIGGER g BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'no; never'); END;`);
    await record(() => runBatch("INSERT INTO t VALUES ('a', 1), ('b', 2) RETURNING id", "SELECT * FROM t"));
    for (const values of ["'a', 4", "'d', 1", "'d', NULL", "'d', 9", "'d', 'text'"])
      await record(() => runBatch("INSERT INTO t VALUES ('c', 3)", `INSERT INTO t VALUES (${values})`));
    for (const sql of ["DELETE FROM t", "SELECT * FROM absent", "SELECT json_extract('{}', 'path')", "SELECT * FROM t"])
      await record(() => runBatch(sql));
  },

  async "D1 converts values and enforces its limits"({ DB }, record) {
    const query = (sql, ...values) =>
      record(
        async () =>
          (
            await DB.prepare(sql)
              .bind(...values)
              .all()
          ).results,
      );
    for (const value of [1, 1.5, true, null, "a\0é😀", Uint8Array.of(1, 255), undefined])
      await query("SELECT ?1 AS value, typeof(?1) AS type", value);
    await query("SELECT 1; SELECT CAST(x'62ff' AS TEXT) AS invalid, ? AS bound", "last");
    for (const size of [2_000_000, 100_000_000]) await query("SELECT length(zeroblob(?)) AS size", size);
    for (const count of [5, 6]) await query(Array(count).fill("SELECT 1 AS n").join(" UNION "));
    for (const length of [50, 51]) await query("SELECT 'a' LIKE ? AS matches", "a".repeat(length));
  },
};

async function runScenario(scenario, env) {
  const outcomes = [];
  await scenario(env, async (operation) => outcomes.push(await operation().catch(({ message }) => ({ message }))));
  return outcomes;
}

let miniflare = null;
beforeAll(() => {
  const source = `const SCENARIOS = { ${Object.values(SCENARIOS).join(",")} }; ${runScenario}
    export default { fetch: async (request, env) => Response.json(await runScenario(SCENARIOS[await request.text()], env)) };`;
  const config = {
    name: "stores",
    manifest: createManifest({ "stores.js": source }),
    compatibilityDate: readWranglerConfig().compatibility_date,
    env: { DB: { type: "d1", id: "DB" }, BUCKET: { type: "r2", name: "bucket" } },
  };
  miniflare = new Miniflare({ host: "127.0.0.1", cf: false, enableDevRegistry: false, workers: [{ config }] });
});
afterAll(() => miniflare.dispose());

test.each(Object.keys(SCENARIOS))("in memory as on workerd, %s", async (name) => {
  const expected = await (await fetch(await miniflare.ready, { method: "POST", body: name })).json();
  expect(expected.length).toBeGreaterThan(5);
  expect(await runScenario(SCENARIOS[name], { DB: new SqliteDatabase(), BUCKET: new MemoryBucket() })).toEqual(
    expected,
  );
});
