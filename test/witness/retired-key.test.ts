import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, getDayWindow, getSealKey, resignNote } from "./direct-access.ts";
import { rotateKey } from "./fault-injection.ts";

const log = useLog({ inMemory: true });
const [FIRST, LOST, LATER] = [-6, -5, -4].map(getRelativeDay);

test("a retired key cannot sign a seal again behind one that is missing, even once the loss is acknowledged", async () => {
  await log.seedDays(FIRST, 2, { days: 3 });
  await log.sealThrough(FIRST);
  await log.runDailyAfter(LOST);
  await rotateKey(log, log.key);
  await log.runDailyAfter(LATER);
  await log.sink.delete(getSealKey(LOST));
  await log.runDailyAfter(LATER);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect([await log.runDailyAfter(LATER), (await log.verifyWindow(getDayWindow(FIRST))).ok]).toEqual([null, true]);

  await log.sink.put(
    getSealKey(FIRST),
    await resignNote(log, getSealKey(FIRST), { sealedAt: `${LOST}T03:00:01.000Z` }),
  );
  for (const time of ["04:00:00", "05:00:00"]) {
    await log.runDailyAfter(LATER, time);
    expect((await log.readReport()).findings).toMatchObject([{ kind: "broken", day: FIRST }]);
  }
  expect((await log.verifyWindow(getDayWindow(FIRST))).ok).toBe(false);
});
