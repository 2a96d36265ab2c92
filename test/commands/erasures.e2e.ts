import { expect, test } from "vitest";
import {
  BEFORE_TODAY,
  createErasureRequest,
  NAME,
  runHourlyAfter,
  submitErasureRequests,
} from "../amend/erasure-setup.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { copyBucket, LAST, runAsOwner, runJsonAsOwner, SEALED } from "./command-setup.ts";

const log = useLog({ inMemory: true });

test("verify shows who erased how many rows of which days, when and why, live and offline", async () => {
  const days = [-4, -3, -2].map(getRelativeDay);
  await log.seedDays(days[0], 4, { days: 3 });
  await log.sealThrough(LAST);
  const staleMirror = await copyBucket(log, days);
  const first = createErasureRequest(
    { actor: ["user-1", "user-2"] },
    { ...BEFORE_TODAY, reason: "a\u001b[2J\nOK: \u202eb" },
  );
  const second = createErasureRequest({ target: "note-0" }, { ...BEFORE_TODAY, by: "legal", reason: "ticket 42" });
  await submitErasureRequests(log, first, second);
  await runHourlyAfter(log, LAST);
  const erasedAt = `${getRelativeDay(-1)}T04:30:00.000Z`;
  const toExpected = ({ id, by, reason }, days, rows) => {
    return { order: id, by, reason, firstErasedAt: erasedAt, lastErasedAt: erasedAt, rows, rowsKept: 0, days };
  };
  const expected = [
    toExpected(
      first,
      [2, 2, 1].map((rows, index) => ({ day: days[index], rows })),
      5,
    ),
    toExpected(second, [{ day: days[0], rows: 1 }], 1),
  ];

  const mirror = await copyBucket(log, days);
  for (const source of [[], ["--from", mirror], ["--seals-only"]]) {
    const { code, erasures, rowsErased } = await runJsonAsOwner(log, ["verify", ...SEALED, ...source]);
    expect([code, erasures, rowsErased]).toEqual([0, expected, 6]);
  }
  for (const source of [[], ["--from", mirror]])
    expect((await runAsOwner(log, ["verify", ...SEALED, ...source])).stdout).toContain(
      [
        "Erasures",
        `${first.id}  5 rows on 3 days`,
        "  By      dpo",
        "  Reason  a\\u001b[2J\\u000aOK: \\u202eb",
        `  Erased  ${erasedAt}`,
        `  Days    ${days[0]} to ${days[2]}`,
        `${second.id}  1 row on 1 day`,
      ].join("\n"),
    );
  const lastDayOnly = await runJsonAsOwner(log, ["verify", "--since", LAST, ...SEALED]);
  expect(lastDayOnly.erasures).toEqual([toExpected(first, [{ day: LAST, rows: 1 }], 1)]);

  const staleRows = ["--rows", `${staleMirror}/rows/${LAST}.jsonl`, "--since", LAST];
  const stale = await runJsonAsOwner(log, ["verify", "--from", mirror, ...staleRows, ...SEALED]);
  expect(stale).toMatchObject({ code: 0, rowsErased: 0, erasures: [{ rows: 1, rowsKept: 1 }] });
});

test("an erasure on every other day takes a few lines of text, and JSON lists every day", async () => {
  await log.seedDays(getRelativeDay(-41), 2, { days: 40 });
  await log.runSql("UPDATE audit_log SET actor = ? WHERE id LIKE '%1' AND unixepoch(date(at)) / 86400 % 2 = 0", NAME);
  await log.sealThrough(LAST);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, BEFORE_TODAY));
  await runHourlyAfter(log, LAST);
  const { stdout } = await runAsOwner(log, ["verify", ...SEALED]);
  expect(stdout).toMatch(/^era_\w+ {2}20 rows on 20 days$/m);
  expect(stdout).toMatch(/^ {2}Days {4}(\S{10}, ){4}and 16 more up to \S{10}, which `verify --json` lists$/m);
  expect(stdout.split("\n").length).toBeLessThan(30);
  expect((await runJsonAsOwner(log, ["verify", ...SEALED])).erasures).toMatchObject([{ days: { length: 20 } }]);
});
