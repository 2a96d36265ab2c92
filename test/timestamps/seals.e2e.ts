import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import {
  createErasureRequest,
  NAME,
  runHourlyAfter,
  seedDaysWithName,
  submitErasureRequests,
} from "../amend/erasure-setup.ts";
import { LAST, runAsOwner, runJsonAsOwner, SEALED } from "../commands/command-setup.ts";
import { useAuthority } from "../harness/authority.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { addDays } from "../harness/days.ts";
import { parseNoteBody } from "../harness/log.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  getDayWindow,
  getRowId,
  getSealKey,
  readNoticeCodes,
  resignNote,
  sha256,
} from "../witness/direct-access.ts";

const log = useLog({ inMemory: true });
const authority = useAuthority();
const [HISTORY, FIRST, SECOND, THIRD] = [-4, -3, -2, -1].map((offset) => addDays(LAST, offset));
const getTimestampKey = (date) => `timestamps/${date}.tsr`;
const runVerify = (...args) =>
  runJsonAsOwner(log, ["verify", ...SEALED, "--timestamp-ca", authority.rootFile, ...args]);
const listFailingDays = ({ days }) => days.flatMap(({ day, failing }) => (failing ? day : []));

/** Runs the daily run after `date`, with the authority's clock set to match. */
function runDaily(date) {
  authority.time = `${addDays(date)}T03:00:05Z`;
  return log.runDailyAfter(date);
}

/** Makes the next request time out after 200 ms instead of 10 s. */
function shortenNextTimeout() {
  const createSignal = AbortSignal.timeout;
  const spy = vi.spyOn(AbortSignal, "timeout").mockImplementationOnce((timeoutMs) => createSignal(timeoutMs / 50));
  onTestFinished(() => spy.mockRestore());
}

beforeEach(async () => {
  await seedDaysWithName(log, HISTORY, 5);
  await log.configureWitness({ WITNESS_SINCE: FIRST, WITNESS_TIMESTAMP_URL: authority.url });
});

test("openssl accepts a mirror's timestamp for its seal alone, and only a hash was sent", ON_WORKERD, async () => {
  expect(await log.runDailyAfter(FIRST)).toBeNull();
  const mirror = createTempDirectory();
  expect((await runJsonAsOwner(log, ["mirror", mirror])).added.timestamps).toBe(1);
  const verifyTimestamp = (date) =>
    authority.openssl(
      `ts -verify -data ${join(mirror, getSealKey(date))} -in ${join(mirror, getTimestampKey(FIRST))} -CAfile ${authority.rootFile}`,
    );
  expect(verifyTimestamp(FIRST).toString()).toBe("Verification: OK\n");
  expect(() => verifyTimestamp(HISTORY)).toThrow(/message imprint mismatch/);
  expect(authority.requests.map(({ query }) => query.length < 80)).toEqual([true]);
});

test.each(["hangs", "fails", "babbles", "otherHash", "badSignature"])(
  "an authority with the fault %s costs no seal, and an hourly run tries again",
  async (lie) => {
    authority.lie = lie;
    if (lie === "hangs") shortenNextTimeout();
    expect(await runDaily(FIRST)).toBeNull();
    expect([(await log.readSeal(FIRST)).day, await log.sink.list("timestamps/"), await readNoticeCodes(log)]).toEqual([
      FIRST,
      [],
      [],
    ]);
    Object.assign(authority, { lie: null, time: null });
    expect(await runHourlyAfter(log, FIRST)).toBeNull();
    expect([await log.sink.list("timestamps/"), (await log.readReport()).unstampedSince]).toEqual([
      [getTimestampKey(FIRST)],
      null,
    ]);
  },
);

test("a day without a timestamp alerts", async () => {
  authority.lie = "fails";
  for (const date of [FIRST, SECOND]) await runDaily(date);
  expect(await readNoticeCodes(log)).toEqual(["unstamped"]);
});

