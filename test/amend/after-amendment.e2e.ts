import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openServerChain } from "../../cli/sources/server-sink.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { planDays } from "../../sink/segments/day-plan.ts";
import { withCache } from "../../sink/storage/reader.ts";
import { getRelativeRowId, LAST, runAsOwner, runJsonAsOwner } from "../commands/command-setup.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, alterRow } from "../witness/direct-access.ts";
import {
  createErasureRequest,
  findLocationsOf,
  NAME,
  runHourlyAfter,
  seedDaysWithName,
  submitErasureRequests,
} from "./erasure-setup.ts";

// Files that were made before an amendment, and the memory that later checks use.

const log = useLog({ inMemory: true });

test("importing an old export as new rows leaves out the erased ones", async () => {
  await seedDaysWithName(log, getRelativeDay(-3), 2);
  await log.runSql("UPDATE audit_log SET id = ? WHERE id = ?", `aud_${crypto.randomUUID()}`, getRelativeRowId(-3, 1));
  await log.sealThrough(LAST);
  const { stdout: exported } = await runAsOwner(log, ["export", "--format", "jsonl"]);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }));
  await runHourlyAfter(log, LAST);
  const input = `${exported}${JSON.stringify({ at: `${LAST}T01:00:00Z`, actor: "bo", action: "x" })}\n`;
  expect(await runCli(["import", "-", "--as-new"], { log, input })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Sent 1 row.*Left out 8 rows/s),
  });
  expect(await findLocationsOf(log, NAME)).toEqual([]);
});

test("with their ids unmapped, the erased rows are still left out, and old rows about rules raise no alarm", async () => {
  await log.seedRows(...[NAME, "ada"].map((actor) => ({ at: `${LAST}T01:00:00.000Z`, actor })));
  await log.owner.putFolder({ path: "hr", posture: "private" });
  await log.sealThrough(LAST);
  const { stdout: input } = await runAsOwner(log, ["export", "--format", "canonical"]);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }));
  await runHourlyAfter(log, LAST);
  const { stdout } = await runCli(["import", "-", "--as-new", "--map", "id="], { log, input });
  expect(stdout).toMatch(/Sent 2 rows.*Left out 1 row/s);
  await log.owner.check({ day: LAST });
  expect([await findLocationsOf(log, NAME), (await log.readReport()).findings]).toEqual([[], []]);
});

test("an erasure is not done while the row has a copy on the unsealed day that it had been moved to", async () => {
  await seedDaysWithName(log, getRelativeDay(-3), 1);
  await log.sealThrough(getRelativeDay(-3));
  await log.runSql("UPDATE audit_log SET at = ? WHERE actor = ?", `${LAST}T01:00:00.000Z`, NAME);
  await log.fireCron("checkpoint", `${LAST}T04:00:00Z`);
  await runAsOwner(log, ["repair", "--yes"]);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }, { until: `${LAST}T00:00:00.000Z` }));
  await runHourlyAfter(log, getRelativeDay(-3));
  expect(await findLocationsOf(log, NAME)).toEqual([expect.stringContaining(`rows/${LAST}/`)]);
  expect((await log.owner.witness()).erasing).toHaveLength(1);
  expect(await log.runDailyAfter(LAST)).toBeNull();
  expect([await findLocationsOf(log, NAME), (await log.owner.witness()).erasing]).toEqual([[], []]);
});

test("a mirror that holds the rows from before an accepted change says that there was one", async () => {
  await log.seedDays(getRelativeDay(-3), 3, { days: 2 });
  await log.sealThrough(LAST);
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  await alterRow(log, getRelativeRowId(-3, 0));
  await log.runDailyAfter(LAST);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await runHourlyAfter(log, LAST);
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  expect(await runJsonAsOwner(log, ["verify", "--from", mirror])).toMatchObject({
    code: 0,
    reason: expect.stringContaining(`accepted changes on 1 day, the first being ${getRelativeDay(-3)}`),
  });
});

test("a check retains no erased row's name, and caches only a bounded size of amendments", async () => {
  await seedDaysWithName(log, getRelativeDay(-3), 2);
  await log.sealThrough(LAST);
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }));
  await runHourlyAfter(log, LAST);
  const chain = await openServerChain(log.owner, await parseVerifierKey(log.key.publicKey));
  const [plan] = await planDays(chain, [LAST]);
  expect(plan.segments[0].amendments).toMatchObject([{ erasure: { count: 1 } }]);
  expect(JSON.stringify(plan)).not.toContain(getRelativeRowId(-2, 1));

  const keys = await log.sink.list("amendments/");
  const requestedKeys = [];
  const countingReader = { read: (inputKeys) => requestedKeys.push(...inputKeys) && chain.sink.read(inputKeys) };
  const sink = withCache(countingReader, ["amendments/"], chain.objects.get(keys[0]).size);
  for (const key of [...keys, ...keys]) await sink.read([key]);
  expect(requestedKeys).toEqual([keys[0], keys[1], keys[1]]);
});

test("in an export from before an erasure, only the changed row is a finding, and not the erased ones", async () => {
  await seedDaysWithName(log, LAST, 1);
  await log.sealThrough(LAST);
  const file = `${createTempDirectory()}/rows.jsonl`;
  const { stdout } = await runAsOwner(log, ["export", "--format", "canonical"]);
  writeFileSync(file, stdout.replace("user-2", "eve"));
  await submitErasureRequests(log, createErasureRequest({ actor: NAME }));
  await runHourlyAfter(log, LAST);
  const { code, days } = await runJsonAsOwner(log, [
    "verify",
    "--rows",
    file,
    "--since",
    LAST,
    "--until",
    getRelativeDay(-1),
  ]);
  expect([code, days[0].findings]).toMatchObject([1, [{ kind: "altered", rows: [{ id: getRelativeRowId(-2, 2) }] }]]);
});
