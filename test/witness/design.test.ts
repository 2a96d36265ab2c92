import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  fetchWitnessDays,
  getDayWindow,
  getSealKey,
  getWindowThrough,
  listNamedRows,
  sha256,
} from "./direct-access.ts";

// The consequences of sealing days instead of chaining rows.

const log = useLog({ inMemory: true });
const [FIRST, SECOND, THIRD] = [-6, -5, -4].map(getRelativeDay);
const toTimestamp = (time) => `${SECOND}T${time}:00.000Z`;
const ROWS = [
  { id: "b", at: toTimestamp("09:00"), actor: "ada", folder: "hr/pay" },
  { id: "a", at: toTimestamp("10:00"), actor: "[redacted]", folder: "no-rule" },
  { id: "c", at: toTimestamp("10:00"), actor: "ada", folder: null },
];
const formatLine = (row) =>
  `${JSON.stringify([row.id, row.at, row.actor, "note.update", row.folder, null, null, null, null])}\n`;

beforeEach(async () => {
  await log.seedRows(...ROWS.toReversed());
  await log.sendRequest("/api/folders", { method: "PUT", json: { path: "hr", posture: "private" } });
  await log.sealThrough(FIRST);
  await log.runDailyAfter(SECOND, "05:59:59");
});

test(
  "a seal covers every row whatever the folder rules, in an order set when reading, and chains days",
  ON_WORKERD,
  async () => {
    expect(await log.owner.folders()).toMatchObject([{ posture: "private" }]);
    const lines = ROWS.map(formatLine).join("");
    const fingerprints = ROWS.map(
      (row) => `${JSON.stringify([row.at, row.id, sha256(formatLine(row)).slice(0, 32)])}\n`,
    ).join("");
    const digest = sha256(lines);
    expect(await log.readSeal(SECOND)).toEqual({
      type: "seal",
      format: 1,
      origin: ORIGIN,
      day: SECOND,
      since: toTimestamp("00:00"),
      until: `${THIRD}T00:00:00.000Z`,
      sealedAt: `${THIRD}T05:59:59.000Z`,
      firstDay: FIRST,
      witnessSince: FIRST,
      retiredKeys: [],
      prev: sha256(await log.sink.get(getSealKey(FIRST))),
      digest,
      integrity: { entries: 3, oldest: toTimestamp("09:00"), newest: toTimestamp("10:00"), actors: 2, unattributed: 1 },
      parts: [
        { rows: 3, last: [toTimestamp("10:00"), "c"], digest, fingerprints: sha256(fingerprints), bytes: lines.length },
      ],
    });
    expect(`${await log.sink.get(`fingerprints/${SECOND}/${sha256(fingerprints)}`)}`).toBe(fingerprints);
    expect((await log.readSeal(FIRST)).parts).toMatchObject([{ rows: 0, last: null, digest: sha256("") }]);
    expect(await log.sink.list("runs/")).toEqual(["runs/9999999997.note", "runs/9999999998.note"]);
    expect((await log.readReport()).head).toEqual({
      day: SECOND,
      seal: sha256(await log.sink.get(getSealKey(SECOND))),
    });
  },
);

test("a change made before its day is sealed is not seen, and a seal is late from 06:00", async () => {
  await log.seedRows({ id: "early", at: `${THIRD}T10:00:00.000Z` });
  await alterRow(log, "early");
  expect(await log.runDailyAfter(THIRD, "06:00:00")).toBeNull();
  expect(await log.verifyWindow(getWindowThrough(THIRD))).toMatchObject({
    ok: true,
    days: [{}, { late: false }, { late: true }],
  });
});

test("a run writes nothing to the database, and the witness's routes read no row", ON_WORKERD, async () => {
  expect(await log.measureUsage(() => log.runDailyAfter(getRelativeDay(-3)))).toMatchObject({ rowsWritten: 0 });
  const statements = [];
  await log.interceptCalls(({ sql = [] }) => void statements.push(...sql));
  const [status, { days }] = await Promise.all([log.owner.witness(), fetchWitnessDays(log, getDayWindow(SECOND))]);
  await log.interceptCalls(null);
  expect([status.head.day, days[0].integrity.entries]).toEqual([getRelativeDay(-3), 3]);
  expect(statements.join()).not.toContain("FROM audit_log");
});

test.each(["verify", "witness/days"])("/api/%s names a bad window or cursor", async (route) => {
  for (const [query, field] of [
    ["since=2026-02-30", "since"],
    [`since=${THIRD}&until=${FIRST}`, "since"],
    ["cursor=abc", "cursor"],
  ]) {
    const response = await log.sendRequest(`/api/${route}?${query}`);
    expect([response.status, (await response.json()).detail]).toEqual([400, expect.stringContaining(field)]);
  }
});

test("rows that swap timestamps, and a truncated tail, are named", async () => {
  await log.seedRows({ id: "early", at: `${THIRD}T10:00:00.000Z` });
  await log.runDailyAfter(THIRD);
  await log.runSql(
    "UPDATE audit_log SET at = iif(id = 'a', ?, ?) WHERE id IN ('a', 'b')",
    toTimestamp("09:00"),
    toTimestamp("10:00"),
  );
  await log.runSql("DELETE FROM audit_log WHERE id = 'early'");
  expect(listNamedRows((await log.verifyWindow(getWindowThrough(THIRD))).findings)).toEqual([
    "altered a",
    "altered b",
    "deleted early",
  ]);
});
