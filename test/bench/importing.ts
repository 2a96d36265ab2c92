import assert from "node:assert";
import { writeFileSync } from "node:fs";
import { BODY_MAX_BYTES, POST_MAX_ROWS } from "../../workers/contract/limits.ts";
import { API, Benchmark } from "./benchmark.ts";
import { createEvents } from "./data.ts";

// Targets for bulk writes.

/** Times `work` on an empty log of its own, and checks that it stored `count` events. */
const measureStoreSeconds = (count, work) =>
  Benchmark.with({ rows: 0 }, async (bench) => {
    const run = work(bench);
    const [{ ms }] = await bench.time([run], 1);
    assert.deepEqual(await bench.log.runSql("SELECT count(*) AS n FROM audit_log WHERE action = 'note.update'"), [
      { n: count },
    ]);
    return ms / 1000;
  });

async function measureImport(count) {
  const rows = createEvents(count);
  const imported = await measureStoreSeconds(count, (bench) => {
    const lines = rows.map((row, index) => `${JSON.stringify({ at: new Date(1.7e12 + index * 1000), ...row })}\n`);
    writeFileSync(bench.path("events.jsonl"), lines.join(""));
    return () => bench.cli(["import", "events.jsonl"]);
  });
  const bare = await measureStoreSeconds(count, (bench) => async () => {
    for (let start = 0; start < count; start += POST_MAX_ROWS)
      await bench.inWorker("insertPerRow", rows.slice(start, start + POST_MAX_ROWS));
  });
  return [
    `\`import\` of ${count.toLocaleString("en-US")} rows, whole command`,
    "at most 1.5 of bare INSERTs in batches of 1,000",
    `${(imported / bare).toFixed(2)}: ${imported.toFixed(1)} s against ${bare.toFixed(1)} s`,
    imported / bare <= 1.5,
  ];
}

export const measureImports = async () => [await measureImport(40_000), await measureImport(400_000)];

/** Generators of a detail value. The euro sign makes V8 store the text at two bytes per character. */
const DETAIL_GENERATORS = {
  "empty objects": (bytes) => `[${"{},".repeat(bytes / 3 - 1)}{}]`,
  "escaped quotes": (bytes) => `"€${'\\"'.repeat(bytes / 2 - 3)}"`,
  "numbers that grow when written out": (bytes) => `["€",${"1e6,".repeat(bytes / 4 - 3)}1]`,
};

export async function measureBodyHeap() {
  const results = [];
  for (const [name, generateDetail] of Object.entries(DETAIL_GENERATORS)) {
    const row = `{"actor":"a","action":"b","detail":{"a":${generateDetail(name.startsWith("numbers") ? 8000 : 10_404)}}}`;
    const body = `[${Array(POST_MAX_ROWS).fill(row)}]`;
    assert(Buffer.byteLength(body) <= BODY_MAX_BYTES);
    const mb = await Benchmark.with({ rows: 0 }, (bench) =>
      bench.liveHeapMb(API, 1, () => bench.get("/api/audit", { method: "POST", body })),
    );
    results.push([
      `\`POST /api/audit\`, 1,000 rows of ${name}`,
      "under 64 MB of live heap",
      `${mb.toFixed(0)} MB`,
      mb < 64,
    ]);
  }
  return results;
}
