import { expect, test } from "vitest";
import { copyBucket, listNamedRows, listVerdicts, runJsonAsOwner, saveExport } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1/keys.json";
import { useLog } from "../harness/use-log.ts";
import { exportRows, FIRST_RELEASE, loadFirstRelease, restoreLargeFingerprints } from "./first-release.ts";
import { getMarchDay, getMarchTime, readBucketDirectory } from "./frozen.ts";
import { verifyLog } from "./reference-verifier.ts";
import vectors from "./vectors/rows.json";

const VERDICTS = ["expired", "intact", "tampered", ...Array(7).fill("intact")];

const log = useLog();
const runCommand = (...args) => runJsonAsOwner(log, [...args, "--key", keys.publicKey]);

test("this release verifies the frozen log, and extends it", async () => {
  await loadFirstRelease(log);
  const frozen = await runCommand("verify", "--from", `${FIRST_RELEASE}/sink`, "--rows", await saveExport(log));
  expect(frozen).toMatchObject({
    code: 0,
    rowsChecked: 10_007,
    backfilledDays: 1,
    lateDays: 4,
    findings: { open: 0, acknowledged: 1 },
    retiredKeys: [{ key: keys.retiredKey, lastDay: getMarchDay(4) }],
  });
  expect(listVerdicts(frozen)).toEqual(VERDICTS);
  expect(listNamedRows(frozen)).toEqual(["deleted erased"]);

  expect(await log.runDailyAfter(getMarchDay(11))).toBeNull();
  expect(await log.readSeal(getMarchDay(11))).toMatchObject({ prev: frozen.head.seal, integrity: { entries: 2 } });
  // The acknowledgement has become an amendment, with its name and reason.
  expect(await log.readReport()).toMatchObject({ findings: [], acknowledged: [], expiredBefore: getMarchDay(2) });
  expect((await log.owner.witness()).acknowledged).toMatchObject([
    { acknowledged: { by: "owner", reason: "erasure request" } },
  ]);
  const extended = await log.verifyWindow({ until: getMarchDay(12) });
  expect([extended.ok, ...listVerdicts(extended)]).toEqual([true, ...VERDICTS, "intact"]);
});

test("a verifier written from the format page agrees with the product, down to the findings' ids", async () => {
  await loadFirstRelease(log);
  await restoreLargeFingerprints(log);
  const compareVerifiers = async () => {
    const referenceResult = verifyLog({
      sink: readBucketDirectory(await copyBucket(log)),
      exported: await exportRows(log),
      key: keys.publicKey,
      nowMs: Date.parse(getMarchTime(11, "07:00:00")),
    });
    const { ok, days } = await log.verifyWindow({ until: getMarchDay(11) });
    const summarizeFinding = ({ id, kind, rows }) => ({ id, kind, rows: rows.map((row) => row.id) });
    const productDays = days.map(({ day, verdict, findings }) => ({
      day,
      verdict,
      findings: findings.map(summarizeFinding),
    }));
    expect(referenceResult).toEqual({
      ok,
      days: [...productDays, { day: getMarchDay(11), verdict: "pending", findings: [] }],
      others: [],
    });
    return { ok, days };
  };
  expect((await compareVerifiers()).ok).toBe(true);

  await log.runSql(`UPDATE audit_log SET target = NULL WHERE id = 'plain-1';
    UPDATE audit_log SET actor = 'eve' WHERE id IN ('bulk-09999', 'rotated-1');
    DELETE FROM audit_log WHERE id = 'bulk-10000'`);
  await log.seedRows({ id: "backdated", at: "1999-01-01T00:00:00.000Z" });
  await log.sink.delete(`seals/${getMarchDay(7)}.note`, ...(await log.sink.list(`fingerprints/${getMarchDay(5)}`)));
  await log.sink.put(`seals/${getMarchDay(9)}.note`, await log.sink.get(`seals/${getMarchDay(8)}.note`));
  const { ok, days } = await compareVerifiers();
  expect(ok).toBe(false);
  expect(days.map(({ findings }) => findings.map(({ kind }) => kind).join())).toEqual(
    "inserted altered deleted altered,deleted unnamed - missing - broken -"
      .split(" ")
      .map((kinds) => kinds.replace("-", "")),
  );
});

test("the witness seals the vectors' rows to the vectors' hashes", async () => {
  const columns = ["id", "at", "actor", "action", "folder", "target", "occurredAt", "via", "detail"];
  const rows = vectors.rows.map(({ row }) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
  await log.seedRows(...rows.reverse());
  await log.sealThrough(getMarchDay(2));
  const { digest, fingerprints } = vectors;
  expect(await log.readSeal(getMarchDay(2))).toMatchObject({ digest, parts: [{ digest, fingerprints }] });
});
