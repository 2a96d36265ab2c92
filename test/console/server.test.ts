import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";

// Tests the API routes that exist for the console.

const log = useLog();

async function listNewest(query, bucket = "sink") {
  const keys = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await log.owner.sinkPage({ ...query, order: "newest", limit: 2, cursor: cursor || undefined }, bucket);
    keys.push(...page.objects.map(({ key }) => key));
    cursor = page.next;
  }
  return keys;
}

test("each kind is listed newest first across pages, whether its keys count up or down", async () => {
  const seals = Array.from({ length: 11 }, (_, index) => `seals/${getRelativeDay(-1 - index)}.note`);
  const runs = ["9999999989", "9999999990", "9999999998"].map((number) => `runs/${number}.note`);
  const checkpoints = ["8200000000000", "8200000060000"].map((number) => `checkpoints/${number}-9.note`);
  await Promise.all([...seals, ...runs].map((key) => log.sink.put(key, "x")));
  await Promise.all(checkpoints.map((key) => log.copies.put(key, "x")));
  expect(await listNewest({})).toEqual([...seals, ...runs]);
  expect(await listNewest({ search: getRelativeDay(-3) })).toEqual([seals[2]]);
  expect(await listNewest({}, "copies")).toEqual(checkpoints);
});

test("the history lists a resolved move once, respects its window, and tolerates a missing report", async () => {
  await log.seedDays(getRelativeDay(-4), 2, { days: 2 });
  await log.sealThrough(getRelativeDay(-3));
  for (const to of [getRelativeDay(-3), getRelativeDay(-4)]) {
    await log.runSql(
      "UPDATE audit_log SET at = ? WHERE id = ?",
      `${to}T00:00:00.000Z`,
      `${getRelativeDay(-4)}-0000001`,
    );
    await log.owner.check({ day: getRelativeDay(-4), through: getRelativeDay(-3) });
  }
  await log.sink.delete((await log.sink.list("runs/"))[1]);
  expect(await log.owner.witnessHistory()).toMatchObject({
    mended: [{ kind: "moved", day: getRelativeDay(-4), rows: [{ id: `${getRelativeDay(-4)}-0000001` }] }],
    erasures: [],
    complete: true,
  });
  expect((await log.owner.witnessHistory({ until: getRelativeDay(-4) })).mended).toEqual([]);
});
