import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  copyBucket,
  getRelativeRowId,
  LAST,
  listNamedRows,
  listVerdicts,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
  saveExport,
} from "./command-setup.ts";

const log = useLog({ inMemory: true });

/** Seals three of four past days, and returns a directory with a copy of the sink. */
async function createOldCopy() {
  await log.seedDays(getRelativeDay(-9), 6, { days: 4 });
  await log.sealThrough(getRelativeDay(-7));
  return copyBucket(log);
}

test("a copy of the bucket has no rows, so it passes only as seals, and says so", async () => {
  const directory = await createOldCopy();
  expect(await runJsonAsOwner(log, ["verify", "--from", directory])).toMatchObject({
    code: 2,
    verdicts: { unchecked: 3 },
  });
  const { code, stdout } = await runCli(["verify", "--from", directory, "--seals-only", "--key", log.key.publicKey]);
  expect(code).toBe(0);
  expect(stdout).toContain(`${getRelativeDay(-9)} to ${getRelativeDay(-7)} (UTC), where the copy ends`);
  expect(stdout).toMatch(/^Rows checked +none/m);
  expect(stdout).toContain("OK: 3 seals signed and linked. No row was checked.");
  expect(stdout).not.toContain("intact");

  rmSync(join(directory, `seals/${getRelativeDay(-7)}.note`));
  const shortened = await runJsonAsOwner(log, ["verify", "--from", directory, "--seals-only"]);
  expect(listVerdicts(shortened)).toEqual(["unchecked", "unchecked", "missing"]);
  expect(await runAsOwner(log, ["verify", "--from", join(directory, "typo")])).toMatchObject({ code: 2, stdout: "" });
});

test("an export passes after an editor has saved it, and not with a row planted out of sort order", async () => {
  const directory = await createOldCopy();
  const verifyExport = async (edit) =>
    runJsonAsOwner(log, ["verify", "--from", directory, "--rows", await saveExport(log, {}, edit)]);
  expect(await verifyExport((text) => `\ufeff${text.trimEnd().replaceAll("\n", "\r\n")}`)).toMatchObject({
    code: 0,
    rowsChecked: 18,
    reason: `18 rows as sealed. Not checked: 6 rows of the export, outside the period's sealed days. The copy ends on ${getRelativeDay(-7)}, and later seals are due.`,
  });
  const planted = JSON.stringify([
    "planted",
    `${getRelativeDay(-8)}T10:00:00.000Z`,
    "a",
    "b",
    null,
    null,
    null,
    null,
    null,
  ]);
  expect(await verifyExport((text) => text.replace(/(.*\n)$/, `${planted}\n$1`))).toMatchObject({
    code: 2,
    reason: expect.stringContaining("planted"),
  });
});

test("a file that is not a complete canonical export is rejected by name", async () => {
  const directory = await createOldCopy();
  const verifyRowsFile = async (path) => runAsOwner(log, ["verify", "--from", directory, "--rows", path]);
  expect(await verifyRowsFile(await saveExport(log, { format: "jsonl" }))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--format canonical"),
  });
  expect(await verifyRowsFile(await saveExport(log, {}, (text) => text.slice(0, -9)))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("incomplete"),
  });
});

test("an export of part of the period is compared with the days that the user names", async () => {
  const directory = await createOldCopy();
  const args = [
    "verify",
    "--from",
    directory,
    "--rows",
    await saveExport(log, { since: getRelativeDay(-8), until: `${getRelativeDay(-7)}T12:00:00Z` }),
  ];
  const withoutWindow = await runJsonAsOwner(log, args);
  expect(withoutWindow).toMatchObject({ code: 2, reason: expect.stringContaining("--since and --until") });
  expect(listVerdicts(withoutWindow)).toEqual(["unchecked", "intact", "unchecked"]);
  expect(
    await runJsonAsOwner(log, [...args, "--since", getRelativeDay(-8), "--until", getRelativeDay(-7)]),
  ).toMatchObject({
    code: 0,
    rowsChecked: 6,
  });
  expect(
    listNamedRows(await runJsonAsOwner(log, [...args, "--since", getRelativeDay(-8), "--until", getRelativeDay(-6)])),
  ).toEqual([4, 5].map((index) => `deleted ${getRelativeRowId(-7, index)}`));
});

test("trimmed days read expired, a day emptied by SQL does not, and an earlier export still verifies", async () => {
  await log.seedDays(getRelativeDay(-12), 6, { days: 11 });
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "9" });
  await log.sealThrough(getRelativeDay(-10));
  const earlier = await saveExport(log);
  const headless = await saveExport(log, {}, (text) => text.split("\n").slice(2).join("\n"));
  await log.runDailyAfter(LAST);
  expect((await log.readReport()).expiredBefore).toBe(getRelativeDay(-10));

  const directory = createTempDirectory();
  const mirrored = await runJsonAsOwner(log, ["mirror", directory, "--rows"]);
  expect(mirrored).toMatchObject({ code: 0, added: { seals: 11, rowDays: 9 }, trimmedDays: 2 });
  const verifyOffline = (...args) => runJsonAsOwner(log, ["verify", "--from", directory, ...args]);
  expect(await verifyOffline()).toMatchObject({ code: 0, verdicts: { expired: 2, intact: 9 } });
  expect(await verifyOffline("--rows", earlier)).toMatchObject({ code: 0, rowsChecked: 66, verdicts: { intact: 11 } });
  expect(await verifyOffline("--rows", headless)).toMatchObject({ code: 2, verdicts: { unchecked: 1, intact: 10 } });

  await log.runSql("DELETE FROM audit_log WHERE at < ?", getRelativeDay(-9));
  const live = await runJsonAsOwner(log, ["verify", ...SEALED]);
  expect(live.code).toBe(1);
  expect(listVerdicts(live).slice(0, 4)).toEqual(["expired", "expired", "tampered", "intact"]);
});
