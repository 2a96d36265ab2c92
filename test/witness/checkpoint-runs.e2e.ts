import { setTimeout } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  countRowsOn,
  deleteRow,
  expectOneChain,
  getDayWindow,
  listNamedRows,
  sha256,
  snapshotBuckets,
} from "./direct-access.ts";
import { failCalls, generateFaults, rotateKey, runWithNamedCalls } from "./fault-injection.ts";
import { readCanonicalLines, readCheckpoints, readCopiedLines, toTimestamp } from "./stored-rows.ts";

const log = useLog({ inMemory: true });
const formatTime = (ms) => new Date(ms).toISOString();
/** Omits `missing` findings: by the real clock, the seals of these days are overdue. */
const fetchFindings = async (window) =>
  (await log.verifyWindow(window)).findings.filter(({ kind }) => kind !== "missing");

const step = fc.record({
  minutesLater: fc.constantFrom(0, 1, 1, 1, 9, 61, 200, 700, 1300),
  runs: fc.array(fc.constantFrom("checkpoint", "checkpoint", "checkpoint", "hourly", "daily"), { maxLength: 3 }),
  writes: fc.nat(3),
  rotates: fc.constantFrom(false, false, false, false, true),
  change: fc.constantFrom(null, null, null, null, "altered", "deleted"),
  faults: generateFaults(30),
});

test("writers, and runs that are skipped, repeated, racing or failing, raise no false finding and lose no true one", {
  timeout: 900_000,
}, async () => {
  const property = fc.property(fc.array(step, { minLength: 12, maxLength: 18 }), async (steps) => {
    await log.reset();
    await log.seedDays(getRelativeDay(-50), 2, { days: 16 });
    await log.configureWitness({ AUDIT_RETENTION_DAYS: "3" });
    await log.sealThrough(getRelativeDay(-45));
    await log.runDailyAfter(getRelativeDay(-35));
    expect(await countRowsOn(log, getRelativeDay(-50))).toBe(0);
    let [now, key, written] = [Date.parse(toTimestamp(getRelativeDay(-34), "22:40")), log.key, 0];
    await log.fireCron("checkpoint", now);
    const changed = new Map();
    const listExpectedRows = () => [...changed].map(([id, kind]) => `${kind} ${id}`).sort();

    for (const { minutesLater, runs, writes, rotates, change, faults } of steps) {
      const { witnessedUntil } = await log.owner.witness();
      const [row] = await log.runSql(
        "SELECT id FROM audit_log WHERE at < ? AND at > ? AND actor = 'ada' ORDER BY at DESC",
        witnessedUntil ?? "",
        formatTime(now - 86_400_000),
      );
      if (change && row) {
        await { altered: alterRow, deleted: deleteRow }[change](log, row.id);
        changed.set(row.id, change);
      }
      if (rotates) key = await rotateKey(log, key);
      now += minutesLater * 60_000;
      await failCalls(log, faults);
      // A write may be committed some seconds after its `at`.
      const write = (_, index) => log.seedRows({ id: `row-${written++}`, at: formatTime(now - index * 3000) });
      const window = { since: getRelativeDay(-37), until: getRelativeDay(-3) };
      const [during] = await Promise.all([
        fetchFindings(window),
        ...runs.map((kind, index) => log.fireCron(kind, now + index * 500)),
        ...Array.from({ length: writes }, write),
      ]);
      await log.interceptCalls(null);
      const { findings } = await log.owner.witness();
      for (const verified of [during, await fetchFindings(window)])
        expect(listNamedRows(verified)).toEqual(listExpectedRows());
      expect([...during, ...findings].filter(({ rows }) => rows.length === 0)).toEqual([]);
      expect(listExpectedRows()).toEqual(expect.arrayContaining(listNamedRows(findings)));
    }

    const last = formatTime(now).slice(0, 10);
    await log.runDailyAfter(last);
    await expectOneChain(log, getRelativeDay(-50), last);
    const { findings } = await log.readReport();
    expect([listNamedRows(findings), findings.filter(({ rows }) => rows.length === 0)]).toEqual([
      listExpectedRows(),
      [],
    ]);
  });
  await fc.assert(property, { seed: 11, numRuns: Number(process.env.RUNS ?? 12), endOnFailure: true });
});

