import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";

const log = useLog({ inMemory: true });
const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const EVENT = { actor: "ada", action: "invoice.approve" };

/** Runs a cron on a witness whose clock, and schedule, are `skewMs` ahead of D1's. */
async function fireWithSkew(kind, skewMs) {
  await log.skewWitnessClock(skewMs);
  await log.fireCron(kind, Date.now() + skewMs);
  await log.skewWitnessClock(0);
}

async function expectNewRowsAreNoFinding() {
  await log.owner.record([EVENT, EVENT]);
  expect(await log.fireCron("checkpoint")).toBeNull();
  const { findings } = await log.verifyWindow({ since: getRelativeDay(0) });
  expect(findings).toEqual([]);
}

test.each([12_000, 20 * MINUTE_MS, DAY_MS, -20 * MINUTE_MS])(
  "a checkpoint by a clock that is %i ms ahead of D1's ends before any later row",
  async (skewMs) => {
    await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1) });
    await log.fireCron("checkpoint", Date.now() - 30 * MINUTE_MS);
    const startMs = Date.now();
    await fireWithSkew("checkpoint", skewMs);
    const untilMs = Date.parse((await log.owner.witness()).witnessedUntil);
    expect(untilMs).toBeGreaterThanOrEqual(startMs + Math.min(0, skewMs) - 10_000);
    expect(untilMs).toBeLessThanOrEqual(Date.now() - 10_000);
    await expectNewRowsAreNoFinding();
  },
);

test("a clock that is days ahead seals no day that D1 is still writing to", async () => {
  await log.seedDays(getRelativeDay(-3), 2);
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-3) });
  await fireWithSkew("daily", 2 * DAY_MS);
  const seals = await log.sink.list("seals/");
  expect(seals).toContain(`seals/${getRelativeDay(-2)}.note`);
  expect(seals).not.toContain(`seals/${getRelativeDay(0)}.note`);
  await expectNewRowsAreNoFinding();
});

test("a clock that is days ahead expires and purges no row early", async () => {
  await log.seedDays(getRelativeDay(-20), 2, { days: 18 });
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "10" });
  await log.sealThrough(getRelativeDay(-20));
  await fireWithSkew("daily", 5 * DAY_MS);
  const [{ oldest }] = await log.runSql("SELECT substr(min(at), 1, 10) AS oldest FROM audit_log");
  expect([oldest, (await log.readReport()).expiredBefore]).toEqual([getRelativeDay(-10), getRelativeDay(-10)]);
});
