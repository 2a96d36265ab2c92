import { rmSync } from "node:fs";
import { API, Benchmark, WITNESS } from "./benchmark.ts";
import { createEvents, LAST_DAY } from "./data.ts";
import { createIncidentJobs } from "./incidents.ts";

// Measures every route, the daily run, each command and the library, on one shape of log.

export const SHAPES = {
  "1k": { rows: 1000 },
  "100k": { rows: 100_000 },
  "1m": { rows: 1_000_000 },
  wide: { rows: 10_000, detailBytes: 16_000 },
  folders: { folders: 5000 },
  actors: { actors: 10_000 },
  "400d": { days: 400 },
};

const ROUNDS = 3;

export async function measureShape(shape, onResult) {
  const results = {};
  const timeAll = async (bench, jobs) => {
    for (const [work, job] of Object.entries(jobs)) {
      const rounds = job.once ? 1 : ROUNDS;
      [results[work]] = await bench.time([job], rounds);
      for (let round = 0; job.worker && round < rounds; round++) {
        await job.before?.();
        const liveMb = await bench.liveHeapMb(job.worker, results[work].queries, job.run);
        results[work].liveMb = Math.max(liveMb, results[work].liveMb ?? 0);
      }
      onResult(work, results[work]);
    }
  };
  await Benchmark.with(shape, async (bench) => {
    await timeAll(bench, createUnsealedJobs(bench));
    await timeAll(bench, createDailyRunJobs(bench));
    await timeAll(bench, await createReadJobs(bench));
    await timeAll(bench, createCommandJobs(bench));
    // The export just made goes into a second, empty instance.
    const file = bench.path("export.jsonl");
    await Benchmark.with({ rows: 0 }, (empty) => timeAll(empty, createImportJobs(empty, file)));
    await timeAll(bench, await createWriteJobs(bench));
    await timeAll(bench, createIncidentJobs(bench));
  });
  return results;
}

const createSingleRunJob = (run) => ({ run, once: true });

function createUnsealedJobs(bench) {
  const midnight = Date.parse(bench.window.until);
  /** One run covers at most 300,000 rows. */
  const takeCheckpoints = async () => {
    await bench.log.configureWitness({ WITNESS_SINCE: LAST_DAY });
    while ((await bench.log.owner.witness()).witnessedUntil !== new Date(midnight).toISOString())
      await bench.fireCron("checkpoint", midnight + 10_000);
  };
  const emptyBuckets = () => bench.emptySink();
  return {
    "Checkpoints of the last day": { before: emptyBuckets, run: takeCheckpoints, worker: WITNESS },
    "Hourly run": { run: () => bench.fireCron("hourly", midnight + 20_000), worker: WITNESS },
    "Daily run: seal from the copies": {
      before: () => emptyBuckets().then(takeCheckpoints),
      run: () => bench.seal(),
      worker: WITNESS,
    },
  };
}

const createDailyRunJobs = (bench) => ({
  "Daily run: seal": { before: () => bench.emptySink(), run: () => bench.seal(), worker: WITNESS },
  "Daily run: check again": () => bench.seal(),
});

