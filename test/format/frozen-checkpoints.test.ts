import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { listNamedRows, listVerdicts, runJsonAsOwner } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1-checkpoints/keys.json";
import { useAuthority } from "../harness/authority.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { useLog } from "../harness/use-log.ts";
import { getMarchDay, getMarchTime, loadFixture } from "./frozen.ts";

const FROZEN = resolve("test/fixtures/format-1-checkpoints");

const log = useLog();
const authority = useAuthority();

test("this release verifies the frozen log with checkpoints, and extends it", async () => {
  await loadFixture(log, FROZEN, { WITNESS_KEY: keys.current.privateKey, WITNESS_TIMESTAMP_URL: authority.url });
  const roots = join(createTempDirectory(), "roots.pem");
  writeFileSync(roots, readFileSync(`${FROZEN}/authority.pem`) + authority.root.pem);
  const verifyAt = (time) =>
    runJsonAsOwner(log, ["verify", "--key", keys.current.publicKey, "--timestamp-ca", roots], {}, { time });
  const frozen = await verifyAt(getMarchTime(5, "12:00:00"));
  expect(frozen).toMatchObject({
    code: 0,
    rowsChecked: 11,
    rowsErased: 2,
    findings: { open: 0, acknowledged: 1 },
    timestamps: { stamped: 3, backfilled: 1 },
    retiredKeys: [{ key: keys.retired.publicKey, lastDay: getMarchDay(4) }],
  });
  expect(listVerdicts(frozen)).toEqual(["intact", "intact", "tampered", "intact", "pending"]);
  expect(listNamedRows(frozen)).toEqual(["deleted accepted-1"]);

  // The seal is of the rows as first witnessed, so only the frozen checkpoints and copies can give it this row.
  await log.runSql("DELETE FROM audit_log WHERE id = 'retired-1'");
  expect(await log.fireCron("checkpoint", getMarchTime(6, "02:59:00"))).toBeNull();
  authority.time = getMarchTime(6, "03:00:05");
  await log.runDailyAfter(getMarchDay(5));
  expect(await log.readSeal(getMarchDay(5))).toMatchObject({ prev: frozen.head.seal, integrity: { entries: 7 } });
  expect((await log.readReport()).findings).toMatchObject([{ kind: "deleted", rows: [{ id: "retired-1" }] }]);

  await log.seedRows({ id: "retired-1", at: getMarchTime(5, "08:00:30") });
  expect(await log.runDailyAfter(getMarchDay(5), "03:01:00")).toBeNull();
  const extended = await verifyAt(getMarchTime(6, "03:05:00"));
  expect(extended).toMatchObject({ code: 0, rowsChecked: 12, timestamps: { stamped: 4 } });
  expect(listVerdicts(extended)).toEqual(["intact", "intact", "tampered", "intact", "intact", "pending"]);
});