test("by the real clock, checkpoints taken amid writes through the API hold every row once", ON_WORKERD, async () => {
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(0) });
  const until = Date.now() + 14_000;
  const repeat = async (work) => {
    while (Date.now() < until) await Promise.all([work(), setTimeout(100)]);
  };
  const write = () => log.sendRequest("/api/audit", { json: { actor: "ada", action: "note.update" } });
  const run = (kind) => async () => expect(await log.fireCron(kind)).toBeNull();
  await Promise.all([write, write, write, run("checkpoint"), run("checkpoint"), run("hourly")].map(repeat));
  await setTimeout(10_001);
  await log.fireCron("checkpoint");
  const lines = (await readCanonicalLines(log)).split("\n").slice(0, -1);
  // A run that lost a race may have left a copy that no checkpoint names.
  const copied = new Set((await readCopiedLines(log)).split("\n"));
  const witnessed = (await readCheckpoints(log)).reduce((sum, { rows }) => sum + rows, 0);
  expect([lines.length > 30, witnessed, lines.filter((line) => !copied.has(line))]).toEqual([true, lines.length, []]);
  expect(await fetchFindings()).toEqual([]);
});

describe.each([
  ["the first checkpoint", "checkpoint", []],
  ["an ordinary checkpoint", "checkpoint", ["11:58"]],
  ["a checkpoint after a gap", "checkpoint", ["09:00"]],
  ["an hourly run that finds a change", "hourly", ["11:58", "12:00"]],
])("%s", (_, kind, earlier) => {
  test("loses nothing and raises nothing false when any one of its calls fails", async () => {
    const DAY = getRelativeDay(-4);
    await log.imposeLimits({ isLocked: true });
    await log.sealThrough(getRelativeDay(-5));
    await log.seedRows({ id: "a", at: toTimestamp(DAY, "08:00") }, { id: "b", at: toTimestamp(DAY, "11:59") });
    const original = await readCanonicalLines(log);
    for (const time of earlier) await log.fireCron("checkpoint", toTimestamp(DAY, time));
    const changes = kind === "hourly" ? ["altered a"] : [];
    if (kind === "hourly") await alterRow(log, "a");
    const restoreBuckets = await snapshotBuckets(log);
    const fireCron = (time) => log.fireCron(kind, toTimestamp(DAY, time));

    const calls = [];
    await runWithNamedCalls(
      log,
      (call) => void calls.push(call),
      () => fireCron("12:00"),
    );
    expect(calls.length).toBeGreaterThan(4);
    const outage = { error: "The store is down." };
    for (const failing of calls) {
      for (const fault of failing.startsWith("put") ? [outage, { ...outage, stored: true }] : [outage]) {
        await restoreBuckets();
        const failure = await runWithNamedCalls(
          log,
          (call) => (call === failing ? fault : null),
          () => fireCron("12:00"),
        );
        if (!fault.stored) expect(failure, failing).toMatch(/store is down|did not respond/);
        expect(changes, failing).toEqual(expect.arrayContaining(listNamedRows((await log.readReport()).findings)));
        await fireCron("12:01");
        const { findings } = await log.readReport();
        expect([listNamedRows(findings), findings.length], failing).toEqual([changes, changes.length]);
        expect(
          (await readCheckpoints(log)).reduce((sum, { rows }) => sum + rows, 0),
          failing,
        ).toBe(2);
        expect(listNamedRows(await fetchFindings(getDayWindow(DAY))), failing).toEqual(changes);
        await log.runDailyAfter(DAY);
        expect((await log.readSeal(DAY)).digest, failing).toBe(sha256(original));
      }
    }
  });
});
