import { describe, expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { useLog } from "../harness/use-log.ts";
import {
  alterRow,
  expectOneChain,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getSealKey,
  getWindowThrough,
  isPut,
  listNamedRows,
  listVerdicts,
  readNoticeCodes,
  resignNote,
  sha256,
} from "./direct-access.ts";

const log = useLog({ inMemory: true });

test("missed daily runs are caught up in order and marked late, and a repeated run adds no seal", async () => {
  await log.seedDays(getRelativeDay(-9), 2, { days: 6 });
  await log.sealThrough(getRelativeDay(-8));
  const puts = [];
  await log.interceptCalls((call) => void (isPut("seals/")(call) && puts.push(call.key)));
  await log.runDailyAfter(getRelativeDay(-5));
  expect(await readNoticeCodes(log)).toEqual(["late"]);
  expect(await log.runDailyAfter(getRelativeDay(-5))).toBeNull();
  expect(await readNoticeCodes(log)).toEqual([]);
  expect(puts).toEqual([-7, -6, -5].map(getRelativeDay).map(getSealKey));
  await expectOneChain(log, getRelativeDay(-9), getRelativeDay(-5));

  for (const { days } of [
    await log.verifyWindow(getWindowThrough(getRelativeDay(-5))),
    await fetchWitnessDays(log, getWindowThrough(getRelativeDay(-5))),
  ]) {
    expect(days.map(({ backfilled, late }) => (backfilled ? "backfilled" : late ? "late" : "-")).join(" ")).toBe(
      "backfilled - late late -",
    );
  }
});

test("a day is sealed only an hour after it ends, and never ahead of the real clock", async () => {
  await log.sealThrough(getRelativeDay(-3));
  await log.runDailyAfter(getRelativeDay(-2), "00:59:59");
  expect((await log.readReport()).head.day).toBe(getRelativeDay(-3));
  await log.runDailyAfter(getRelativeDay(-2), "01:00:00");
  expect((await log.readReport()).head.day).toBe(getRelativeDay(-2));
  await log.runDailyAfter(getRelativeDay(5));
  expect(await log.sink.get(getSealKey(getRelativeDay(0)))).toBeNull();
  expect(await log.verifyWindow({ until: getRelativeDay(1) })).toMatchObject({ ok: true });
  expect(await log.owner.witness()).toMatchObject({ overdue: false });
});

test("the sink holds nothing of a row but its id and time, even when the row is a finding", async () => {
  const content = { actor: "SECRET", action: "SECRET", folder: "SECRET", target: "SECRET", via: "SECRET" };
  const row = (id, date, detail = '{"a":"SECRET"}') => ({ id, at: `${date}T10:00:00.000Z`, detail, ...content });
  await log.seedRows(row("sealed", getRelativeDay(-5)));
  await log.sealThrough(getRelativeDay(-5));
  await log.seedRows(
    row("inserted", getRelativeDay(-5)),
    row("malformed", getRelativeDay(-4), "SECRET"),
    row("future", getRelativeDay(9)),
  );
  await alterRow(log, "sealed", "SECRET 2");
  expect(await log.runDailyAfter(getRelativeDay(-4))).toBe("4 findings open.");
  const everything = (await Promise.all((await log.sink.list()).map(log.sink.get))).join();
  expect(everything).toContain('"id":"inserted"');
  expect(everything).not.toContain("SECRET");
});

describe("an empty bucket", () => {
  test("starts at WITNESS_SINCE when no row is older, ignoring an invalid timestamp", async () => {
    await log.seedRows({ at: `${getRelativeDay(-3)}T10:00:00.000Z` }, { at: "1999-99-99T00:00:00.000Z" });
    await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-4) });
    await log.runDailyAfter(getRelativeDay(-3));
    expect(await log.readSeal(getRelativeDay(-4))).toMatchObject({
      firstDay: getRelativeDay(-4),
      since: null,
      integrity: { entries: 1 },
    });
  });

  test("starts at most ten years back", async () => {
    await log.seedRows({ at: "1970-01-01T00:00:00.000Z" });
    await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-3), WITNESS_QUERY_BUDGET: "20" });
    await log.runDailyAfter(getRelativeDay(-3));
    expect(await log.readSeal(getRelativeDay(-2 - 3652))).toMatchObject({ since: null, integrity: { entries: 1 } });
  });

  test("is not restarted more than a week after WITNESS_SINCE, and its days read missing", async () => {
    await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-12) });
    expect(await log.runDailyAfter(getRelativeDay(-6))).toBeNull();
    await log.sink.delete(...(await log.sink.list()));
    expect(await log.runDailyAfter(getRelativeDay(-5))).toContain("The sink holds no chain");
    expect(await log.sink.list()).toEqual([]);
    expect(listVerdicts(await log.verifyWindow(getWindowThrough(getRelativeDay(-11))))).toEqual(["missing", "missing"]);
  });
});

