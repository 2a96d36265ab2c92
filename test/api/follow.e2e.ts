import { expect, test } from "vitest";
import { useLog } from "../harness/use-log.ts";
import { createEventId, EVENT, listIds, readStoredRows } from "./responses.ts";

const log = useLog();
const readClockMs = async () =>
  Date.parse((await log.runSql("SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now') AS now"))[0].now);

// A poller stays 3 seconds behind D1's clock, so this test waits that long.
test("a poller gets every row once, in order, under concurrent writers and across its own restarts", async () => {
  await log.seedDays("2024-03-10", 9);
  let total = null;
  const writeEvents = async () => {
    for (let round = 0; round < 8; round++) {
      await log.owner.record([0, 1, 2].map(() => ({ ...EVENT, id: createEventId() })));
      await new Promise((resolve) => setTimeout(resolve, 60));
    }
  };
  const writing = Promise.all([writeEvents(), writeEvents(), writeEvents()]).then(async () => {
    total = (await readStoredRows(log)).length;
  });

  const delivered = [];
  let cursor = null;
  let pagesPastTheEnd = 0;
  while (pagesPastTheEnd < 2) {
    let pages = 0;
    for await (const page of log.createClient(log.ownerToken).follow({ cursor, limit: 4 }, 150)) {
      const settled = new Date((await readClockMs()) - 2000).toISOString();
      expect(page.rows.filter((row) => row.at > settled)).toEqual([]);
      if (total !== null && delivered.length >= total) pagesPastTheEnd++;
      delivered.push(...page.rows);
      cursor = page.next;
      if (++pages === 3) break;
    }
  }
  await writing;
  expect(delivered).toHaveLength(9 + 72);
  expect(listIds(delivered)).toEqual(listIds(await readStoredRows(log)));
});