describe("verify --timestamp-ca", () => {
  beforeEach(async () => {
    for (const date of [FIRST, SECOND, THIRD, LAST]) expect(await runDaily(date)).toBeNull();
  });

  test("passes on a server and in a mirror, lists history apart, and takes the next seal's timestamp", async () => {
    await log.sink.delete(getTimestampKey(SECOND));
    const mirror = createTempDirectory();
    await runAsOwner(log, ["mirror", mirror, "--rows"]);
    for (const source of [[], ["--from", mirror]])
      expect(await runVerify(...source)).toMatchObject({ code: 0, timestamps: { stamped: 4, backfilled: 1 } });
  });

  test("fails deleted, swapped and self-signed timestamps, and a signer without the usage", async () => {
    const hash = sha256(await log.sink.get(getSealKey(LAST)));
    const createTimestamp = (certificate) => authority.stamp(hash, { signer: authority.issue(certificate) });
    for (const [bytes, expectedError] of [
      [null, "is not there"],
      [await log.sink.get(getTimestampKey(THIRD)), "is for another seal"],
      [createTimestamp({ issuer: null }), "has no chain to a trusted authority"],
      [createTimestamp({ extensions: "extendedKeyUsage = serverAuth" }), "is not for time-stamping"],
    ]) {
      await (bytes ? log.sink.put(getTimestampKey(LAST), bytes) : log.sink.delete(getTimestampKey(LAST)));
      const result = await runVerify();
      expect([result.code, listFailingDays(result)]).toEqual([1, [LAST]]);
      expect(result.days.at(-1).findings).toMatchObject([
        { kind: "unstamped", message: expect.stringContaining(expectedError) },
      ]);
    }
  });

  /** Alters a row and seals again from `date`. Returns the exit code of `verify` without --timestamp-ca. */
  async function resealFrom(date, runWitness) {
    await alterRow(log, getRowId(date, 0));
    const isLater = (key) => /^(runs|spares)/.test(key) || key.split("/")[1].slice(0, 10) >= date;
    await log.sink.delete(...(await log.sink.list()).filter(isLater));
    await log.copies.delete(...(await log.copies.list()));
    authority.time = null;
    await runWitness();
    return (await runJsonAsOwner(log, ["verify", ...SEALED])).code;
  }

  test("fails a history that was sealed again after its seals and reports were deleted", async () => {
    expect(await resealFrom(SECOND, () => log.runDailyAfter(LAST))).toBe(0);
    const result = await runVerify();
    expect([result.code, listFailingDays(result)]).toEqual([1, expect.arrayContaining([SECOND, THIRD])]);
  });

  test("fails days that the stolen key has rewritten and calls backfilled", async () => {
    const code = await resealFrom(SECOND, async () => {
      // The witness takes its start from the newest seal, so only that one is forged by hand.
      await log.runDailyAfter(SECOND);
      await log.sink.put(
        getSealKey(SECOND),
        await resignNote(log, getSealKey(SECOND), { witnessSince: addDays(LAST) }),
      );
      await log.sink.delete(
        getTimestampKey(SECOND),
        ...(await log.sink.list()).filter((key) => /^(runs|spares)/.test(key)),
      );
      await log.runDailyAfter(LAST);
    });
    const result = await runVerify();
    expect([code, result.code, listFailingDays(result)]).toEqual([0, 1, expect.arrayContaining([SECOND, THIRD])]);
  });

  test("passes a valid erasure, and fails rows that the stolen key has rewritten in a forged erasure", async () => {
    const mirror = createTempDirectory();
    await runAsOwner(log, ["mirror", mirror, "--rows"]);
    await submitErasureRequests(log, createErasureRequest({ actor: NAME }));
    await runHourlyAfter(log, LAST);
    expect(await runVerify()).toMatchObject({ code: 0, rowsErased: 5 });

    await alterRow(log, getRowId(FIRST, 0));
    const lines = await (
      await log.sendRequest(`/api/audit/export?${new URLSearchParams({ format: "canonical", ...getDayWindow(FIRST) })}`)
    ).text();
    const key = `amendments/${FIRST}/0-1.note`;
    const amendment = parseNoteBody(await log.sink.get(key));
    const parts = [{ ...amendment.parts[0], digest: sha256(lines) }];
    await log.sink.put(key, await resignNote(log, key, { parts }));
    for (const result of [await runVerify(), await runJsonAsOwner(log, ["verify", ...SEALED, "--mirror", mirror])]) {
      expect([result.code, listFailingDays(result)]).toEqual([1, [FIRST]]);
      expect(result.days[1]).toMatchObject({ verdict: "tampered", findings: [{ rows: [{ id: getRowId(FIRST, 0) }] }] });
    }
    expect(await runJsonAsOwner(log, ["mirror", mirror, "--apply-erasures"])).toMatchObject({
      code: 1,
      erased: { kept: 1 },
    });

    // An acceptance that names no finding does not make the day intact either.
    await log.sink.put(key, await resignNote(log, key, { kind: "accepted", erasure: undefined }));
    expect(listFailingDays(await runVerify())).toEqual([FIRST]);
  });
});
