import { beforeEach, describe, expect, test } from "vitest";
import { LAST, runAsOwner, runJsonAsOwner, SEALED } from "../commands/command-setup.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { addDays, getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  deleteRow,
  getDayWindow,
  getRowId,
  interleaveAtCall,
  isPut,
  listKinds,
  listNamedRows,
  resignNote,
  snapshotBuckets,
} from "../witness/direct-access.ts";
import { toTimestamp } from "../witness/stored-rows.ts";
import { acknowledgeAs, findLocationsOf, NAME, runHourlyAfter, seedDaysWithName } from "./erasure-setup.ts";

const log = useLog({ inMemory: true });
const FIRST = addDays(LAST, -1);
const checkAndGetStatus = async (date = LAST) =>
  (await log.owner.check({ day: FIRST, through: date })) && log.owner.witness();
const listSigners = (findings) => findings.map(({ acknowledged }) => acknowledged?.by);

describe("on sealed days", () => {
  beforeEach(async () => {
    await seedDaysWithName(log, FIRST, 2);
    await log.sealThrough(LAST);
  });

  test(
    "a second change names only the new rows, and each acceptance keeps its own name and reason",
    ON_WORKERD,
    async () => {
      await log.runSql("DELETE FROM audit_log WHERE actor = ?", NAME);
      await acknowledgeAs(log, [(await checkAndGetStatus()).findingsId, "ann"]);
      expect(await runHourlyAfter(log, LAST)).toBeNull();
      expect(await findLocationsOf(log, NAME)).toEqual([]);

      await deleteRow(log, getRowId(FIRST, 2));
      const { findings } = await checkAndGetStatus();
      expect(listNamedRows(findings)).toEqual([`deleted ${getRowId(FIRST, 2)}`]);
      await acknowledgeAs(log, [findings[0].id, "bob"]);
      expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
      const accepted = ["ann", "bob"].map((by) => ({ count: 1, acknowledged: { by, reason: `${by}'s reason` } }));
      expect(await log.verifyWindow(getDayWindow(FIRST))).toMatchObject({
        ok: true,
        days: [{ verdict: "tampered" }],
        findings: accepted,
      });
      expect((await log.readReport()).acknowledged).toEqual([]);
    },
  );

  test.each([
    ["deleted", 3, (id) => deleteRow(log, id)],
    ["altered", 4, (id) => alterRow(log, id)],
    ["inserted", 5, (id) => log.seedRows({ id: `${id}+`, at: toTimestamp(FIRST, "05:00") })],
  ])(
    "one of a part's findings, %s, is accepted alone: it joins no later one, and no repair undoes it",
    async (kind, rows, change) => {
      await change(getRowId(FIRST, 1));
      await (kind === "deleted" ? alterRow : deleteRow)(log, getRowId(FIRST, 2));
      await acknowledgeAs(log, [
        (await checkAndGetStatus()).findings.find((finding) => finding.kind === kind).id,
        "ann",
      ]);
      expect(await runHourlyAfter(log, LAST)).toBe("1 finding open.");
      await change(getRowId(FIRST, 3));
      expect(listNamedRows((await checkAndGetStatus()).findings)).toEqual(
        expect.not.arrayContaining([expect.stringContaining(getRowId(FIRST, 1))]),
      );
      expect((await runAsOwner(log, ["repair", "--yes"])).code).toBe(0);
      expect(await log.verifyWindow(getDayWindow(FIRST))).toMatchObject({
        ok: true,
        days: [{ rows }],
        findings: [{ kind, count: 1, acknowledged: { by: "ann" } }],
      });
    },
  );

  test("a moved row's one id covers both of its days, and pins it at the new one", async () => {
    await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", toTimestamp(LAST, "05:00"), getRowId(FIRST, 0));
    const { findings } = await checkAndGetStatus();
    expect(listKinds(findings)).toEqual(["moved"]);
    await acknowledgeAs(log, [findings[0].id, "ann"]);
    expect(await runHourlyAfter(log, LAST)).toBeNull();
    expect(await log.sink.list("amendments/")).toHaveLength(2);
    await alterRow(log, getRowId(FIRST, 0));
    expect((await checkAndGetStatus()).findings).toMatchObject([{ kind: "altered", day: LAST }]);
  });

  test("a run that races the amendment does not open the finding again", async () => {
    await deleteRow(log, getRowId(FIRST, 1));
    await acknowledgeAs(log, [(await checkAndGetStatus()).findingsId, "ann"]);
    const runs = [() => runHourlyAfter(log, LAST), () => log.runDailyAfter(LAST, "04:00:00")];
    expect(await interleaveAtCall(log, isPut("runs/"), ...runs)).toEqual([null, null]);
    expect(await log.owner.witness()).toMatchObject({ findings: [], acknowledged: [{ count: 1 }] });
  });

  test("a crash at any write of the accepting run is finished by the next", async () => {
    await log.runSql("DELETE FROM audit_log WHERE actor = ?", NAME);
    await acknowledgeAs(log, [(await checkAndGetStatus()).findingsId, "ann"]);
    const restoreBuckets = await snapshotBuckets(log);
    for (let allowedWrites = 0, remainingWrites = -1; remainingWrites < 0; allowedWrites++) {
      await restoreBuckets();
      remainingWrites = allowedWrites;
      await log.interceptCalls(({ op }) => {
        if (op === "put" || op === "delete") remainingWrites--;
        return remainingWrites < 0 ? { error: "crash" } : null;
      });
      await runHourlyAfter(log, LAST);
      await log.interceptCalls(null);
      expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
      expect([allowedWrites, await findLocationsOf(log, NAME)]).toEqual([allowedWrites, []]);
      expect(listSigners((await log.owner.witness()).acknowledged)).toEqual(["ann", "ann"]);
    }
  });

  const FUTURE = { id: "ahead", at: toTimestamp(getRelativeDay(30), "12:00") };
  const PINNED = [
    [
      "future row",
      () => log.seedRows(FUTURE),
      () => log.runSql("UPDATE audit_log SET action = 'pay' WHERE id = 'ahead'"),
    ],
    ["foreign object", () => log.sink.put("notes.txt", "one"), () => log.sink.put("notes.txt", "two")],
  ];

  test.each([
    ...PINNED,
    [
      "future row with an overlong id",
      () => log.seedRows({ ...FUTURE, id: "x".repeat(600) }),
      () => log.runSql("UPDATE audit_log SET action = 'pay' WHERE id LIKE 'xx%'"),
    ],
  ])("an acknowledged %s is a finding again once it is rewritten", async (_, plant, rewrite) => {
    await log.runSql("PRAGMA ignore_check_constraints = ON");
    await plant();
    await log.runSql("PRAGMA ignore_check_constraints = OFF");
    expect(await runHourlyAfter(log, LAST)).toBe("1 finding open.");
    await acknowledgeFindings(log, (await log.readReport()).findings[0].id);
    expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
    await rewrite();
    expect(await runHourlyAfter(log, LAST, "06:30:00")).toBe("1 finding open.");
  });

  test.each(PINNED)("a %s acknowledged by the first release stays so, and is pinned", async (_, plant, rewrite) => {
    await plant();
    await runHourlyAfter(log, LAST);
    // In that release, a finding's `id` was what is now its `subject`.
    const [{ subject: id, ...finding }] = (await log.readReport()).findings;
    const acknowledged = [
      { ...finding, id, acknowledged: { id, by: "ann", reason: "known", at: toTimestamp(LAST, "09:00") } },
    ];
    const [key] = await log.sink.list("runs/");
    const report = await resignNote(log, key, {
      findings: [],
      findingsId: null,
      notices: [],
      status: "ok",
      acknowledged,
    });
    for (const reportKey of [key, key.replace("runs", "spares")]) await log.sink.put(reportKey, report);
    const mirror = createTempDirectory();
    const commands = [
      ["verify", ...SEALED],
      ["mirror", mirror, "--rows"],
      ["verify", "--from", mirror],
    ];
    for (const args of commands) expect(await runJsonAsOwner(log, args)).toMatchObject({ code: 0 });
    expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
    expect(listSigners((await log.readReport()).acknowledged)).toEqual(["ann"]);
    await rewrite();
    expect(await runHourlyAfter(log, LAST, "06:30:00")).toBe("1 finding open.");
  });

  test("`verify` lists a repaired incident with its times, on a server and in a mirror, and passes", async () => {
    await alterRow(log, getRowId(FIRST, 0));
    await log.runDailyAfter(LAST, "04:00:00");
    await alterRow(log, getRowId(FIRST, 2));
    await log.runDailyAfter(LAST, "05:00:00");
    await log.runSql("UPDATE audit_log SET actor = 'user-' || substr(id, -1) WHERE actor = 'eve'");
    await log.runDailyAfter(LAST, "06:00:00");
    const [foundAt, mendedAt] = ["04:00", "06:00"].map((time) => toTimestamp(addDays(LAST), time));
    const mirror = createTempDirectory();
    await runAsOwner(log, ["mirror", mirror, "--rows"]);
    const mended = [{ kind: "altered", day: FIRST, count: 2, foundAt, mendedAt }];
    expect(await runJsonAsOwner(log, ["verify", "--from", mirror])).toMatchObject({ code: 0, mended });
    expect(await runAsOwner(log, ["verify", ...SEALED])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Found at ${foundAt}, and mended by ${mendedAt}.`),
    });
    expect((await runJsonAsOwner(log, ["verify", "--since", LAST, ...SEALED])).mended).toEqual([]);
  });

  test("an accepted finding is not listed as resolved", async () => {
    await alterRow(log, getRowId(FIRST, 0));
    await acknowledgeAs(log, [(await checkAndGetStatus()).findingsId, "ann"]);
    await runHourlyAfter(log, LAST);
    expect(await runJsonAsOwner(log, ["verify", ...SEALED])).toMatchObject({ code: 0, mended: [] });
  });
});

describe("an acknowledgement given before the day is sealed", () => {
  const runHourly = (time) => log.fireCron("hourly", toTimestamp(LAST, time));
  const fetchOpenFindings = async () => (await log.owner.witness()).findings.filter(({ kind }) => kind !== "missing");
  beforeEach(async () => {
    await log.sealThrough(FIRST);
    await log.seedRows(
      { id: "a", at: toTimestamp(LAST, "09:10"), actor: NAME },
      { id: "b", at: toTimestamp(LAST, "10:10") },
    );
    for (const time of ["09:20:00", "10:20:00"]) await log.fireCron("checkpoint", toTimestamp(LAST, time));
    await deleteRow(log, "a");
    await runHourly("10:21:00");
  });

  async function expectAccepted(...names) {
    const result = await log.verifyWindow(getDayWindow(LAST));
    expect([result.ok, listSigners(result.findings), await fetchOpenFindings()]).toEqual([true, names, []]);
    expect(await findLocationsOf(log, NAME)).toEqual([]);
  }

  test.each([
    ["an hourly run has signed it", () => runHourly("10:22:00")],
    ["the sealing run is the first to see it", () => {}],
  ])("holds after the seal, if %s", async (_, runBeforeSeal) => {
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "ann"]);
    await runBeforeSeal();
    expect(await log.runDailyAfter(LAST)).toBeNull();
    await expectAccepted("ann");
  });

  test("keeps its name beside another's", async () => {
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "ann"]);
    await deleteRow(log, "b");
    await runHourly("10:22:00");
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "bob"]);
    await runHourly("10:23:00");
    expect(await log.runDailyAfter(LAST)).toBeNull();
    await expectAccepted("ann; bob");
  });

  test("covers no later change, which names only its own row", async () => {
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "ann"]);
    await runHourly("10:22:00");
    await deleteRow(log, "b");
    expect(await log.runDailyAfter(LAST)).toBe("1 finding open.");
    expect(listNamedRows(await fetchOpenFindings())).toEqual(["deleted b"]);
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "bob"]);
    expect(await log.runDailyAfter(LAST, "04:00:00")).toBeNull();
    await expectAccepted("ann", "bob");
  });

  test("survives the failure of any one query of the sealing run", async () => {
    await acknowledgeAs(log, [(await fetchOpenFindings())[0].id, "ann"]);
    await runHourly("10:22:00");
    const restoreBuckets = await snapshotBuckets(log);
    for (let failing = 0, count = 1; count > failing - 1; failing++) {
      await restoreBuckets();
      count = 0;
      await log.interceptCalls(({ store }) => (store === "d1" && count++ === failing ? { error: "lost" } : null));
      await log.runDailyAfter(LAST);
      await log.interceptCalls(null);
      await log.fireCron("checkpoint", toTimestamp(addDays(LAST), "03:29:00"));
      expect([failing, await runHourlyAfter(log, LAST, "03:30:00")]).toEqual([failing, null]);
      await expectAccepted("ann");
    }
  });
});

test("a thousand amended days cost a daily run no more queries than clean ones, and do not swell its report", async () => {
  await seedDaysWithName(log, addDays(LAST, -1049), 1050);
  await log.sealThrough(LAST);
  const measureDailyRun = async (time) => {
    const { queries } = await log.measureUsage(async () => expect(await log.runDailyAfter(LAST, time)).toBeNull());
    return { queries, bytes: JSON.stringify(await log.readReport()).length };
  };
  // One run cannot seal so many days.
  await log.runDailyAfter(LAST, "03:30:00");
  const clean = await measureDailyRun("04:00:00");
  // The gaps would make a list of the amended days long.
  await log.runSql("DELETE FROM audit_log WHERE actor = ? AND unixepoch(at) / 86400 % 21 > 0", NAME);
  await log.runDailyAfter(LAST, "05:00:00");
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect(await runHourlyAfter(log, LAST, "05:30:00")).toBeNull();
  const amended = await measureDailyRun("07:00:00");
  expect((await log.readReport()).amendments.count).toBe(1000);
  expect(amended.queries).toBeLessThanOrEqual(clean.queries);
  expect(amended.bytes).toBeLessThan(clean.bytes + 1200);
});
