import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  deleteRow,
  expectOneChain,
  getRowId,
  getSealKey,
  getWindowThrough,
  interleaveAtCall,
  isPut,
  listKinds,
  listNamedRows,
  listVerdicts,
  readNoticeCodes,
  sha256,
  snapshotBuckets,
} from "./direct-access.ts";
import { runWithNamedCalls } from "./fault-injection.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND, THIRD] = [-6, -5, -4].map(getRelativeDay);
const LOCKED = "put: The object is locked by the bucket policy. (10069)";

describe.each([
  ["the first run", null],
  ["a later run", FIRST],
])("%s", (_, sealedBefore) => {
  test("leaves a complete chain and no finding after any one of its calls fails", async () => {
    await log.seedDays(FIRST, 3, { days: 2 });
    await log.imposeLimits({ isLocked: true });
    await log.configureWitness({ WITNESS_SINCE: FIRST });
    if (sealedBefore) await log.runDailyAfter(sealedBefore);
    const date = sealedBefore ? SECOND : FIRST;
    const restoreBuckets = await snapshotBuckets(log);

    const runWithFaults = async (getFault) => {
      await restoreBuckets();
      return runWithNamedCalls(log, getFault, () => log.runDailyAfter(date));
    };
    const calls = [];
    expect(await runWithFaults((call) => void calls.push(call))).toBeNull();
    const puts = calls.flatMap((call) => /^put (\w+)/.exec(call)?.[1] ?? []);
    expect(puts.sort()).toEqual(["fingerprints", "rows", "runs", "seals", "spares"]);

    const outage = { error: "The store is down." };
    for (const failing of calls) {
      for (const fault of failing.startsWith("put")
        ? [outage, { ...outage, stored: true }, { error: LOCKED }]
        : [outage]) {
        const failure = await runWithFaults((call) => (call === failing ? fault : null));
        expect(failure, failing).toEqual(fault.stored ? null : expect.stringContaining(fault.error));
        expect(failure ?? "", failing).not.toContain("finding");
        expect(await log.runDailyAfter(date, "04:00:00"), failing).toBeNull();
        await expectOneChain(log, FIRST, date);
        expect((await log.readReport()).checked, failing).toMatchObject([{ from: FIRST, to: date }]);
        expect((await log.readSeal(date)).integrity.entries).toBe(3);
      }
    }
  });
});

test("a put that R2 fails with a retryable error is retried", async () => {
  let puts = 0;
  await log.interceptCalls((call) =>
    isPut("seals/")(call) && puts++ === 0 ? { error: "put: Try again. (10043)" } : null,
  );
  await log.sealThrough(FIRST);
  expect(puts).toBe(2);
});

test("other bytes under a fingerprints key are an error, are not replaced, and cost no seal", async () => {
  const key = `fingerprints/${FIRST}/${sha256("")}`;
  await log.sink.put(key, "conflict");
  await log.configureWitness({ WITNESS_SINCE: FIRST });
  expect(await log.runDailyAfter(FIRST)).toContain(`${key} already exists with other content`);
  expect([`${await log.sink.get(key)}`, (await log.verifyWindow(getWindowThrough(FIRST))).ok]).toEqual([
    "conflict",
    true,
  ]);
});

test("a run raises no alarm when its listing of seals is older than the report that it reads", async () => {
  await log.sealThrough(FIRST);
  await log.imposeLimits({ listLength: 1 });
  let lists = 0;
  // The sink is listed in the order of its keys, so this is the page after that of the seals.
  const listsReports = ({ op, key }) => op === "list" && key === "" && ++lists === 3;
  const runConcurrently = () => log.runDailyAfter(SECOND);
  expect(await interleaveAtCall(log, listsReports, runConcurrently, () => log.runDailyAfter(THIRD))).toEqual([
    null,
    null,
  ]);
});

