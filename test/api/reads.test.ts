import { describe, expect, test } from "vitest";
import { encodeKey } from "../../workers/contract/cursor.ts";
import {
  collectItems,
  EVENT,
  formatLines,
  listIds,
  readExport,
  readProblem,
  readStoredRows,
  sha256,
} from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();
const NO_ROWS = { entries: 0, oldest: null, newest: null, actors: 0, unattributed: 0 };
const formatAt = (time) => `2024-03-10T${time}Z`;
const fetchIds = async (query) => listIds((await log.owner.page({ order: "asc", ...query })).rows);

describe("paging", () => {
  test("gives each row once, in both orders and at any limit, with hundreds of rows to a millisecond", async () => {
    const events = Array.from({ length: 1001 }, (_, index) => ({ ...EVENT, target: String(index) }));
    await log.owner.record(events.slice(0, 1000));
    await log.owner.record(events.slice(1000));
    const stored = await readStoredRows(log);
    expect(new Set(stored.map((row) => row.at)).size).toBeLessThanOrEqual(2);
    for (const limit of [77, 500, 1000]) {
      expect(listIds(await collectItems(log.owner.rows({ order: "asc", limit })))).toEqual(listIds(stored));
      expect(listIds(await collectItems(log.owner.rows({ limit })))).toEqual(listIds(stored).reverse());
    }
    expect((await log.owner.page()).rows).toHaveLength(100);
  });

  test("has no empty last page, and stays inside its window a row at a time", async () => {
    const times = ["09:59:59.999", "10:00:00.000", "10:00:00.000", "10:59:59.999", "10:59:59.999", "11:00:00.000"];
    await log.seedRows(...times.map((time, index) => ({ id: `r${index}`, at: formatAt(time) })));
    const window = { since: formatAt("10:00:00"), until: formatAt("11:00:00") };
    expect(listIds(await collectItems(log.owner.rows({ ...window, limit: 1 })))).toEqual(["r4", "r3", "r2", "r1"]);
    expect(listIds(await collectItems(log.owner.rows({ ...window, limit: 1, order: "asc" })))).toEqual([
      "r1",
      "r2",
      "r3",
      "r4",
    ]);
    expect((await log.owner.page({ ...window, limit: 4 })).next).toBeNull();
  });

  test("continues past rows that direct SQL gave invalid UTF-8 or a detail that is not an object", async () => {
    await log.seedRows(
      { id: "a", at: formatAt("10:00:00.000"), detail: "{not json" },
      { id: "z", at: formatAt("10:00:01.000"), detail: "[".repeat(50_000) + "]".repeat(50_000) },
    );
    await log.runSql(
      `INSERT INTO audit_log (id, at, actor, action) VALUES
      (CAST(x'62fe' AS TEXT), ?1, 'fe', 'x'), (CAST(x'62ff' AS TEXT), ?1, 'ff', 'x')`,
      formatAt("10:00:00.000"),
    );
    const rows = await collectItems(log.owner.rows({ order: "asc", limit: 1 }));
    expect(rows.map((row) => row.actor)).toEqual(["ada", "fe", "ff", "ada"]);
    expect([rows[0].detail, typeof rows[3].detail]).toEqual(["{not json", "string"]);
    expect(await collectItems(log.owner.rows({ limit: 1 }))).toEqual(rows.reverse());
  });

  test("continues past keys too long for a URL, and skips nothing when such a row is then removed", async () => {
    const time = formatAt("10:00:00.000");
    await log.seedRows({ id: "a", at: time, actor: "1" }, { id: "z", at: time, actor: "4" });
    await log.runSql(
      `INSERT INTO audit_log (id, at, actor, action) VALUES (replace(hex(zeroblob(750000)), '0', 'm') || '1', ?1, '2', 'x'),
       (printf('%.*c2', 50000, 'm'), ?1, '2b', 'x'), ('b', printf('%s%.*c', ?1, 50000, 'é'), '5', 'x'), ('c', '2025', '6', 'x')`,
      time,
    );
    const actors = async (query) =>
      (await collectItems(log.owner.rows({ limit: 1, ...query }))).map((row) => row.actor);
    const inOrder = ["1", "2b", "2", "4", "5", "6"];
    expect([await actors({ order: "asc" }), await actors()]).toEqual([inOrder, inOrder.toReversed()]);
    const key = encodeKey([time, `${"m".repeat(1_500_000)}1`]);
    const exportActors = async (bounds) => (await readExport(log.owner, bounds)).match(/(?<="actor":")\w+/g);
    expect([await exportActors({ through: key }), await exportActors({ after: key })]).toEqual([
      inOrder.slice(0, 3),
      inOrder.slice(3),
    ]);

    const { next } = await log.owner.page({ limit: 4 });
    await log.runSql("DELETE FROM audit_log WHERE actor = '2'");
    expect(await actors({ cursor: next })).toEqual(["2b", "1"]);
  });
});

test("a window's bounds are dates or times at any offset, since inclusive and until exclusive", async () => {
  const times = [
    "2024-03-09T23:59:59.999Z",
    formatAt("00:00:00.000"),
    formatAt("10:00:00.000"),
    "2024-03-11T00:00:00.000Z",
  ];
  await log.seedRows(...times.map((time, index) => ({ id: "abcd"[index], at: time })));
  expect(await fetchIds({ since: "2024-03-10", until: "2024-03-11" })).toEqual(["b", "c"]);
  expect(await fetchIds({ since: "2024-03-10T12:00:00+02:00" })).toEqual(["c", "d"]);
  expect(await fetchIds({ until: "2024-03-10T04:30:00-05:30" })).toEqual(["a", "b"]);
  expect(await fetchIds({ since: formatAt("10:00:00.0001") })).toEqual(["d"]);
  expect(await fetchIds({ until: formatAt("10:00:00.0001") })).toEqual(["a", "b", "c"]);
  expect(await fetchIds({ since: "2024-03-10", until: "2024-03-10" })).toEqual([]);
  const unescaped = await log.sendRequest("/api/audit?order=asc&since=2024-03-10T12:00:00+02:00");
  expect(listIds((await unescaped.json()).rows)).toEqual(["c", "d"]);
});

test("filters match entire values as text, combine, and leave integrity as it is", async () => {
  await log.seedRows(
    ...[
      { id: "a", actor: "o'brien%", folder: "hr", target: "7", via: "tok_1" },
      { id: "b", actor: "o'brien", folder: "hr/pay", action: "note.delete", target: "07" },
      { id: "c", actor: "O'Brien", folder: "hr-old", action: "note.delete", target: "" },
    ].map((row) => ({ ...row, at: formatAt("10:00:00.000") })),
  );
  const { integrity } = await log.owner.page();
  for (const [filter, ids] of [
    [{ id: "b" }, ["b"]],
    [{ actor: "o'brien%" }, ["a"]],
    [{ actor: "' OR 1 --" }, []],
    [{ action: "note.delete" }, ["b", "c"]],
    [{ folder: "hr" }, ["a", "b"]],
    [{ folder: "h_" }, []],
    [{ target: "7" }, ["a"]],
    [{ target: "" }, ["c"]],
    [{ via: "tok_1" }, ["a"]],
    [{ folder: "hr", action: "note.delete" }, ["b"]],
  ]) {
    const page = await log.owner.page({ ...filter, order: "asc" });
    expect([listIds(page.rows), page.integrity], JSON.stringify(filter)).toEqual([ids, integrity]);
  }
});

describe("integrity", () => {
  test("is on every response, counted over the window", async () => {
    expect(await log.owner.page()).toEqual({ rows: [], next: null, integrity: NO_ROWS });
    const actors = ["ada", "[redacted]", "bob", "[redacted]", "ada"];
    await log.seedRows(...actors.map((actor, hour) => ({ actor, at: formatAt(`0${hour}:00:00.000`) })));
    const expected = {
      entries: 5,
      oldest: formatAt("00:00:00.000"),
      newest: formatAt("04:00:00.000"),
      actors: 3,
      unattributed: 2,
    };
    expect((await log.owner.page({ limit: 1 })).integrity).toEqual(expected);
    expect((await log.owner.page({ since: "2024-01-01" })).integrity).toEqual(expected);
    expect((await log.owner.page({ since: formatAt("02:00:00"), until: formatAt("04:00:00") })).integrity).toEqual({
      entries: 2,
      oldest: formatAt("02:00:00.000"),
      newest: formatAt("03:00:00.000"),
      actors: 2,
      unattributed: 1,
    });
    expect((await log.owner.page({ until: "2024-01-01" })).integrity).toEqual(NO_ROWS);
  });

  test("on a later page repeats the first page's block", async () => {
    await log.seedDays("2024-03-10", 5);
    const first = await log.owner.page({ limit: 2 });
    await log.owner.record(EVENT);
    expect((await log.owner.page({ limit: 2, cursor: first.next })).integrity).toEqual(first.integrity);
    expect((await log.owner.page({ limit: 2 })).integrity.entries).toBe(6);
  });
});

describe("digest", () => {
  test("covers 10,000 rows, is complete exactly when no row follows, and resumes with digestAfter", async () => {
    await log.seedDays("2024-03-10", 9999);
    const readDigest = async (query = {}) =>
      (await log.owner.page({ until: "2024-03-11", digest: true, limit: 1, ...query })).digest;
    const addRow = async (id) => {
      await log.seedRows({ id, at: formatAt("23:59:59.999") });
      return formatLines(await readStoredRows(log, `id = '${id}'`));
    };
    await log.seedRows({ at: "2024-03-11T00:00:00.000Z" });
    let exportActors = formatLines(await readStoredRows(log, "at < '2024-03-11'"));
    expect(await readDigest()).toEqual({ value: sha256(exportActors), rows: 9999, complete: true, next: null });
    exportActors += await addRow("x");
    expect(await readDigest()).toEqual({ value: sha256(exportActors), rows: 10_000, complete: true, next: null });
    const extraLine = await addRow("y");
    const capped = await readDigest();
    expect(capped).toEqual({ value: sha256(exportActors), rows: 10_000, complete: false, next: expect.any(String) });
    expect(await readDigest({ digestAfter: capped.next })).toEqual({
      value: sha256(extraLine),
      rows: 1,
      complete: true,
      next: null,
    });
  });

  test("of no rows is the hash of nothing, and is rejected with any filter", async () => {
    expect((await log.owner.page({ digest: true })).digest).toEqual({
      value: sha256(""),
      rows: 0,
      complete: true,
      next: null,
    });
    for (const filter of ["id", "actor", "action", "folder", "target", "via"]) {
      const problem = await readProblem(log.sendRequest(`/api/audit?digest=true&${filter}=x`));
      expect(problem).toMatchObject({ status: 400, field: "digest", detail: expect.stringContaining(filter) });
    }
  });
});
