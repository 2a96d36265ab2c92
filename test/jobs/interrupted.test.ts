import { expect, test } from "vitest";
import { addDays, getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, alterRow, getRowId, listNamedRows } from "../witness/direct-access.ts";

const log = useLog({ inMemory: true });
const [BEFORE, DAY] = [-5, -4].map(getRelativeDay);

/** Runs the daily run after `DAY`, and fails each put of a key under `prefix` after the first `allowedCount`. */
async function runWithFailingPuts(prefix, allowedCount) {
  let putCount = 0;
  await log.interceptCalls(({ op, key }) =>
    op === "put" && key.startsWith(prefix) && ++putCount > allowedCount ? { error: "The store is down." } : null,
  );
  expect(await log.runDailyAfter(DAY)).toContain("The store is down.");
  await log.interceptCalls(null);
}

test("the run that finishes a seal verifies the parts that an earlier run stored", async () => {
  await log.sealThrough(BEFORE);
  await log.seedDays(DAY, 10_001);
  await runWithFailingPuts("fingerprints/", 1);
  expect((await log.readReport()).unfinished.parts).toHaveLength(1);
  await alterRow(log, getRowId(DAY, 0));
  await log.runDailyAfter(DAY, "03:10:00");
  expect(listNamedRows((await log.readReport()).findings)).toEqual([`altered ${getRowId(DAY, 0)}`]);
});

test("a waiting acknowledgement is carried over to the seal although the sealing run stored no report", async () => {
  await log.sealThrough(BEFORE);
  await log.seedDays(DAY, 4);
  for (const time of [`${DAY}T06:00Z`, `${addDays(DAY)}T00:01Z`]) await log.fireCron("checkpoint", time);
  // This row is in the second checkpoint and the seal's first part, so its finding's id changes.
  await alterRow(log, getRowId(DAY, 2));
  await log.owner.check({ day: DAY });
  await acknowledgeFindings(log, (await log.readReport()).findings.find(({ kind }) => kind === "altered").id);
  await runWithFailingPuts("runs/", 0);
  await log.runDailyAfter(DAY, "03:10:00");
  const { findings, acknowledged } = await log.owner.witness();
  expect([findings, listNamedRows(acknowledged)]).toEqual([[], [`altered ${getRowId(DAY, 2)}`]]);
});