describe("two racing runs", () => {
  const runConcurrently = (date) => log.runDailyAfter(date, "03:00:01");

  test.each([
    ["a seal", isPut("seals/"), false],
    ["a seal in a locked bucket", isPut("seals/"), true],
    ["the report", isPut("runs/"), false],
    ["the first D1 query", ({ store }) => store === "d1", false],
  ])("leave one chain and raise no alarm when they meet at %s", async (_, matches, isLocked) => {
    await log.seedDays(FIRST, 3, { days: 2 });
    await log.imposeLimits({ isLocked });
    await log.configureWitness({ WITNESS_SINCE: SECOND });
    expect(
      await interleaveAtCall(
        log,
        matches,
        () => runConcurrently(SECOND),
        () => log.runDailyAfter(SECOND),
      ),
    ).toEqual([null, null]);
    await expectOneChain(log, FIRST, SECOND);
    expect(await log.readReport()).toMatchObject({ run: 2, status: "ok" });
  });

  test("raise no alarm when one starts the chain just after the other found the bucket empty", async () => {
    await log.configureWitness({ WITNESS_SINCE: FIRST });
    const isD1Call = ({ store }) => store === "d1";
    expect(
      await interleaveAtCall(
        log,
        isD1Call,
        () => runConcurrently(FIRST),
        () => log.runDailyAfter(FIRST),
      ),
    ).toEqual([null, null]);
  });

  test("with differing rows leave the winner's seal, on which the loser builds", ON_WORKERD, async () => {
    await log.seedDays(FIRST, 3, { days: 3 });
    await log.sealThrough(FIRST);
    const sealMore = () => log.seedRows({ at: `${SECOND}T12:00:00.000Z` }).then(() => runConcurrently(SECOND));
    await interleaveAtCall(log, isPut("seals/"), sealMore, () => log.runDailyAfter(THIRD));
    await expectOneChain(log, FIRST, THIRD);
    expect(await log.verifyWindow(getWindowThrough(THIRD))).toMatchObject({
      ok: true,
      days: [{ rows: 3 }, { rows: 4 }, { rows: 3 }],
    });
  });

  test("that choose different first days leave the longer chain, and name the backdated row", async () => {
    await log.configureWitness({ WITNESS_SINCE: SECOND });
    await log.seedRows({ id: "old", at: `${FIRST}T12:00:00.000Z` });
    const startLater = async () => {
      await deleteRow(log, "old");
      await runConcurrently(SECOND);
      await log.seedRows({ id: "old", at: `${FIRST}T12:00:00.000Z` });
    };
    await interleaveAtCall(log, isPut("seals/"), startLater, () => log.runDailyAfter(SECOND));
    await log.runDailyAfter(THIRD);
    const result = await log.verifyWindow(getWindowThrough(THIRD));
    expect([listVerdicts(result), listNamedRows(result.findings)]).toEqual([
      ["broken", "tampered", "intact"],
      ["inserted old"],
    ]);
  });

  test("keep a finding that only the earlier to report saw", async () => {
    await log.seedDays(FIRST, 3);
    await log.sealThrough(FIRST);
    const alterAndRun = () => alterRow(log, getRowId(FIRST, 1)).then(() => runConcurrently(SECOND));
    await interleaveAtCall(log, isPut("runs/"), alterAndRun, () => log.runDailyAfter(SECOND));
    const { run, findings } = await log.readReport();
    expect([run, listNamedRows(findings)]).toEqual([3, [`altered ${getRowId(FIRST, 1)}`]]);
  });
});

describe("reports", () => {
  const listReportKeys = () => log.sink.list("runs/");
  const withSpares = (keys) => keys.flatMap((key) => [key, key.replace("runs/", "spares/")]);

  test("deleting the newest with its spare, or all of them, loses no finding on rows", async () => {
    await log.seedDays(FIRST, 3);
    await log.sealThrough(FIRST);
    await alterRow(log, getRowId(FIRST, 1));
    await log.runDailyAfter(SECOND);
    const { findings } = await log.readReport();
    for (const count of [1, 2]) {
      await log.sink.delete(...withSpares((await listReportKeys()).slice(0, count)));
      await log.runDailyAfter(THIRD);
      expect((await log.readReport()).findings).toEqual(findings);
      expect(await readNoticeCodes(log)).toEqual(expect.arrayContaining(["findings", "unreported"]));
    }
  });

  test("overwriting an older one is a finding at the next run, and stays one", async () => {
    await log.sealThrough(FIRST);
    for (let runWithFaults = 2; runWithFaults <= 10; runWithFaults++) await log.runDailyAfter(FIRST);
    const oldest = (await listReportKeys()).at(-1);
    await log.sink.put(oldest, "");
    for (const _ of [1, 2]) {
      await log.runDailyAfter(FIRST);
      expect((await log.readReport()).findings).toMatchObject([
        { kind: "foreign", message: expect.stringContaining(oldest) },
      ]);
    }
  });

  test("deleting an older one is a finding", async () => {
    await log.sealThrough(FIRST);
    await log.runDailyAfter(SECOND);
    await log.sink.delete((await listReportKeys())[1]);
    await log.runDailyAfter(THIRD);
    expect(listKinds((await log.readReport()).findings)).toEqual(["report-missing"]);
  });

  test("an edited one is not trusted, and is a finding until it is restored", async () => {
    await log.sealThrough(FIRST);
    await log.runDailyAfter(FIRST);
    const [key] = await listReportKeys();
    const bytes = await log.sink.get(key);
    await log.sink.put(key, bytes.toString().replace('"expiredBefore":null', `"expiredBefore":"${THIRD}"`));
    for (const date of [SECOND, THIRD]) {
      await log.runDailyAfter(date);
      const findings = [{ kind: "foreign", message: expect.stringContaining(key) }];
      expect(await log.readReport()).toMatchObject({ expiredBefore: null, findings });
    }
    await log.sink.put(key, bytes);
    expect(await log.runDailyAfter(THIRD)).toBeNull();
  });

  test("objects under names that the witness never uses are findings", async () => {
    await log.sealThrough(FIRST);
    await Promise.all(["seals/latest", "runs/0"].map((key) => log.sink.put(key, "")));
    await log.runDailyAfter(SECOND);
    expect(listKinds((await log.owner.witness()).findings)).toEqual(["foreign", "foreign"]);
  });

  test("a day whose seal and report were both removed is not sealed again", async () => {
    await log.sealThrough(FIRST);
    await log.runDailyAfter(SECOND);
    await log.sink.delete(getSealKey(SECOND), (await listReportKeys())[0]);
    await log.runDailyAfter(THIRD);
    expect(listKinds((await log.readReport()).findings)).toEqual(["missing", "report-missing"]);
    expect(await log.sink.get(getSealKey(SECOND))).toBeNull();
  });

  test("a day sealed again after the report's spare was removed too alerts as late", async () => {
    await log.sealThrough(FIRST);
    await log.runDailyAfter(SECOND);
    await log.sink.delete(getSealKey(SECOND), ...withSpares((await listReportKeys()).slice(0, 1)));
    await log.runDailyAfter(THIRD);
    expect(await readNoticeCodes(log)).toEqual(["late"]);
  });
});
