import assert from "node:assert";
import { getRelativeDay } from "../harness/days.ts";
import { Benchmark } from "./benchmark.ts";
import { createEvents, LAST_DAY } from "./data.ts";

const ROWS = 100_000;

/** Measures the billable usage over one event's lifetime. Each result row is [operation, usage]. */
export const measureCostPerEvent = () =>
  Benchmark.with({ rows: 0 }, async (bench) => {
    const { log } = bench;
    const describeUsage = async (work) => {
      const { rowsRead, rowsWritten } = await log.measureUsage(work);
      return `${(rowsRead / ROWS).toFixed(1)} rows read, ${(rowsWritten / ROWS).toFixed(1)} written`;
    };
    const sealedDay = getRelativeDay(-12);
    const sizeBefore = await bench.inWorker("databaseBytes");
    const post = await describeUsage(async () => {
      for (let sent = 0; sent < ROWS; sent += 1000) await log.owner.record(createEvents(1000));
    });
    const databaseBytes = (await bench.inWorker("databaseBytes")) - sizeBefore;
    await log.runSql("UPDATE audit_log SET at = ? || substr(at, 11)", sealedDay);

    await log.configureWitness({ AUDIT_RETENTION_DAYS: "1" });
    const seal = await describeUsage(() => log.sealThrough(sealedDay));
    let sinkBytes = 0;
    for await (const { size } of log.owner.sinkObjects()) sinkBytes += size;
    let copiesBytes = 0;
    for (const key of await log.copies.list()) copiesBytes += (await log.copies.get(key)).length;
    const check = await describeUsage(() => log.runDailyAfter(getRelativeDay(-11)));
    const trim = await describeUsage(() => log.runDailyAfter(LAST_DAY));
    assert.equal((await log.owner.page({ until: LAST_DAY })).integrity.entries, 0);
    return [
      ["Posting", post],
      ["Sealing", seal],
      ["Each daily run that checks it", check],
      ["The daily run that checks and trims it", trim],
      ["In D1, with its indexes", `${Math.round(databaseBytes / ROWS)} bytes`],
      ["In the sink", `${Math.round(sinkBytes / ROWS)} bytes`],
      ["In the copies bucket", `${Math.round(copiesBytes / ROWS)} bytes`],
    ];
  });
