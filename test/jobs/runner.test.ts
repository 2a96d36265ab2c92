import { expect, test } from "vitest";
import * as z from "zod/mini";
import { generateKey } from "../../sink/encoding/keys.ts";
import { createClock } from "../../workers/witness/core/clock.ts";
import { ErrorLog } from "../../workers/witness/core/errors.ts";
import { defineJob } from "../../workers/witness/core/job.ts";
import { openWitnessChain } from "../../workers/witness/core/open-chain.ts";
import { planRun } from "../../workers/witness/core/plan.ts";
import { createServices } from "../../workers/witness/core/services.ts";
import { readSettings } from "../../workers/witness/core/settings.ts";
import { APPLYING_JOBS, OBSERVING_JOBS } from "../../workers/witness/jobs/registry.ts";
import { JobRunner } from "../../workers/witness/runner/job-runner.ts";
import { draftFollowUp, draftReport } from "../../workers/witness/runner/next-report.ts";
import { storeReport } from "../../workers/witness/runner/store-report.ts";
import { MemoryBucket } from "../harness/memory-bucket.ts";

const START_MS = Date.parse("2026-03-01T01:30:00Z");

/** Returns a function that runs `jobs` as an hourly run on one in-memory sink, and stores their report. */
async function createWitness() {
  const { privateKey } = await generateKey("audit.example.test");
  const env = {
    SINK: new MemoryBucket(),
    COPIES: new MemoryBucket(),
    WITNESS_KEY: privateKey,
    WITNESS_SINCE: "2026-03-01",
  };
  return async (jobs, getNowMs = () => START_MS) => {
    const services = createServices(
      env,
      await readSettings(env, START_MS),
      createClock(START_MS, getNowMs),
      new ErrorLog(),
    );
    const chain = await openWitnessChain(services);
    const plan = planRun({ kind: "hourly" }, services, chain);
    const completed = await new JobRunner(services, plan, chain, jobs).runJobs(jobs);
    const results = { services, plan, chain, jobs, completed };
    const stored = await storeReport(services, chain, (latest) => draftReport(results, latest));
    return { report: stored.chain.report?.body, isWritten: stored.isWritten };
  };
}

const createCounterJob = (overrides = {}) =>
  defineJob({
    stateSchema: z.object({ runCount: z._default(z.int(), 0) }),
    run: async (_context, { runCount }) => ({ output: runCount + 1, update: () => ({ runCount: runCount + 1 }) }),
    ...overrides,
  });

test("a new job keeps its state in the report, with no change to any other file", async () => {
  const runJobs = await createWitness();
  await runJobs([createCounterJob()]);
  expect((await runJobs([createCounterJob()])).report).toMatchObject({ run: 2, runCount: 2, status: "ok" });
});

test("a change to a routine field alone writes no report", async () => {
  const runJobs = await createWitness();
  expect((await runJobs([createCounterJob({ listRoutineFields: () => ["runCount"] })])).isWritten).toBe(false);
});

test.each([
  ["is not due", { isDue: () => false }, []],
  ["fails", { run: () => Promise.reject(new Error("injected")) }, [{ code: "error", text: "injected" }]],
])("a job that %s keeps its state, and its dependent gets no input", async (_name, overrides, notices) => {
  const runJobs = await createWitness();
  const inputs = [];
  const createDependent = (count) =>
    defineJob({
      dependencies: { count },
      run: async (_context, _state, input) => ({ output: inputs.push(input.count) }),
    });
  const [working, skipped] = [createCounterJob(), createCounterJob(overrides)];
  await runJobs([working, createDependent(working)]);
  expect((await runJobs([skipped, createDependent(skipped)])).report).toMatchObject({ runCount: 1, notices });
  expect(inputs).toEqual([1, undefined]);
});

test("each job is over budget at its own share of the run's time", async () => {
  let nowMs = START_MS;
  const results = [];
  const createJob = (budgetShare) =>
    defineJob({
      budgetShare,
      async run({ isOverBudget }) {
        nowMs = START_MS + 7 * 60_000;
        return { output: results.push(isOverBudget()) };
      },
    });
  await (await createWitness())([createJob(0.5), createJob(0.9)], () => nowMs);
  expect(results).toEqual([true, false]);
});

test.each([
  [true, 0],
  [false, 1],
])("a later run that covers a finding: %s, leaves %i open", async (isCovered, openCount) => {
  const runJobs = await createWitness();
  const finding = { id: "fnd_1", kind: "schema", day: null, count: 0, rows: [], message: "" };
  const createJob = (findings) =>
    defineJob({ run: async () => ({ observation: { findings, covers: () => isCovered } }) });
  await runJobs([createJob([finding])]);
  expect((await runJobs([createJob([])])).report.findings).toHaveLength(openCount);
});

test("a report that no reader would accept is not stored", async () => {
  const finding = { id: "fnd_1", kind: "future", day: null, count: 1, rows: [{ id: "a", at: [7] }], message: "" };
  const job = defineJob({ run: async () => ({ observation: { findings: [finding], covers: () => false } }) });
  await expect((await createWitness())([job])).rejects.toThrow(/expected.*string/s);
});

test("an applying job's update sees its state's defaults", async () => {
  const { report } = await (await createWitness())([createCounterJob()]);
  const job = defineJob({ stateSchema: z.object({ purgeCount: z._default(z.int(), 0) }) });
  const completed = [{ job, result: { update: (draft) => ({ purgeCount: draft.purgeCount + 1 }) } }];
  expect(draftFollowUp({ plan: {}, jobs: [job], completed }, [], report)).toEqual({ ...report, purgeCount: 1 });
});

test("every registered job comes after its dependencies, and no report field has two observing owners", () => {
  const jobs = [...OBSERVING_JOBS, ...APPLYING_JOBS];
  for (const [index, job] of jobs.entries())
    for (const dependency of Object.values(job.dependencies ?? {})) expect(jobs.slice(0, index)).toContain(dependency);
  const fields = OBSERVING_JOBS.flatMap((job) => Object.keys(job.stateSchema?.shape ?? {}));
  expect(fields).toEqual([...new Set(fields)]);
});
