import { beforeEach, describe, expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getSealKey,
  getWindowThrough,
  listKinds,
  listNamedRows,
  listVerdicts,
  resignNote,
  sha256,
} from "../witness/direct-access.ts";

const log = useLog({ inMemory: true });
const DAYS = [-9, -8, -7, -6, -5].map(getRelativeDay);
const KEYS = DAYS.map(getSealKey);
const LAST = DAYS[4];
const verifyAllDays = () => log.verifyWindow(getWindowThrough(LAST));

beforeEach(async () => {
  await log.seedDays(DAYS[0], 3, { days: 5 });
  await log.sealThrough(LAST);
});

const editObject = async (key, change) => log.sink.put(key, change((await log.sink.get(key)).toString()));
const resignObject = async (key, changes, privateKey) =>
  log.sink.put(key, await resignNote(log, key, changes, privateKey));
const OTHER_TIME = { sealedAt: `${getRelativeDay(-4)}T04:00:00.000Z` };

describe("seals", () => {
  test.each([
    ["the first is deleted", () => log.sink.delete(KEYS[0]), "missing intact intact intact intact"],
    ["two in a row are deleted", () => log.sink.delete(KEYS[1], KEYS[2]), "intact missing missing intact intact"],
    ["the newest is deleted", () => log.sink.delete(KEYS[4]), "intact intact intact intact missing"],
    ["all are deleted", () => log.sink.delete(...KEYS), "missing missing missing missing missing"],
    [
      "two are swapped",
      async () => {
        const [a, b] = await Promise.all([KEYS[1], KEYS[3]].map(log.sink.get));
        await Promise.all([log.sink.put(KEYS[1], b), log.sink.put(KEYS[3], a)]);
      },
      "intact broken intact broken intact",
    ],
    [
      "one is edited",
      () => editObject(KEYS[1], (note) => note.replace('"entries":3', '"entries":2')),
      "intact broken intact intact intact",
    ],
    [
      "the newest is unsigned",
      () => editObject(KEYS[4], (note) => note.split("\n")[0]),
      "intact intact intact intact broken",
    ],
    [
      "the newest is signed by another key",
      async () => resignObject(KEYS[4], {}, (await generateKey(ORIGIN)).privateKey),
      "intact intact intact intact broken",
    ],
    [
      "one is for another origin",
      () => resignObject(KEYS[2], { origin: "other.test" }),
      "intact intact broken intact intact",
    ],
    ["one is in a later format", () => resignObject(KEYS[2], { format: 2 }), "intact intact broken intact intact"],
    ["one is made again with the key", () => resignObject(KEYS[1], OTHER_TIME), "intact broken broken intact intact"],
    [
      "the newest is made again with the key",
      () => resignObject(KEYS[4], OTHER_TIME),
      "intact intact intact intact broken",
    ],
    [
      "the newest is another chain's",
      () => resignObject(KEYS[4], { firstDay: getRelativeDay(-20) }),
      "intact intact intact intact broken",
    ],
  ])("when %s, those days are named and the next seal follows the true head", async (_, damage, expected) => {
    const head = sha256(await log.sink.get(KEYS[4]));
    await damage();
    const result = await verifyAllDays();
    expect([result.ok, listVerdicts(result).join(" ")]).toEqual([false, expected]);

    expect(await log.runDailyAfter(getRelativeDay(-4))).toMatch(/^\d findings? open\.$/);
    expect(await log.readSeal(getRelativeDay(-4))).toMatchObject({ prev: head, firstDay: DAYS[0] });
    expect((await log.readReport()).findings.map(({ id }) => id)).toEqual(result.findings.map(({ id }) => id));
    expect(listVerdicts(await fetchWitnessDays(log, getWindowThrough(getRelativeDay(-4)))).join(" ")).toBe(
      `${expected} intact`,
    );
  });

  test("a seal that the next one contradicts fails alone in its window, with no other evidence", async () => {
    await resignObject(KEYS[1], OTHER_TIME);
    await log.sink.delete(KEYS[3]);
    expect(await log.verifyWindow(getDayWindow(DAYS[1]))).toMatchObject({ ok: false, days: [{ verdict: "broken" }] });
  });

  test("rows are still checked after a gap in the chain", async () => {
    await log.sink.delete(KEYS[1]);
    await alterRow(log, getRowId(DAYS[2], 1));
    expect(listVerdicts(await verifyAllDays())).toEqual(["intact", "missing", "tampered", "intact", "intact"]);
  });

  test("a seal planted on a future day is a finding and never a parent, even with the right key", async () => {
    const planted = {
      day: getRelativeDay(3),
      since: `${getRelativeDay(3)}T00:00:00.000Z`,
      until: `${getRelativeDay(4)}T00:00:00.000Z`,
    };
    await log.sink.put(getSealKey(getRelativeDay(3)), await resignNote(log, KEYS[4], planted));
    expect(await log.verifyWindow({ since: getRelativeDay(2) })).toMatchObject({
      ok: false,
      days: [{ verdict: "broken" }],
    });
    expect(await log.runDailyAfter(getRelativeDay(-4))).toBe("1 finding open.");
    expect(await log.owner.witness()).toMatchObject({
      head: { day: getRelativeDay(-4) },
      findings: [{ day: getRelativeDay(3) }],
    });
  });

  test("a foreign object under the next day's key stops sealing until it is deleted", async () => {
    await log.sink.put(getSealKey(getRelativeDay(-4)), "conflict");
    expect(await log.runDailyAfter(getRelativeDay(-3))).toContain(
      `${getSealKey(getRelativeDay(-4))} already exists and is not this chain's seal`,
    );
    expect(await log.readReport()).toMatchObject({
      head: { day: LAST },
      findings: [{ kind: "broken", day: getRelativeDay(-4) }],
    });
    await log.sink.delete(getSealKey(getRelativeDay(-4)));
    expect(await log.runDailyAfter(getRelativeDay(-3))).toBeNull();
  });

  test("due days with no seal are missing, and the status says overdue", async () => {
    expect(listVerdicts(await log.verifyWindow({ since: LAST, until: getRelativeDay(-2) }))).toEqual([
      "intact",
      "missing",
      "missing",
    ]);
    expect(await log.owner.witness()).toMatchObject({ overdue: true });
  });
});

