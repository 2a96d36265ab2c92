import { expect, test, vi } from "vitest";
import { retryCall } from "../../sink/outbound/retry.ts";

const retryTwice = (outcome, retryCount) => (outcome.status === "rejected" && retryCount < 2 ? 0 : null);

test("returns the first outcome that the policy accepts", async () => {
  const call = vi.fn().mockRejectedValueOnce(new Error("first")).mockResolvedValue("value");
  expect(await retryCall(call, retryTwice)).toBe("value");
  expect(call).toHaveBeenCalledTimes(2);
});

test("throws the last error once the policy returns no delay", async () => {
  let callCount = 0;
  const call = () => Promise.reject(new Error(`attempt ${++callCount}`));
  await expect(retryCall(call, retryTwice)).rejects.toThrow("attempt 3");
});

test("an abort during the delay rejects with the signal's reason", async () => {
  const controller = new AbortController();
  const getDelayMs = () => {
    queueMicrotask(() => controller.abort(new Error("aborted")));
    return 3_600_000;
  };
  await expect(retryCall(async () => 1, getDelayMs, controller.signal)).rejects.toThrow("aborted");
});
