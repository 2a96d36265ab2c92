import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { copyBucket, runJsonAsOwner } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1/keys.json";
import { useLog } from "../harness/use-log.ts";
import { exportRows, loadFirstRelease, restoreLargeFingerprints } from "./first-release.ts";
import { getMarchDay, getMarchTime } from "./frozen.ts";
import { splitLines } from "./reference/rows.ts";

const log = useLog();

test("a log and a mirror of the first release continue with no finding, and old days get copies", async () => {
  await loadFirstRelease(log);
  await restoreLargeFingerprints(log);
  // That release's mirror held the sink's objects as they were, and a file for each day's rows.
  const mirror = await copyBucket(log, [2, 3, 4, 5, 6, 7, 8, 9, 10].map(getMarchDay));
  expect(await log.fireCron("checkpoint", getMarchTime(12, "02:59:00"))).toBeNull();
  expect(await log.runDailyAfter(getMarchDay(11))).toBeNull();
  expect(await log.readReport()).toMatchObject({ status: "ok", findings: [] });

  const copied = [];
  for (const key of await log.copies.list("rows/"))
    copied.push(...splitLines(gunzipSync(await log.copies.get(key)).toString()));
  expect(copied.sort()).toEqual(splitLines(await exportRows(log, { until: getMarchDay(12) })).sort());

  const runCommand = (...args) =>
    runJsonAsOwner(log, [...args, "--key", keys.publicKey], {}, { time: getMarchTime(12, "03:05:00") });
  const passed = { code: 0, findings: { open: 0, acknowledged: 1 } };
  expect(await runCommand("verify", "--mirror", mirror)).toMatchObject(passed);
  expect(await runCommand("mirror", mirror, "--rows")).toMatchObject({
    code: 0,
    added: { seals: 1, amendments: 1, rowDays: 1 },
  });
  expect(await runCommand("verify", "--from", mirror)).toMatchObject({ ...passed, head: { day: getMarchDay(11) } });
});