async function createReadJobs(bench) {
  const token = await bench.log.issueToken("reader", "member");
  const { next } = await bench.log.owner.page();
  const [copy] = await bench.log.copies.list("rows/");
  const oneDay = `since=${LAST_DAY}&until=${bench.window.until}`;
  const paths = [
    "/api/audit",
    "/api/audit?limit=1000",
    "/api/audit?digest=true",
    "/api/audit?target=note-7",
    "/api/audit?actor=user-1&actor=user-2&actionPrefix=note.",
    "/api/audit?search=nowhere",
    "/api/audit?detail.ip=10.0.7.7",
    "/api/audit?follow=true",
    "/api/audit/export?format=jsonl",
    "/api/audit/export?format=csv",
    "/api/audit/export?format=jsonl&actor=user-1",
    "/api/witness",
    "/api/witness/days",
    "/api/audit/counts?by=actor",
    "/api/sink",
    "/api/copies",
    "/api/tokens",
    "/api/folders",
    "/api/me",
    "/health",
    "/openapi.json",
  ];
  return {
    "GET /api/verify": { run: () => bench.verify(), worker: API },
    "GET /api/audit/export?format=canonical": {
      run: () => bench.get("/api/audit/export?format=canonical"),
      worker: API,
    },
    ...Object.fromEntries(paths.map((path) => [`GET ${path}`, () => bench.get(path)])),
    "POST /api/witness/check": () => bench.log.owner.check({ day: LAST_DAY }),
    "GET /api/sink/<seal>": () => bench.get(`/api/sink/seals/${LAST_DAY}.note`),
    "GET /api/copies/<copy>": () => bench.get(`/api/copies/${copy}`),
    "GET /api/audit, a later page": () => bench.get(`/api/audit?cursor=${next}`),
    "GET /api/audit, one day": () => bench.get(`/api/audit?${oneDay}`),
    "GET /api/audit, member": () => bench.get("/api/audit", { token }),
    "GET /api/audit, member, one day": () => bench.get(`/api/audit?${oneDay}`, { token }),
    "GET /api/audit/export, member": () => bench.get("/api/audit/export?format=canonical", { token }),
    ...Object.fromEntries(
      ["listAudit", "auditIntegrity", "auditDigest", "exportAudit"].map((name) => [
        `Library: ${name}`,
        () => bench.inWorker(name),
      ]),
    ),
    ...Object.fromEntries(
      Object.entries({ listAuditRows: {}, countAudit: { by: "action" } }).map(([name, query]) => [
        `Library: ${name}, one tenant`,
        () => bench.inWorker("read", { name, query, folder: "teams/t2" }),
      ]),
    ),
  };
}

function createCommandJobs(bench) {
  const until = ["--until", bench.window.until];
  const createCleanOutputJob = (name, args) => ({
    before: () => rmSync(bench.path(name), { recursive: true, force: true }),
    run: () => bench.cli(args),
  });
  return {
    // Its exit code depends on the hour, by which yesterday's seal may or may not be due.
    "Command: status": () => bench.cli(["status"], [0, 1]),
    "Command: log": () => bench.cli(["log"]),
    "Command: counts": () => bench.cli(["counts", "--by", "action"]),
    "Command: token list": () => bench.cli(["token", "list"]),
    "Command: folder list": () => bench.cli(["folder", "list"]),
    "Command: keygen": () => bench.cli(["keygen", "bench.example"]),
    "Command: verify": () => bench.cli(["verify", ...until]),
    "Command: mirror": createCleanOutputJob("mirror", ["mirror", "mirror", "--rows"]),
    "Command: mirror, nothing new": () => bench.cli(["mirror", "mirror", "--rows"]),
    "Command: verify --from": () => bench.cli(["verify", "--from", "mirror"]),
    "Command: verify --mirror": () => bench.cli(["verify", "--mirror", "mirror", ...until]),
    "Command: export": createCleanOutputJob("export.jsonl", [
      "export",
      "--format",
      "canonical",
      "--output",
      "export.jsonl",
      ...until,
    ]),
  };
}

const createImportJobs = (bench, file) => ({
  "Command: import --dry-run": createSingleRunJob(() => bench.cli(["import", file, "--dry-run"])),
  "Command: import": createSingleRunJob(() => bench.cli(["import", file])),
});

async function createWriteJobs(bench) {
  const { owner } = bench.log;
  const [one, many] = [createEvents(1), createEvents(1000)];
  let id = "";
  const issueToken = async () => ({ id } = await owner.createToken({ subject: "bench", role: "writer" }));
  const putRule = () => owner.putFolder({ path: "bench", posture: "sealed", readers: [crypto.randomUUID()] });
  return {
    "POST /api/audit, 1 row": () => bench.get("/api/audit", { json: one }),
    "POST /api/audit, 1,000 rows": () => bench.get("/api/audit", { json: many }),
    "POST /api/tokens": issueToken,
    "DELETE /api/tokens/<id>": { before: issueToken, run: () => owner.revokeToken(id) },
    "PUT /api/folders": putRule,
    "DELETE /api/folders": { before: putRule, run: () => owner.deleteFolder("bench") },
    "Library: a batch with prepareAuditRow": () => bench.inWorker("hostPrepared", one),
    "Library: a Drizzle batch with auditRow": () => bench.inWorker("hostDrizzle", one),
  };
}
