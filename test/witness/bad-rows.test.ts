import * as fc from "fast-check";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  backdateFutureDay,
  buildRepeatSql,
  deleteRow,
  getDayWindow,
  getSealKey,
  getWindowThrough,
  listKinds,
  listNamedRows,
} from "./direct-access.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND, THIRD] = [-6, -5, -4].map(getRelativeDay);
const NOON = `'${SECOND}T12:00:00.000Z'`;
const LAST_MOMENT = `'${SECOND}T23:59:59.999Z'`;

/** Each value is an SQL expression. */
const insertRow = ({ id = "'bad'", at = NOON, actor = "'ada'", detail = "NULL" }) =>
  log.runSql(`INSERT INTO audit_log (id, at, actor, action, detail) VALUES (${id}, ${at}, ${actor}, 'x', ${detail})`);

test.each([
  ["a detail that is no JSON", { detail: "'{not json'" }, "bad"],
  ["an actor past its limit", { actor: buildRepeatSql(514, 97) }, "bad"],
  ["400 KB of control characters", { detail: buildRepeatSql(400_000, 1) }, "bad"],
  ["the widest row that D1 holds", { detail: buildRepeatSql(1_999_000, 34) }, "bad"],
  ["an id with the byte FF", { id: "CAST(x'62ff' AS TEXT)", at: LAST_MOMENT }, "b\ufffd"],
  ["an id with a NUL", { id: "'b' || char(0) || 'c'", at: LAST_MOMENT }, "b\0c"],
  ["an id of 400 KB", { id: buildRepeatSql(400_000, 1), at: LAST_MOMENT }, "\x01".repeat(64)],
  ["an empty id", { id: "''" }, ""],
  ["an hour 25", { at: `'${SECOND}T25:00:00.000Z'` }, "bad"],
  ["a time with no T", { at: `'${THIRD} 12:00:00'` }, "bad"],
  ["a time with the byte FF", { at: `'${SECOND}T' || CAST(x'ff' AS TEXT)` }, "bad"],
])(
  "a row with %s is sealed with its day and is a finding, and so is a change to it",
  ON_WORKERD,
  async (_, columns, id) => {
    await log.seedDays(FIRST, 4, { days: 2 });
    await log.sealThrough(FIRST);
    await insertRow(columns);
    expect(await log.runDailyAfter(SECOND)).toBe("1 finding open.");
    const { findings } = await log.readReport();
    expect([listNamedRows(findings), (await log.readSeal(SECOND)).integrity.entries]).toEqual([[`malformed ${id}`], 5]);
    expect((await log.sink.get(getSealKey(SECOND))).length).toBeLessThan(4000);

    await acknowledgeFindings(log, findings[0].id);
    expect(await log.runDailyAfter(THIRD)).toBeNull();
    await log.runSql("UPDATE audit_log SET action = 'y' WHERE action = 'x'");
    expect(listNamedRows((await log.verifyWindow(getDayWindow(SECOND))).findings)).toEqual([
      `altered ${id}`,
      `malformed ${id}`,
    ]);
  },
);

test("no row that the API accepts is a finding", ON_WORKERD, async () => {
  const unit = fc.constantFrom(...'a "\\/}\n\0\x7fé\u2028\ufeff\ufffd\uffff😀');
  const text = fc.oneof(
    fc.string({ unit, maxLength: 8 }).map((tail) => `a${tail}`),
    fc.constantFrom("x".repeat(512), "é".repeat(256), "😀".repeat(128)),
  );
  const detail = fc.oneof(
    fc.dictionary(fc.oneof(text, fc.constant("password")), text, { maxKeys: 3 }),
    // Redacting makes this one longer.
    fc.constantFrom({ a: "x".repeat(16_376) }, { token: "", a: "x".repeat(16_365) }, ' { "a" : 1e400 }\n'),
  );
  const ms = fc.oneof(fc.nat(86_399_999), fc.constantFrom(0, 86_399_999, 86_400_000));
  const at = ms.map((offset) => new Date(Date.parse(FIRST) + offset).toISOString());
  const row = fc.record({ at, actor: text, action: text, target: text, via: text, detail });
  const rows = await fc.sample(row, { seed: 9, numRuns: 40 });
  const ids = [" ", '"'.repeat(512), "\\", "~"];
  const results = await Promise.allSettled(
    rows.map((one, index) => log.owner.importRows([{ ...one, id: ids[index] }])),
  );
  const accepted = results.filter(({ status }) => status === "fulfilled").length;
  expect(accepted).toBeGreaterThan(15);

  await log.sealThrough(SECOND);
  const { ok, days } = await log.verifyWindow(getWindowThrough(SECOND));
  expect([ok, days[0].rows + days[1].rows]).toEqual([true, accepted]);
});

