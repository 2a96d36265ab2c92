import { readFileSync, writeFileSync } from "node:fs";
import { beforeEach, expect, test } from "vitest";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, alterRow, deleteRow } from "../witness/direct-access.ts";
import { readCanonicalLines, toTimestamp } from "../witness/stored-rows.ts";
import { getRelativeRowId, LAST, runAsOwner, runJsonAsOwner } from "./command-setup.ts";

const log = useLog({ inMemory: true });

let original = "";
beforeEach(async () => {
  await log.seedDays(getRelativeDay(-4), 3, { days: 3 });
  await log.sealThrough(LAST);
  original = await readCanonicalLines(log);
});

test("it shows the changes, waits for a yes, follows a moved row out of its period, and leaves the incident on record", async () => {
  await alterRow(log, getRelativeRowId(-4, 0));
  await log.runSql(
    "UPDATE audit_log SET at = ? WHERE id = ?",
    toTimestamp(getRelativeDay(-4), "12:00"),
    getRelativeRowId(-2, 1),
  );
  const damaged = await readCanonicalLines(log);
  const args = ["repair", "--since", getRelativeDay(-4), "--until", getRelativeDay(-3)];
  expect(await runAsOwner(log, args)).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/before +actor="user-0"\s+after +actor="eve"/),
    stderr: expect.stringContaining("--yes"),
  });
  expect(await readCanonicalLines(log)).toBe(damaged);
  expect(await runAsOwner(log, [...args, "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Put back 2 rows and took out 0 rows"),
  });
  expect([await readCanonicalLines(log), (await log.readReport()).findings]).toEqual([original, []]);
  const { code, mended } = await runJsonAsOwner(log, ["verify"]);
  expect([code, mended.map(({ kind }) => kind).sort()]).toEqual([0, ["altered", "moved"]]);
});

test("with the copies missing, a false mirror stores nothing and a true one restores the row", async () => {
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  await deleteRow(log, getRelativeRowId(-3, 1));
  await log.copies.delete(...(await log.copies.list()));
  const file = `${mirror}/rows/${getRelativeDay(-3)}.jsonl`;
  const originalRows = readFileSync(file, "utf8");
  writeFileSync(file, originalRows.replaceAll("note.update", "note.delete"));
  const runRepair = () => runAsOwner(log, ["repair", "--yes", "--mirror", mirror]);
  const usage = await log.measureUsage(async () => expect(await runRepair()).toMatchObject({ code: 1 }));
  expect(usage.rowsWritten).toBe(0);
  writeFileSync(file, originalRows);
  expect([(await runRepair()).code, await readCanonicalLines(log)]).toEqual([0, original]);
});

test("a change whose acknowledgement an hourly run has signed is left alone", async () => {
  await alterRow(log, getRelativeRowId(-4, 0));
  await log.runDailyAfter(LAST);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await log.fireCron("hourly", toTimestamp(getRelativeDay(-1), "04:30"));
  const accepted = await readCanonicalLines(log);
  await deleteRow(log, getRelativeRowId(-3, 0));
  expect([(await runAsOwner(log, ["repair", "--yes"])).code, await readCanonicalLines(log)]).toEqual([0, accepted]);
});

test("it says OK neither of a period with nothing to compare, nor while a planted token works", async () => {
  await alterRow(log, getRelativeRowId(-4, 0));
  await log.runSql("INSERT INTO audit_tokens VALUES ('hash', 'tok_x', 'eve', 'owner', '2020', NULL, NULL, NULL)");
  expect(await runAsOwner(log, ["repair", "--since", getRelativeDay(9)])).toMatchObject({ code: 2, stdout: "" });
  expect(await runAsOwner(log, ["repair", "--yes"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/tok_x.*FAILED: Put back 1 row/s),
  });
});
