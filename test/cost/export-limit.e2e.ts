import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { EXPORT_FAILED } from "../../workers/contract/limits.ts";

// The built package, loaded natively: under Vitest each access to an import is a getter call, here one per byte.
// It runs on node:sqlite, since passing 510 MB through local D1 costs several times as much as the export.
const require = createRequire(import.meta.url);
const { ceilingForPerson, exportResponse } = require("signpost-audit");
const { AuditClient } = require("signpost-audit/client");

const ROW_COUNT = 32_000;
const DETAIL_BYTES = 16_000;
const D1_VALUE_MAX_BYTES = 2_000_000;

/** Returns the methods of a D1 binding that reads use. */
const createD1Adapter = (sqlite) => ({
  prepare: (text) => ({ bind: (...values) => ({ text, values }) }),
  batch: async (statements) => statements.map(({ text, values }) => ({ results: sqlite.prepare(text).all(...values) })),
});

test("a CSV export of 510 MB stops at the size limit of one request, and the client resumes it", async () => {
  using sqlite = new DatabaseSync(":memory:", { limits: { length: D1_VALUE_MAX_BYTES } });
  sqlite.exec(readFileSync("migrations/0001_audit.sql", "utf8"));
  const insert = sqlite.prepare(
    "INSERT INTO audit_log (id, at, actor, action, detail) VALUES (?, ?, 'ada', 'edit', ?)",
  );
  const detail = JSON.stringify({ text: "x".repeat(DETAIL_BYTES - 11) });
  const expectedIds = Array.from({ length: ROW_COUNT }, (_, index) => String(index).padStart(7, "0"));
  for (const [index, id] of expectedIds.entries())
    insert.run(id, new Date(Math.floor(index / 2)).toISOString(), detail);

  const responseTails = [];
  const errors = [];
  async function fetchExport(...parameters) {
    const { searchParams } = new URL(new Request(...parameters).url);
    const db = createD1Adapter(sqlite);
    const response = await exportResponse(db, ceilingForPerson("owner"), searchParams, (error) => errors.push(error));
    const index = responseTails.push("") - 1;
    const transform = (chunk, controller) => {
      responseTails[index] = (responseTails[index] + Buffer.from(chunk.subarray(-100))).slice(-100);
      controller.enqueue(chunk);
    };
    return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
  }

  const client = new AuditClient({ url: "https://audit.example.test", token: "x", retries: 1, fetch: fetchExport });
  const ids = [];
  for await (const chunk of client.export({ format: "csv" })) {
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    for (let start = 0; start < bytes.length; start = bytes.indexOf("\n", start) + 1 || bytes.length)
      ids.push(...(bytes.toString("utf8", start, start + 10).match(/(?<=^")\d+/) ?? []));
  }
  expect(errors).toMatchObject([{ message: expect.stringContaining("exceeded 500000000 bytes") }]);
  expect(responseTails[0].endsWith(`\r\n${EXPORT_FAILED}`)).toBe(true);
  expect(ids).toEqual(expectedIds);
});
