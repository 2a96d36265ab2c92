import { beforeAll, expect, onTestFinished, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useInspectedLog } from "../harness/heap.ts";
import { getDayWindow, getRowId } from "../witness/direct-access.ts";

const DAY = getRelativeDay(-2);
const ROW_COUNT = 10_000;
const ALTERED_COUNT = 2400;
const MAX_HEAP_MB = 80;
const [API, WITNESS] = ["signpost-audit", "signpost-audit-witness"];
/** Every fourth row, so that every chunk of the part's copy contains some. */
const alteredIds = Array.from({ length: ALTERED_COUNT }, (_, index) => getRowId(DAY, 4 * index + 3));

const { log, sampleHeapMb } = useInspectedLog();

const alterRows = () =>
  log.runSql(
    `UPDATE audit_log SET detail = '{"text":"' || hex(randomblob(8180)) || '"}' WHERE id IN (SELECT value FROM json_each(?))`,
    JSON.stringify(alteredIds),
  );

beforeAll(async () => {
  // Each heap snapshot pauses the request, which on a busy machine can exceed the client's default timeout.
  log.owner = log.createClient(log.ownerToken, { timeoutMs: 300_000 });
  await log.seedDays(DAY, ROW_COUNT);
  // Random text keeps the gzipped copy large.
  await log.runSql(`UPDATE audit_log SET detail = '{"text":"' || hex(randomblob(8180)) || '"}'`);
  await log.sealThrough(DAY);
  await alterRows();
}, 300_000);

/** Runs `work`, and samples the live heap of `worker` at every second write, every third read of a copy and every 15th query. */
async function measurePeakHeap(worker, work) {
  const strides = { write: 2, copy: 3, query: 15 };
  const callCounts = { write: 0, copy: 0, query: 0 };
  const samples = [];
  await log.interceptCalls(async ({ sql, bucket }) => {
    if (!sql && bucket !== "copies") return;
    const kind = !sql ? "copy" : sql.some((text) => text.includes("INSERT")) ? "write" : "query";
    if (callCounts[kind]++ % strides[kind] === 0) samples.push(await sampleHeapMb(worker));
  });
  const result = await work().finally(() => log.interceptCalls(null));
  expect(samples.length).toBeGreaterThan(3);
  return { result, peakMb: Math.max(...samples) };
}

test("GET /api/verify names 2,400 altered rows of 16 KB within 80 MB", async () => {
  const { result, peakMb } = await measurePeakHeap(API, () => log.verifyWindow(getDayWindow(DAY)));
  expect(result.findings).toMatchObject([{ kind: "altered", rows: { length: ALTERED_COUNT } }]);
  expect(Object.keys(result.findings[0].rows[0])).toEqual(["id", "at", "before", "after"]);
  expect(peakMb).toBeLessThan(MAX_HEAP_MB);
});

test("the witness's check reports them within 80 MB", async () => {
  const { result, peakMb } = await measurePeakHeap(WITNESS, () => log.owner.check({ day: DAY }));
  expect(result.days).toMatchObject([{ findings: [{ kind: "altered", count: ALTERED_COUNT }] }]);
  expect(peakMb).toBeLessThan(MAX_HEAP_MB);
});

test("POST /api/repair restores 1,000 of them per request within 80 MB, and reads the part once", async () => {
  onTestFinished(alterRows);
  const repairRows = (start) =>
    log.owner.repair(alteredIds.slice(start, start + 1000).map((id) => ({ day: DAY, part: 0, id })));
  const { result, peakMb } = await measurePeakHeap(API, () => repairRows(1000));
  expect.soft(peakMb).toBeLessThan(MAX_HEAP_MB);
  expect({ ...result, left: result.left.length }).toEqual({ restored: 1000, removed: 0, left: 0 });

  const usage = await log.measureUsage(async () => expect(await repairRows(2000)).toMatchObject({ restored: 400 }));
  // One pass over the part takes about 40 queries, and the rest are lookups by id and writes.
  expect(usage.queries).toBeLessThan(60);
  expect(await repairRows(0)).toMatchObject({ restored: 1000 });
  expect((await log.verifyWindow(getDayWindow(DAY))).ok).toBe(true);
});
