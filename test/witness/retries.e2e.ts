import { expect, onTestFinished, test, vi } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";

const log = useLog({ inMemory: true });
const DAY = getRelativeDay(-4);

test.each([
  ["d1", "D1_ERROR: Network connection lost."],
  ["d1", "D1_ERROR: D1 DB reset because its code was updated."],
  ["d1", "D1_ERROR: Cannot resolve D1 DB due to transient issue on remote node."],
  ["d1", "D1_ERROR: Internal error while starting up D1 DB storage caused object to be reset."],
  ["d1", "D1_ERROR: Internal error in D1 DB storage caused object to be reset."],
  ["r2", "We encountered an internal error. Please try again. (10001)"],
  ["r2", "Please look at the status page for issues or contact customer support. (10043)"],
  ["r2", "Reduce your concurrent request rate for the same object. (10058)"],
  ["r2", "Network connection lost."],
])("a daily run whose every %s call fails once with %s seals its day and raises no alarm", async (store, error) => {
  // Skips the delays between attempts.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }).setTimerTickMode("nextTimerAsync");
  onTestFinished(() => void vi.useRealTimers());
  await log.seedDays(DAY, 3);
  const failed = new Set();
  await log.interceptCalls((call) => {
    const name = JSON.stringify(call);
    if (call.store !== store || failed.has(name)) return null;
    failed.add(name);
    return { error };
  });
  await log.sealThrough(DAY);
  expect(failed.size).toBeGreaterThan(3);
  expect(await log.readReport()).toMatchObject({ status: "ok", head: { day: DAY } });
});

test(
  "a call is attempted four times if a transient error persists, and once after any other error",
  ON_WORKERD,
  async () => {
    for (const [error, attemptCount] of [
      ["D1_ERROR: Network connection lost.", 4],
      ["D1_ERROR: near SELECT: syntax error", 1],
    ]) {
      let calls = 0;
      await log.interceptCalls(() => ++calls && { error });
      expect((await log.sendRequest("/api/audit")).status).toBe(503);
      expect(calls).toBe(attemptCount);
    }
  },
);
