import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useInspectedLog } from "../harness/heap.ts";

const { log, sampleHeapMb } = useInspectedLog();

test.each([
  ["ASCII", "a"],
  ["a character outside Latin-1", "\u0100"],
])("a page of 1,000 details of 5,400 empty objects, with %s, stays within 80 MB", async (_, name) => {
  const detail = { [name]: Array(5400).fill({}) };
  await log.runSql("DELETE FROM audit_log");
  await log.seedDays(getRelativeDay(-2), 1000);
  await log.runSql("UPDATE audit_log SET detail = ?", JSON.stringify(detail));
  // The digest's second query waits until the page is complete, so that the last samples include the page.
  const samples = [];
  let lastPageQueryMs = Date.now();
  await log.interceptCalls(async ({ sql }) => {
    if (sql.some((text) => text.includes("ORDER BY at DESC"))) lastPageQueryMs = Date.now();
    else {
      await expect.poll(() => Date.now() - lastPageQueryMs, { timeout: 60_000 }).toBeGreaterThan(1500);
      samples.push(await sampleHeapMb("signpost-audit"));
    }
  });
  const response = await log.sendRequest("/api/audit?limit=1000&digest=true").finally(() => log.interceptCalls(null));
  // Comparing text avoids parsing 5.4 million objects in the test.
  const serializedDetail = `"detail":${JSON.stringify(detail)}}`;
  expect([response.status, (await response.text()).split(serializedDetail).length - 1]).toEqual([200, 1000]);
  // The details alone take 16 MB, so a lower peak would mean that no sample included them.
  expect(Math.max(...samples)).toBeGreaterThan(16);
  expect(Math.max(...samples)).toBeLessThan(80);
});
