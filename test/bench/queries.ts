import assert from "node:assert";
import { getRelativeDay } from "../harness/days.ts";
import { Benchmark } from "./benchmark.ts";

const ROWS = 1_000_000;
const TENANTS = { tiny: 20, small: 500, larger: 10_500 };

/** Measures the rows that typical queries read of a million. Each result row is [work, goal, measured, isMet]. */
export const measureQueries = () =>
  Benchmark.with({ rows: ROWS, days: 100 }, async (bench) => {
    const { log } = bench;
    // Each tenant's rows are spread over the older half of the log, where a scan from the newest finds them last.
    for (const [offset, [name, rows]] of Object.entries(TENANTS).entries())
      await log.runSql(
        `UPDATE audit_log SET folder = 'tenants/${name}/p' || (detail ->> 'bytes' / 40 % 7) WHERE detail ->> 'bytes' < ${ROWS / 2}
           AND detail ->> 'bytes' % ${Math.floor(ROWS / 80 / rows) * 40} = ${offset} AND detail ->> 'bytes' / ${Math.floor(ROWS / 80 / rows) * 40} < ${rows};
         INSERT INTO audit_folders (path, posture, readers) VALUES ('tenants/${name}', 'sealed', '["${name}"]')`,
      );
    await log.runSql(
      "UPDATE audit_log SET target = 'doc-1' WHERE detail ->> 'bytes' % 33334 = 7; DELETE FROM audit_folders WHERE path LIKE 'teams/%'",
    );

    async function measureRead(name, scopeSpec, query) {
      const responses = [];
      const [usage] = await bench.time([
        async () => responses.push(await bench.inWorker("read", { name, ...scopeSpec, query })),
      ]);
      return { ...responses[0], ...usage };
    }
    const createBoundResult = (work, { rowsRead, ms }, times, base, baseName) => [
      work,
      `reads at most ${times}x ${baseName}`,
      `${(rowsRead / base).toFixed(1)}x: ${rowsRead} for ${base}, ${Math.round(ms)} ms`,
      rowsRead <= times * base,
    ];

    const results = [];
    for (const [work, scopeSpec, query] of [
      ["A record's history, of 1,000,000 rows", {}, { target: "doc-1" }],
      ["The same in a narrowed scope", { folder: "teams" }, { target: "doc-1" }],
      ["An actor's newest page", {}, { actor: "user-7" }],
      ["The same in a narrowed scope", { folder: "teams" }, { actor: "user-7" }],
    ]) {
      const page = await measureRead("listAuditRows", scopeSpec, query);
      results.push(createBoundResult(work, page, 5, page.rows.length, "the rows returned"));
    }
    for (const [work, scopeSpec, query] of [
      ...Object.keys(TENANTS).map((name) => ["A tenant's first page, with integrity", { folder: `tenants/${name}` }]),
      ["The same with a window", { folder: "tenants/larger" }, { since: getRelativeDay(-200) }],
      ["The same for a member, not narrowed", { member: "small" }],
    ]) {
      const page = await measureRead("listAudit", scopeSpec, query);
      assert.equal(page.integrity.entries, TENANTS[scopeSpec.member ?? scopeSpec.folder.split("/")[1]]);
      results.push(createBoundResult(work, page, 10, page.integrity.entries, "the tenant's rows"));
    }
    for (const [work, name, query] of [
      ["A `search` that finds nothing", "listAuditRows", { search: "absent" }],
      ["A `detail.ip` that finds nothing", "listAuditRows", { "detail.ip": "absent" }],
      ["Counts by actor", "countAudit", { by: "actor" }],
    ]) {
      const { ms, queries, rowsRead } = await measureRead(name, {}, query);
      const maxRowsRead = await bench.inWorker("mostRowsRead", { name, query });
      const measured = `${maxRowsRead}; ${rowsRead} in ${queries} queries, ${Math.round(ms)} ms`;
      results.push([work, "reads at most 110,000 rows a query", measured, maxRowsRead <= 110_000]);
    }
    return results;
  });
