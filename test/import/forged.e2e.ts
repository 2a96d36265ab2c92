import { join } from "node:path";
import { expect, test } from "vitest";
import { getRelativeRowId, LAST, runAsOwner } from "../commands/command-setup.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";

const log = useLog();
const MOVED_ID = getRelativeRowId(-3, 1);
const HONEST_ROW = JSON.stringify({ id: "forged-0", at: `${LAST}T09:00:00Z`, actor: "bo", action: "other.source" });

const importAsNew = (input, ...args) => runCli(["import", "-", "--as-new", ...args], { log, input });
const readRecordedActors = async () =>
  (await log.runSql("SELECT actor FROM audit_log WHERE occurred_at IS NOT NULL")).map(({ actor }) => actor);

/** Backdates `count` rows into a sealed day, moves one witnessed row, and returns the export of that state. */
async function exportIncident(count) {
  await log.seedDays(getRelativeDay(-3), 3);
  await log.sealThrough(LAST);
  const at = `${getRelativeDay(-3)}T05:00:00.000Z`;
  const detail = JSON.stringify({ text: '"'.repeat(8000) });
  await log.seedRows(
    ...Array.from({ length: count }, (_, n) => ({ id: `forged-${n}`, at, actor: "eve", detail: n ? null : detail })),
  );
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", at, MOVED_ID);
  return (await runAsOwner(log, ["export", "--format", "canonical"])).stdout;
}

test("--as-new rejects the forged rows that repair removed, and --rejects imports the others", async () => {
  const exported = await exportIncident(150);
  expect((await runAsOwner(log, ["repair", "--yes"])).code).toBe(0);
  for (const args of [[], ["--map", "id="]])
    expect(await importAsNew(exported, ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/line \d+.*was inserted or changed by tampering/),
    });
  expect(await readRecordedActors()).toEqual([]);

  const result = await importAsNew(
    `${exported}${HONEST_ROW.replace("forged-0", "b")}\n`,
    "--json",
    "--rejects",
    join(createTempDirectory(), "r"),
  );
  expect([result.code, JSON.parse(result.stdout)]).toMatchObject([1, { rejected: 151, sent: 1 }]);
  expect((await importAsNew(HONEST_ROW)).code).toBe(0);
  expect(await readRecordedActors()).toEqual(["bo", "bo"]);
});

test("--as-new rejects forged rows that the witness reported and SQL removed", async () => {
  const exported = await exportIncident(1);
  const witnessedAt = `${getRelativeDay(-3)}T00:00:00.000Z`;
  await log.owner.check({ day: getRelativeDay(-3) });
  await log.runSql("DELETE FROM audit_log WHERE actor = 'eve'");
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", witnessedAt, MOVED_ID);
  for (const _ of ["while the finding is open", "after it is resolved"]) {
    const result = await importAsNew(exported, "--json", "--rejects", join(createTempDirectory(), "r"));
    expect(JSON.parse(result.stdout)).toMatchObject({ rejected: 2, sent: 0 });
    await log.owner.check({ day: getRelativeDay(-3) });
  }
});
