import assert from "node:assert";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import pLimit from "p-limit";
import { runCli } from "../harness/cli.ts";
import { AT_NOON_YESTERDAY, getRelativeDay } from "../harness/days.ts";
import { TestLog } from "../harness/log.ts";
import { DEFAULT_SHAPE, LAST_DAY, seedLog } from "./data.ts";
import { measureLiveHeapMb } from "./heap.ts";

export const BUNDLES = "node_modules/.cache/signpost-audit-bench";
export const [API, WITNESS] = ["signpost-audit", "signpost-audit-witness"];
const HEAP_SAMPLES = 12;
/** A sample blocks its query. More frequent samples would drain the read pipeline, and underestimate the heap. */
const MIN_STRIDE = 5;
const REPORT_RSS = pathToFileURL("test/bench/report-memory.mjs").href;

const computeMedian = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** New Workers on a log of one shape, with methods to run and time jobs. Each method checks its response. */
export class Benchmark {
  static async with(changes, work) {
    const bench = new Benchmark();
    bench.shape = { ...DEFAULT_SHAPE, ...changes };
    bench.dir = mkdtempSync(join(tmpdir(), "signpost-audit-bench-"));
    bench.inspectorPort = await findFreePort();
    bench.log = await new TestLog().start({
      bundles: BUNDLES,
      shared: { inspectorPort: bench.inspectorPort },
    });
    await bench.log.configureApi({ TOKEN_RATE_LIMIT: null, SIGN_IN_RATE_LIMIT: null });
    try {
      await seedLog(bench.log, bench.shape);
      return await work(bench);
    } finally {
      await bench.log.stop();
      rmSync(bench.dir, { recursive: true, force: true });
    }
  }

  window = { until: getRelativeDay(-1) };
  #cliMb = null;

  path = (name) => join(this.dir, name);

  async inWorker(name, input = {}) {
    const response = await this.log.sendRequest(`/__bench/${name}`, { json: input });
    assert(response.ok, `${name}: ${response.status}`);
    return response.json();
  }

  /** Reads the complete response, and returns its size in bytes. */
  async get(path, options) {
    const response = await this.log.sendRequest(path, options);
    assert(response.ok, `${path}: ${response.status}`);
    let bytes = 0;
    for await (const chunk of response.body ?? []) bytes += chunk.length;
    return bytes;
  }

  async cli(args, expectedCodes = [0]) {
    const env = {
      SIGNPOST_AUDIT_KEY: this.log.key.publicKey,
      // Node parses these certificates at every start, and the benchmark uses no TLS.
      NODE_EXTRA_CA_CERTS: undefined,
      NODE_OPTIONS: `--import=${REPORT_RSS} ${AT_NOON_YESTERDAY}`,
    };
    const { code, stdout, stderr } = await runCli(args, { log: this.log, env, cwd: this.dir });
    assert(expectedCodes.includes(code), `${args.join(" ")}: ${stdout.slice(-500)}${stderr}`);
    this.#cliMb = Number(/maxRSS (\d+)/.exec(stderr)[1]) / 1000;
  }

  async emptySink() {
    for (const bucket of [this.log.sink, this.log.copies]) await bucket.delete(...(await bucket.list()));
  }

  async fireCron(kind, time) {
    assert.equal(await this.log.fireCron(kind, time), null);
  }

  /** One run, which must seal every day. */
  async seal() {
    await this.log.sealThrough(LAST_DAY);
    assert(await this.log.sink.get(`seals/${LAST_DAY}.note`), "one run did not seal every day");
  }

  async verify(expected = true) {
    assert.equal((await this.log.verifyWindow(this.window)).ok, expected);
  }

  /**
   * Times the jobs alternately for `rounds` rounds, so that noise affects them equally. A job is a function, or
   * `{before, run}`. Returns each job's median time, with the calls and peak memory of its last run.
   */
  async time(jobs, rounds = 3) {
    const results = jobs.map(() => ({ times: [] }));
    for (let round = 0; round < rounds; round++) {
      for (const [index, job] of jobs.entries()) {
        await job.before?.();
        this.#cliMb = null;
        const readPeakMb = trackWorkerdMemory();
        const usage = await this.log.measureUsage(async () => {
          const started = performance.now();
          await (job.run ?? job)();
          results[index].times.push(performance.now() - started);
        });
        Object.assign(results[index], usage, { cliMb: this.#cliMb, workerdMb: readPeakMb() });
      }
    }
    return results.map(({ times, ...result }) => ({ ms: computeMedian(times), ...result }));
  }

  /** Returns a Worker's peak live heap, sampled evenly over the `queries` of `work`. Sampling distorts timings. */
  async liveHeapMb(worker, queries, work) {
    const stride = Math.min(queries, Math.max(MIN_STRIDE, Math.ceil(queries / HEAP_SAMPLES)));
    // The inspector takes one snapshot at a time, and a Worker may have several queries in flight.
    const runExclusively = pLimit(1);
    const samples = [];
    let calls = 0;
    await this.log.interceptCalls(async ({ store }) => {
      if (store === "d1" && calls++ % stride === stride - 1)
        samples.push(await runExclusively(() => measureLiveHeapMb(this.inspectorPort, worker)));
    });
    await work();
    await this.log.interceptCalls(null);
    assert(samples.length > 0, "the heap was never sampled");
    return Math.max(...samples);
  }
}

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** The peak resident size of our workerd from now on, SQLite and uncollected garbage included. Linux only. */
function trackWorkerdMemory() {
  if (process.platform !== "linux") return () => null;
  const children = readdirSync("/proc/self/task").flatMap((task) =>
    readFileSync(`/proc/self/task/${task}/children`, "utf8").split(" "),
  );
  const pid = children.find((child) => child && readFileSync(`/proc/${child}/comm`, "utf8").startsWith("workerd"));
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  return () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1000;
}
