import { expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { LAST, runAsOwner, runJsonAsOwner } from "../commands/command-setup.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { ORIGIN } from "../harness/log.ts";
import { useLog } from "../harness/use-log.ts";
import {
  getRowId,
  getWindowThrough,
  listKinds,
  listVerdicts,
  resignNote,
  snapshotRows,
} from "../witness/direct-access.ts";
import {
  BEFORE_TODAY,
  createErasureRequest,
  expectErased,
  FIRST,
  runHourlyAfter,
  sealAndRequestErasure,
  submitErasureRequests,
} from "./erasure-setup.ts";

const log = useLog({ inMemory: true });

test("amendments outlive their key, which can add none once it is retired", async () => {
  await sealAndRequestErasure(log);
  await runHourlyAfter(log, LAST);
  const mirror = createTempDirectory();
  await runAsOwner(log, ["mirror", mirror, "--rows"]);
  const key = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: key.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  expect(listVerdicts(await log.verifyWindow(getWindowThrough(LAST)))).toEqual(["intact", "intact"]);
  expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
  await log.configureWitness({ WITNESS_PREVIOUS_KEY: null });
  await expectErased(log);
  for (const args of [
    ["mirror", mirror, "--rows"],
    ["verify", "--from", mirror],
  ])
    expect(await runJsonAsOwner(log, [...args, "--key", key.publicKey])).toMatchObject({ code: 0 });

  // If trusted, this amendment would make the erased row valid again.
  const signed = `amendments/${FIRST}/0-1.note`;
  const { parts } = await log.readSeal(FIRST);
  const from = JSON.parse((await log.sink.get(signed)).toString().split("\n")[0]).parts[0].digest;
  await log.sink.put(`amendments/${FIRST}/0-2.note`, await resignNote(log, signed, { number: 2, from, parts }));
  expect((await log.verifyWindow(getWindowThrough(FIRST))).days).toMatchObject([{ rows: 3, erased: 1 }]);
  expect(await runHourlyAfter(log, LAST, "06:30:00")).toBe("1 finding open.");
  expect(listKinds((await log.readReport()).findings)).toEqual(["foreign"]);
});

test("a new amendment does not make up for a missing one", async () => {
  await sealAndRequestErasure(log);
  await snapshotRows(log);
  await runHourlyAfter(log, LAST);
  await log.sink.delete(`amendments/${FIRST}/0-1.note`);
  await log.runSql("INSERT INTO audit_log SELECT * FROM kept WHERE id = ?", getRowId(FIRST, 1));
  await submitErasureRequests(log, createErasureRequest({ target: "note-6" }, BEFORE_TODAY));
  for (const time of ["05:30:00", "06:30:00"]) await runHourlyAfter(log, LAST, time);
  expect((await log.readReport()).findings).toMatchObject([{ message: "The sink has lost 1 amendment." }]);
});
