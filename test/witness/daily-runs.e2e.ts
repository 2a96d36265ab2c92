import * as fc from "fast-check";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { alterRow, countRowsOn, expectOneChain, getRowId, getWindowThrough, listNamedRows } from "./direct-access.ts";
import { failCalls, generateFaults, rotateKey } from "./fault-injection.ts";

const log = useLog({ inMemory: true });
const START = -60;

const dailyRun = fc.record({
  daysLater: fc.integer({ min: 0, max: 4 }),
  racers: fc.integer({ min: 1, max: 3 }),
  budget: fc.constantFrom("20", "30", null),
  retention: fc.constantFrom("3", "3", "3", "3", "6", "3d"),
  rotates: fc.constantFrom(false, false, false, true),
  faults: generateFaults(70),
});

/** The property holds for any order of the concurrent calls, so it does not depend on the machine. */
test("faults, races, rotations and trims in any mix raise no false finding and lose no true one", {
  timeout: 900_000,
}, async () => {
  const dailyRuns = fc.array(dailyRun, { minLength: 8, maxLength: 12 });
  const property = fc.property(dailyRuns, fc.nat(15), async (plan, tamperedRunIndex) => {
    await log.reset();
    await log.seedDays(getRelativeDay(START - 10), 2, { days: 60 });
    await log.sealThrough(getRelativeDay(START));
    let [offset, key, expected, isReported] = [START, log.key, [], false];
    for (const [
      index,
      { daysLater, racers: concurrentRunCount, budget, retention, rotates, faults },
    ] of plan.entries()) {
      const before = await log.owner.witness();
      if (index === tamperedRunIndex && (await countRowsOn(log, before.head.day)) > 0) {
        await alterRow(log, getRowId(before.head.day, 0));
        expected = [`altered ${getRowId(before.head.day, 0)}`];
      }
      if (rotates) key = await rotateKey(log, key);
      offset += daysLater;
      await log.configureWitness({ WITNESS_QUERY_BUDGET: budget, AUDIT_RETENTION_DAYS: retention });
      await failCalls(log, faults);
      const runs = Array.from({ length: concurrentRunCount }, (_, runIndex) =>
        log.runDailyAfter(getRelativeDay(offset), `03:00:0${runIndex}`),
      );
      const [during] = await Promise.all([log.verifyWindow(getWindowThrough(before.head.day)), ...runs]);
      await log.interceptCalls(null);
      const { findings } = await log.owner.witness();
      isReported ||= findings.length > 0;
      expect([listNamedRows(during.findings), during.findings.length]).toEqual([expected, expected.length]);
      expect([listNamedRows(findings), findings.length]).toEqual(isReported ? [expected, expected.length] : [[], 0]);
    }

    await log.configureWitness({ WITNESS_QUERY_BUDGET: null, AUDIT_RETENTION_DAYS: "6" });
    await log.runDailyAfter(getRelativeDay(offset), "04:00:00");
    await expectOneChain(log, getRelativeDay(START - 10), getRelativeDay(offset));
    const { findings, expiredBefore } = await log.readReport();
    expect(listNamedRows(findings)).toEqual(expected);
    expect((await log.verifyWindow(getWindowThrough(getRelativeDay(offset)))).ok).toBe(expected.length === 0);
    if (expiredBefore)
      expect([await countRowsOn(log, getRelativeDay(START - 10)), await countRowsOn(log, expiredBefore)]).toEqual([
        0, 2,
      ]);
  });
  await fc.assert(property, { seed: 5, numRuns: 15, endOnFailure: true });
});
