import { expect, test } from "vitest";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();

test("next is never null: at the end it opens a new window, with its own integrity", async () => {
  await log.seedDays("2024-03-10", 3, { days: 2 });
  const query = { follow: true, since: "2024-03-11", limit: 2 };
  const pages = [await log.owner.page(query)];
  while (pages.length < 4) pages.push(await log.owner.page({ ...query, cursor: pages.at(-1).next }));
  expect(pages.map(({ rows, integrity }) => [rows.length, integrity.entries])).toEqual([
    [2, 3],
    [1, 3],
    [0, 0],
    [0, 0],
  ]);
  expect(pages[3].next).toEqual(expect.any(String));
});

test("a since in the future delivers nothing from before it", async () => {
  await log.seedDays("2024-03-10", 3);
  const query = { follow: true, since: "2999-01-01" };
  const first = await log.owner.page(query);
  expect([first.rows, (await log.owner.page({ ...query, cursor: first.next })).rows]).toEqual([[], []]);
});

test("a member's poll contains only their rows, and an idle poll reads as few rows of a large log as of a small one", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.owner.putFolder({ path: "team-1", posture: "open" });
  await log.runSql("DELETE FROM audit_log");
  async function measureIdlePolls() {
    const costs = [];
    for (const [client, filter] of [
      [log.owner, {}],
      [log.owner, { actor: "user-1" }],
      [ada, {}],
    ]) {
      const query = { follow: true, limit: 1000, ...filter };
      let page = await client.page(query);
      if (client === ada) expect(new Set(page.rows.map((row) => row.folder))).toEqual(new Set(["team-1"]));
      while (page.rows.length > 0) page = await client.page({ ...query, cursor: page.next });
      costs.push((await log.measureUsage(() => client.page({ ...query, cursor: page.next }))).rowsRead);
    }
    return costs;
  }
  await log.seedDays("2024-03-10", 6);
  const small = await measureIdlePolls();
  await log.seedDays("2024-03-11", 1500);
  expect(await measureIdlePolls()).toEqual(small);
  expect(Math.max(...small)).toBeLessThan(20);
});