test("a row dated ahead, or with a time that sorts after now, is a finding until it is removed", async () => {
  await log.sealThrough(FIRST);
  await log.seedRows({ id: "ahead", at: `${getRelativeDay(9)}T00:00:00.000Z` }, { id: "timeless", at: "yesterday" });
  await log.owner.record({ actor: "ada", action: "note.update" });
  expect(await log.runDailyAfter(SECOND)).toBe("2 findings open.");
  expect(listNamedRows((await log.readReport()).findings)).toEqual(["future ahead", "future timeless"]);

  await backdateFutureDay(log, getRelativeDay(9), THIRD);
  await deleteRow(log, "timeless");
  await log.runDailyAfter(THIRD);
  expect(await log.readReport()).toMatchObject({ head: { day: THIRD }, findings: [{ rows: [{ id: "ahead" }] }] });
});

test("waiting does not clear the findings on the future rows that were too many to name", async () => {
  await log.sealThrough(FIRST);
  await log.seedDays(getRelativeDay(9), 130);
  await log.runDailyAfter(FIRST);
  await backdateFutureDay(log, getRelativeDay(9), SECOND);
  await log.runSql("DELETE FROM audit_log WHERE id IN (SELECT id FROM audit_log ORDER BY at, id LIMIT 110)");
  await log.runDailyAfter(SECOND);
  expect((await log.readReport()).findings).toMatchObject([{ kind: "future", count: 30 }]);
});

test.each([
  [
    'trigger "mute" was added',
    "CREATE TRIGGER mute BEFORE INSERT ON AUDIT_LOG BEGIN SELECT RAISE(IGNORE); END",
    "DROP TRIGGER mute",
  ],
  [
    'index "audit_log_by_actor" was removed',
    "DROP INDEX audit_log_by_actor",
    "CREATE INDEX audit_log_by_actor ON audit_log (actor, folder)",
  ],
  ['table "audit_log" was changed', "ALTER TABLE audit_log ADD note TEXT", "ALTER TABLE audit_log DROP note"],
])("it is a finding that the log's %s, until that is undone", async (message, change, undo) => {
  await log.seedDays(FIRST, 2, { days: 2 });
  await log.sealThrough(FIRST);
  await log.runSql(change);
  await log.runDailyAfter(SECOND);
  const findings = [{ kind: "schema", message: expect.stringContaining(message) }];
  expect(await log.readReport()).toMatchObject({ head: { day: SECOND }, findings });
  const fetchVerification = async () => (await log.sendRequest(`/api/verify?until=${SECOND}`)).json();
  expect(await fetchVerification()).toMatchObject({
    ok: false,
    days: [{ verdict: "intact" }],
    otherFindings: findings,
  });
  await log.runSql(undo);
  expect(await log.runDailyAfter(THIRD)).toBeNull();
  expect(await fetchVerification()).toMatchObject({ ok: true, otherFindings: [] });
});

test(
  "a table made again without its types and constraints is a finding, and its days are still sealed",
  ON_WORKERD,
  async () => {
    await log.seedDays(FIRST, 2, { days: 2 });
    await log.sealThrough(FIRST);
    await log.runSql(`CREATE TABLE loose (id, at, actor, action, folder, target, occurred_at, via, detail);
    INSERT INTO loose SELECT * FROM audit_log; DROP TABLE audit_log; ALTER TABLE loose RENAME TO audit_log`);
    await insertRow({ id: "'blob'", actor: "x'ffff'" });
    await insertRow({ id: "'number'", detail: "5" });
    await insertRow({ id: "7", at: LAST_MOMENT });
    await insertRow({ id: "NULL", at: LAST_MOMENT });
    await insertRow({ id: "x'ffff'", at: LAST_MOMENT });
    await insertRow({ id: "'blob time'", at: "x'07'" });
    await insertRow({ id: "'no time'", at: "NULL" });
    await log.runDailyAfter(SECOND);
    const { head, findings, notices } = await log.readReport();
    expect([head.day, notices.length, listKinds(findings)]).toEqual([
      SECOND,
      1,
      ["malformed", "future", "schema", "schema"],
    ]);
    expect((await log.readSeal(SECOND)).integrity.entries).toBe(7);
  },
);
