import assert from "node:assert";
import { createErasureRequest, submitErasureRequests } from "../amend/erasure-setup.ts";
import { getRelativeDay } from "../harness/days.ts";
import { API, Benchmark, WITNESS } from "./benchmark.ts";
import { measureCheckpoints, measureRepairs } from "./checkpoints.ts";
import { createEvents, LAST_DAY } from "./data.ts";
import { measureBodyHeap, measureImports } from "./importing.ts";
import { measureQueries } from "./queries.ts";
import { compareSpeedup, compareTimeRatio } from "./ratios.ts";
import { measureTimestamps } from "./timestamps.ts";

const measureOneDay = () =>
  Benchmark.with({ rows: 300_000 }, async (bench) => {
    const { log, window } = bench;
    const chainJob = () => bench.inWorker("rowChain", window);
    const sealJob = { before: () => bench.emptySink(), run: () => bench.seal() };
    const setActor = (actor) => () => log.runSql("UPDATE audit_log SET actor = ? WHERE target = 'note-150000'", actor);
    const restoreActor = setActor("user-1");
    await restoreActor();
    const [chain, seal, read, verify, verifyAltered, live] = await bench.time(
      [
        chainJob,
        sealJob,
        () => bench.inWorker("discardLines", window),
        () => bench.verify(),
        { before: setActor("eve"), run: () => bench.verify(false) },
        { before: restoreActor, run: () => bench.cli(["verify", "--until", window.until]) },
      ],
      5,
    );
    await bench.cli(["mirror", "mirror", "--rows"]);
    const [chainAgain, offline] = await bench.time([chainJob, () => bench.cli(["verify", "--from", "mirror"])], 5);
    await log.imposeLimits({ latencyMs: 20 });
    const [slowChain, slowSeal] = await bench.time([chainJob, sealJob]);
    return [
      compareTimeRatio("`GET /api/verify`, a day of 300,000 rows", 1.15, verify, read, "reading the lines"),
      compareTimeRatio("The same, naming and showing one changed row", 1.2, verifyAltered, verify, "a clean verify"),
      compareSpeedup("`verify`, live, whole process", 2.2, live, chain, "the row chain"),
      compareSpeedup("`verify --from`, whole process", 9, offline, chainAgain, "the row chain"),
      compareTimeRatio("Sealing, with fingerprints and copies", 1.5, seal, chain, "the row chain"),
      compareSpeedup("The same, 20 ms a call", 1, slowSeal, slowChain, "the row chain"),
    ];
  });

const measureManyDays = () =>
  Benchmark.with({ rows: 36_500, days: 365 }, async (bench) => {
    await bench.seal();
    await bench.log.imposeLimits({ latencyMs: 20 });
    const months = Array.from({ length: 13 }, (_, month) =>
      Array.from({ length: 30 }, (_, index) => getRelativeDay(-2 - month * 30 - index)).slice(0, 365 - month * 30),
    );
    // A month a request, since a request may call the witness only 32 times.
    const verifyDayByDay = async () => {
      for (const days of months) assert.equal(await bench.inWorker("dayByDay", { days }), days.length);
    };
    const [product, baseline] = await bench.time([() => bench.verify(), verifyDayByDay], 1);
    return [compareSpeedup("Verify 365 days of 100 rows, 20 ms a call", 5, product, baseline, "one day at a time")];
  });

const measureIntegrity = () =>
  Benchmark.with({ rows: 1_000_000 }, async (bench) => {
    assert.deepEqual(await bench.inWorker("auditIntegrity"), await bench.inWorker("oneScan"));
    const jobs = [
      () => bench.inWorker("oneScan"),
      () => bench.inWorker("auditIntegrity"),
      () => bench.inWorker("auditIntegrity", { member: "reader" }),
    ];
    const [scan, owner, member] = await bench.time(jobs, 7);
    return [
      compareSpeedup("Whole-log integrity, owner, 1,000,000 rows", 3, owner, scan, "one scan"),
      compareSpeedup("The same for a member who reads half", 1, member, scan, "one scan"),
    ];
  });