test.each([
  ["missing", (key) => log.sink.delete(key)],
  ["edited", (key) => editObject(key, (lines) => lines.replace("0000001", "0000009"))],
])("with fingerprints %s the digest decides, and only a copy can name the rows", async (_, damage) => {
  const [key] = await log.sink.list(`fingerprints/${DAYS[1]}/`);
  await damage(key);
  expect((await verifyAllDays()).ok).toBe(true);
  await alterRow(log, getRowId(DAYS[1], 1));
  await alterRow(log, getRowId(DAYS[2], 1));
  expect(listNamedRows((await verifyAllDays()).findings)).toEqual(
    [1, 2].map((index) => `altered ${getRowId(DAYS[index], 1)}`),
  );
  await log.copies.delete(...(await log.copies.list(`rows/${DAYS[1]}/`)));
  const { ok, findings } = await verifyAllDays();
  expect([ok, listKinds(findings), listNamedRows(findings)]).toEqual([
    false,
    ["unnamed", "altered"],
    [`altered ${getRowId(DAYS[2], 1)}`],
  ]);
  expect(findings[0].message).toContain("cannot be named");
});

describe("what was not checked is not ok", () => {
  test.each([
    ["before the first seal", { until: DAYS[0] }, []],
    ["in the future", { since: getRelativeDay(2) }, []],
    ["of today alone", getDayWindow(getRelativeDay(0)), ["pending"]],
  ])("a window %s", async (_, window, expected) => {
    const result = await log.verifyWindow(window);
    expect([result.ok, listVerdicts(result)]).toEqual([false, expected]);
  });

  test("a window covers all of each day that it touches", async () => {
    await alterRow(log, getRowId(DAYS[1], 0));
    const result = await log.verifyWindow({ since: `${DAYS[1]}T23:00:00Z`, until: `${DAYS[3]}T02:00:00+02:00` });
    expect(listVerdicts(result)).toEqual(["tampered", "intact"]);
  });

  test("each D1 and R2 call that fails makes the response 503, with no verdict", async () => {
    await log.runSql("DELETE FROM audit_log WHERE id = ?", getRowId(DAYS[1], 0));
    let failing = 1;
    for (; ; failing++) {
      let calls = 0;
      await log.interceptCalls(() => (++calls === failing ? { error: "The store is down." } : null));
      const response = await log.sendRequest(`/api/verify?since=${DAYS[1]}&until=${DAYS[2]}`);
      const body = await response.json();
      if (calls < failing) break;
      expect([response.status, body.code], `call ${failing}`).toEqual([503, "unavailable"]);
    }
    expect(failing).toBeGreaterThan(8);
  });

  test.each(["d1", "r2"])("a run that cannot read %s fails with no finding", async (store) => {
    const isRead = (call) => call.store === store && (store === "d1" || call.key === KEYS[1]);
    await log.interceptCalls((call) => (isRead(call) ? { error: "The store is down." } : null));
    expect(await log.runDailyAfter(LAST, "04:00:00")).toContain("The store is down");
    expect(await log.readReport()).toMatchObject({
      findings: [],
      notices: [{ code: "error" }],
      checked: [{ from: DAYS[0], to: LAST, at: `${getRelativeDay(-4)}T03:00:00.000Z` }],
    });
  });
});

describe("GET /api/sink", ON_WORKERD, () => {
  test("pages list each object once, however short R2's own pages are", async () => {
    await log.imposeLimits({ listLength: 2 });
    const keys = [];
    let page = { next: undefined };
    while (page.next !== null) {
      page = await log.owner.sinkPage({ prefix: "seals/", limit: 3, cursor: page.next });
      keys.push(page.objects.map(({ key }) => key));
    }
    expect(keys).toEqual([KEYS.slice(0, 3), KEYS.slice(3)]);
  });

  test("an object comes back byte for byte, and an absent one is 404", async () => {
    const [key, bytes] = ["odd key/%2F?é", Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0, 13, 10])];
    await log.sink.put(key, bytes);
    expect((await log.owner.sinkPage({ prefix: "odd" })).objects).toMatchObject([{ key, size: 7 }]);
    expect(Buffer.from(await log.owner.sinkObject(key))).toEqual(bytes);
    expect(Buffer.from(await log.owner.sinkObject(KEYS[0]))).toEqual(await log.sink.get(KEYS[0]));
    expect((await log.sendRequest("/api/sink/seals/none.note")).status).toBe(404);
  });
});
