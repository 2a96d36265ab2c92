import { expect, test } from "vitest";
import { formatAmendmentKey, formatReportKey } from "../../sink/documents/object-keys.ts";
import { FIRST, runHourlyAfter, sealAndRequestErasure } from "../amend/erasure-setup.ts";
import { LAST } from "../commands/command-setup.ts";
import { addDays } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { resignNote } from "../witness/direct-access.ts";

// One request for the history reads 1,000 reports and 1,000 amendments at most.

const log = useLog({ inMemory: true });

test("the history is complete with 1,000 reports, and past that only for a window that needs no more", async () => {
  await log.seedDays(LAST, 1);
  await log.sealThrough(LAST);
  const { run: first, ranAt } = await log.readReport();
  const getLaterTime = (seconds) => new Date(Date.parse(ranAt) + seconds * 1000).toISOString();
  const addNote = async (count) => {
    const run = first + count;
    await log.sink.put(
      formatReportKey(run),
      await resignNote(log, formatReportKey(first), { run, ranAt: getLaterTime(count) }),
    );
  };
  for (let count = 1; count < 1000; count++) await addNote(count);
  expect((await log.owner.witnessHistory()).complete).toBe(true);
  await addNote(1000);
  expect((await log.owner.witnessHistory()).complete).toBe(false);
  expect((await log.owner.witnessHistory({ since: getLaterTime(2) })).complete).toBe(true);
});

test("the history is complete with 1,000 amendments, and past that leaves out the oldest day's", async () => {
  await sealAndRequestErasure(log);
  await runHourlyAfter(log, LAST);
  const addNote = async (number) => {
    const note = await resignNote(log, formatAmendmentKey({ day: LAST, part: 0, number: 1 }), { number });
    await log.sink.put(formatAmendmentKey({ day: LAST, part: 0, number }), note);
  };
  for (let number = 2; number < 1000; number++) await addNote(number);
  expect(await log.owner.witnessHistory()).toMatchObject({
    complete: true,
    erasures: [
      { day: LAST, rows: 999 },
      { day: FIRST, rows: 1 },
    ],
  });
  await addNote(1000);
  expect(await log.owner.witnessHistory()).toMatchObject({ complete: false, erasures: [{ day: LAST, rows: 1000 }] });
  expect(await log.owner.witnessHistory({ until: addDays(FIRST) })).toMatchObject({
    complete: true,
    erasures: [{ day: FIRST }],
  });
});