async function measurePages() {
  const rowsRead = (days) =>
    Benchmark.with({ rows: days * 1000, days }, async (bench) => {
      const { next } = await bench.log.owner.page();
      const results = await bench.time(
        [
          () => bench.log.owner.page({ cursor: next }),
          () => bench.log.owner.page({ since: LAST_DAY, ...bench.window }),
        ],
        1,
      );
      return results.map((result) => result.rowsRead);
    });
  const [small, large] = [await rowsRead(2), await rowsRead(400)];
  return ["A later page", "The first page of one day"].map((work, index) => [
    work,
    "rows read do not grow with the log",
    `${small[index]} of 2,000 rows; ${large[index]} of 400,000`,
    large[index] <= small[index] + 1,
  ]);
}

const measureWrites = () =>
  Benchmark.with({}, async (bench) => {
    const [few, many] = [createEvents(200), createEvents(1000)];
    const [bare, prepared] = await bench.time(
      [() => bench.inWorker("hostBare", few), () => bench.inWorker("hostPrepared", few)],
      41,
    );
    const [perRow, post] = await bench.time(
      [() => bench.inWorker("insertPerRow", many), () => bench.get("/api/audit", { json: many })],
      61,
    );
    return [
      compareTimeRatio("200 host batches with `prepareAuditRow`", 1.1, prepared, bare, "a bare INSERT"),
      compareSpeedup("`POST /api/audit`, 1,000 rows", 2, post, perRow, "an INSERT per row in a batch"),
      ["The same", "at most 3 D1 calls", String(post.queries), post.queries <= 3],
    ];
  });

const measureHugeDay = () =>
  Benchmark.with({ rows: 5_000_000 }, async (bench) => {
    const [seal] = await bench.time([() => bench.seal()], 1);
    await bench.emptySink();
    const heapMb = await bench.liveHeapMb(WITNESS, seal.queries, () => bench.seal());
    const measured = `${seal.queries} queries, ${heapMb.toFixed(0)} MB, ${(seal.ms / 1000).toFixed(0)} s`;
    return [
      [
        "Seal a day of 5,000,000 rows",
        "one run, under 1,000 queries and 64 MB of live heap",
        measured,
        seal.queries < 1000 && heapMb < 64,
      ],
    ];
  });

/** Each erased row is named in an amendment, which every later check of its day reads. */
const measureLargeErasure = () =>
  Benchmark.with({ rows: 1_200_000, days: 12, folders: 2 }, async (bench) => {
    await bench.seal();
    await submitErasureRequests(
      bench.log,
      createErasureRequest({ folder: "teams/t0" }, { until: new Date(bench.window.until) }),
    );
    while ((await bench.log.owner.witness()).erasing.length > 0) await bench.seal();
    const [dailyRun, verify] = await bench.time([() => bench.seal(), () => bench.verify()], 1);
    const heaps = [
      await bench.liveHeapMb(WITNESS, dailyRun.queries, () => bench.seal()),
      await bench.liveHeapMb(API, verify.queries, () => bench.verify()),
    ].map(Math.round);
    const measured = `${heaps[0]} MB for the daily run, ${heaps[1]} MB for \`GET /api/verify\``;
    return [["Checking a log with 600,000 erased rows", "under 64 MB of live heap", measured, Math.max(...heaps) < 64]];
  });

export const TARGETS = {
  questions: measureQueries,
  day: measureOneDay,
  minutes: measureCheckpoints,
  repairs: measureRepairs,
  timestamps: measureTimestamps,
  import: measureImports,
  body: measureBodyHeap,
  days: measureManyDays,
  integrity: measureIntegrity,
  pages: measurePages,
  writes: measureWrites,
  huge: measureHugeDay,
  erasure: measureLargeErasure,
};
