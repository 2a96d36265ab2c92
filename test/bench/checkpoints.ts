import assert from "node:assert";
import { getRelativeDay } from "../harness/days.ts";
import { Benchmark } from "./benchmark.ts";
import { compareTimeRatio } from "./ratios.ts";

// Targets for checkpoints, hourly runs and repair.

const DAY = getRelativeDay(-1);
const getMinuteMs = (count, seconds = 0) => Date.parse(DAY) + count * 60_000 + seconds * 1000;
const formatCount = (value) => value.toLocaleString("en-US");

/** Moves the newest `rows` of the log into one minute of the unsealed day. */
const moveRowsToMinute = (log, rows, start) =>
  log.runSql(
    `UPDATE audit_log SET at = strftime('%Y-%m-%dT%H:%M:%fZ', ?1 / 1000.0 + abs(random()) % 45000 / 1000.0, 'unixepoch')
     WHERE (at, id) IN (SELECT at, id FROM audit_log WHERE at < ?2 ORDER BY at DESC LIMIT ?3)`,
    start,
    DAY,
    rows,
  );

/** The cost of the checkpoint of a minute with `rows`, in a log of `total`. */
const measureOneMinute = (rows, total) =>
  Benchmark.with({ rows: total }, async (bench) => {
    await moveRowsToMinute(bench.log, rows, getMinuteMs(1));
    await bench.seal();
    await bench.fireCron("checkpoint", getMinuteMs(1));
    const [result] = await bench.time([() => bench.fireCron("checkpoint", getMinuteMs(2))], 1);
    assert.equal((await bench.log.verifyWindow({ since: DAY })).days[0].rows, rows);
    return result;
  });

/** Every run of a day with rows in each minute. */
const measureFullDay = () =>
  Benchmark.with({ rows: 20_000 }, async (bench) => {
    const { log } = bench;
    await log.runSql("UPDATE audit_log SET at = ? || substr(at, 11) WHERE action = 'note.update'", DAY);
    await bench.seal();
    const runs = await log.measureUsage(async () => {
      for (let minutes = 1; minutes <= 1440; minutes++) {
        await bench.fireCron("checkpoint", getMinuteMs(minutes, 10));
        if (minutes % 60 === 30) await bench.fireCron("hourly", getMinuteMs(minutes, 15));
      }
    });
    const [hourlyRun, verify] = await bench.time([
      () => bench.fireCron("hourly", getMinuteMs(1440, 15)),
      async () => assert.equal((await log.verifyWindow({ since: DAY, until: getRelativeDay(0) })).days[0].rows, 20_000),
    ]);
    const dailyRun = await log.measureUsage(() => bench.fireCron("daily", getMinuteMs(1440 + 180)));
    assert.equal((await log.readSeal(DAY)).integrity.entries, 20_000);
    const [putAndListCount, callCount] = ["r2PutsAndLists", "r2Calls"].map(
      (name) => 31 * (runs[name] + dailyRun[name]),
    );
    return [
      [
        "Checking a clean day of 1,440 checkpoints",
        "at most 60 R2 calls",
        `${hourlyRun.r2Calls} for an hourly run, ${verify.r2Calls} for \`GET /api/verify\``,
        Math.max(hourlyRun.r2Calls, verify.r2Calls) <= 60,
      ],
      [
        "31 times all the runs of that day",
        "at most a million R2 puts and lists",
        `${formatCount(putAndListCount)}, and ${formatCount(callCount - putAndListCount)} other calls`,
        putAndListCount <= 1_000_000,
      ],
    ];
  });

/** A tenth of a full database, with a tenth of a run's queries. */
const measureFullDatabase = () =>
  Benchmark.with({ rows: 2_600_000, days: 26 }, async (bench) => {
    await bench.seal();
    await bench.log.configureWitness({ WITNESS_QUERY_BUDGET: "100" });
    await bench.fireCron("daily", getMinuteMs(200));
    let hourlyRunCount = 0;
    while (!(await bench.log.readReport()).night.isDone && hourlyRunCount < 30)
      await bench.fireCron("hourly", getMinuteMs(210 + 60 * hourlyRunCount++));
    return [
      [
        "Checking 2,600,000 rows with 100 queries a run",
        "within a day",
        `the daily run and ${hourlyRunCount} hourly runs`,
        hourlyRunCount <= 24,
      ],
    ];
  });

export async function measureCheckpoints() {
  const [small, large, burst] = [
    await measureOneMinute(50, 1000),
    await measureOneMinute(50, 400_000),
    await measureOneMinute(100_000, 100_000),
  ];
  return [
    [
      "A checkpoint of 50 rows, in logs of 1,000 and 400,000",
      "1 query, 4 R2 calls, the same rows read",
      `${large.queries}, ${large.r2Calls}, and ${small.rowsRead} and ${large.rowsRead} rows`,
      large.queries === 1 && large.r2Calls <= 4 && large.rowsRead <= small.rowsRead,
    ],
    ["A checkpoint of 100,000 rows", "30 s of CPU", `${(burst.ms / 1000).toFixed(1)} s in all`, burst.ms < 30_000],
    ...(await measureFullDay()),
    ...(await measureFullDatabase()),
  ];
}

export const measureRepairs = () =>
  Benchmark.with({ rows: 300_000, days: 100 }, async (bench) => {
    await bench.seal();
    const until = ["--until", bench.window.until];
    const alterRows = () =>
      bench.log.runSql("UPDATE audit_log SET actor = 'eve' WHERE substr(target, 6) % 300 = 7 AND at < ?", DAY);
    const [verify, repair] = await bench.time([
      () => bench.cli(["verify", ...until]),
      { before: alterRows, run: () => bench.cli(["repair", "--yes", ...until]) },
    ]);
    return [
      compareTimeRatio("`repair` of 1,000 rows across 100 days of 3,000", 3, repair, verify, "verifying those days"),
    ];
  });