test("a missing or mistyped setting, binding or migration is named, and nothing is sealed", async () => {
  const validSettings = { WITNESS_SINCE: getRelativeDay(-3), WITNESS_KEY: log.key.privateKey };
  const runWithSettings = async (settings) => {
    await log.reset();
    await log.configureWitness({ ...validSettings, ...settings });
    const failure = await log.runDailyAfter(getRelativeDay(-3));
    expect(await log.sink.list("seals/")).toEqual([]);
    return failure;
  };
  expect(await runWithSettings({ WITNESS_SINCE: null })).toContain("WITNESS_SINCE is not set");
  expect(await runWithSettings({ WITNESS_SINCE: "2026-02-30" })).toContain("WITNESS_SINCE must be");
  expect(await runWithSettings({ DB: null })).toContain("The D1 binding DB is missing");
  const truncatedKeyError = await runWithSettings({ WITNESS_KEY: log.key.privateKey.slice(0, -4) });
  expect(truncatedKeyError).toContain("WITNESS_KEY is not a signing key");
  expect(truncatedKeyError).not.toContain(log.key.privateKey.slice(-30, -10));
  for (const name of ["WITNESS_KEY", "SINK"]) {
    expect(await runWithSettings({ [name]: null })).toMatch(new RegExp(`${name} is (not set|missing)`));
    await expect(log.verifyWindow()).rejects.toMatchObject({
      code: "not_configured",
      message: expect.stringContaining(name),
    });
  }
  await log.reset();
  await log.configureWitness(validSettings);
  await log.runSql("DROP TABLE audit_log");
  expect(await log.runDailyAfter(getRelativeDay(-3))).toContain("The table audit_log is missing. Apply the migrations");
});

describe("key rotation", () => {
  async function rotateKey(from) {
    const key = await generateKey(ORIGIN);
    await log.configureWitness({ WITNESS_KEY: key.privateKey, WITNESS_PREVIOUS_KEY: from?.publicKey ?? null });
    return key;
  }

  test("a new key signs nothing until the operator names the one it replaces", async () => {
    await log.sealThrough(getRelativeDay(-5));
    const before = await log.sink.list();
    await rotateKey(null);
    expect(await log.runDailyAfter(getRelativeDay(-4))).toContain("set WITNESS_PREVIOUS_KEY");
    expect(await log.sink.list()).toEqual(before);
  });

  test("a range across rotations verifies with the newest key alone", async () => {
    await log.seedDays(getRelativeDay(-6), 2, { days: 4 });
    await log.sealThrough(getRelativeDay(-6));
    const second = await rotateKey(log.key);
    expect((await log.verifyWindow(getWindowThrough(getRelativeDay(-6)))).ok).toBe(true);
    expect(await log.runDailyAfter(getRelativeDay(-5))).toBeNull();
    const third = await rotateKey(second);
    expect(await log.runDailyAfter(getRelativeDay(-5), "04:00:00")).toBeNull();
    await log.configureWitness({ WITNESS_PREVIOUS_KEY: null });
    expect(await log.runDailyAfter(getRelativeDay(-4))).toBeNull();

    expect(await log.verifyWindow(getWindowThrough(getRelativeDay(-4)))).toMatchObject({
      ok: true,
      days: { length: 3 },
    });
    expect((await log.owner.witness()).keys).toMatchObject({
      current: third.publicKey,
      retired: [
        { key: log.key.publicKey, lastDay: getRelativeDay(-6) },
        { key: second.publicKey, lastDay: getRelativeDay(-5) },
      ],
    });
    await expectOneChain(log, getRelativeDay(-6), getRelativeDay(-4));
  });

  test("a retired key can sign neither a later day nor a later report", async () => {
    await log.seedDays(getRelativeDay(-6), 2);
    await log.sealThrough(getRelativeDay(-6));
    await rotateKey(log.key);
    await log.runDailyAfter(getRelativeDay(-5));
    const [report] = await log.sink.list("runs/");
    const window = { since: `${getRelativeDay(-4)}T00:00:00.000Z`, until: `${getRelativeDay(-3)}T00:00:00.000Z` };
    const next = {
      day: getRelativeDay(-4),
      ...window,
      prev: sha256(await log.sink.get(getSealKey(getRelativeDay(-5)))),
    };
    await log.sink.put(getSealKey(getRelativeDay(-4)), await resignNote(log, getSealKey(getRelativeDay(-5)), next));
    await log.sink.put(
      "runs/9999999996.note",
      await resignNote(log, report, { run: 3, expiredBefore: getRelativeDay(-5) }),
    );
    await log.runSql("DELETE FROM audit_log");

    const result = await log.verifyWindow(getWindowThrough(getRelativeDay(-4)));
    expect(listVerdicts(result)).toEqual(["tampered", "intact", "broken"]);
    expect(result.findings[1].message).toContain("retired");
    for (const time of ["04:00:00", "05:00:00"]) {
      await log.runDailyAfter(getRelativeDay(-5), time);
      expect((await log.readReport()).findings.map(({ kind }) => kind)).toEqual(["deleted", "broken", "foreign"]);
    }
  });

  test("open findings outlast two rotations whose runs stop before their reports", async () => {
    await log.seedDays(getRelativeDay(-6), 2);
    await log.sealThrough(getRelativeDay(-6));
    await alterRow(log, getRowId(getRelativeDay(-6), 0));
    await log.runDailyAfter(getRelativeDay(-6));
    await log.interceptCalls((call) => (isPut("runs/")(call) ? { error: "lost" } : null));
    const second = await rotateKey(log.key);
    await log.runDailyAfter(getRelativeDay(-5));
    await rotateKey(second);
    await log.runDailyAfter(getRelativeDay(-4));
    const status = await log.owner.witness();
    expect([status.head.day, listNamedRows(status.findings)]).toEqual([
      getRelativeDay(-4),
      [`altered ${getRowId(getRelativeDay(-6), 0)}`],
    ]);
    const { verdict, days } = await (
      await log.sendRequest(`/api/verify?${new URLSearchParams(getDayWindow(getRelativeDay(-5)))}`)
    ).json();
    expect([verdict.reasons.map(({ code }) => code), listVerdicts({ days })]).toEqual([["unreported"], ["intact"]]);
  });
});
