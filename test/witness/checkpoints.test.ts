import { gzipSync } from "node:zlib";
import { beforeEach, describe, expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { useWebhookReceiver } from "../harness/posts.ts";
import { useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  deleteRow,
  getDayWindow,
  getWindowThrough,
  interleaveAtCall,
  isPut,
  listKinds,
  listNamedRows,
  resignNote,
  sha256,
} from "./direct-access.ts";
import { readCanonicalLines, readCheckpoints, readCopiedLines, toTimestamp } from "./stored-rows.ts";

const log = useLog({ inMemory: true });
const receiver = useWebhookReceiver();
const [BEFORE, DAY, NEXT] = [-5, -4, -3].map(getRelativeDay);
const runCheckpoint = (time, date = DAY) => log.fireCron("checkpoint", toTimestamp(date, time));
const runHourly = (time, date = DAY) => receiver.recordStatuses(() => log.fireCron("hourly", toTimestamp(date, time)));
/** Omits `missing` findings: by the real clock, the unsealed day's seal is overdue. */
const fetchFindings = async (window = getDayWindow(DAY)) =>
  (await log.verifyWindow(window)).findings.filter(({ kind }) => kind !== "missing");

let original = "";
beforeEach(async () => {
  await log.configureWitness(receiver.getSettings());
  await log.sealThrough(BEFORE);
  for (const [id, time] of [
    ["a", "09:00:05"],
    ["b", "09:00:55"],
    ["c", "10:29:30"],
  ]) {
    await log.seedRows({ id, at: toTimestamp(DAY, time) });
    await runCheckpoint(`${time.slice(0, 5)}:59`);
  }
  await runCheckpoint("10:30:00");
  original = await readCanonicalLines(log);
});

test("spans are contiguous from the start of the day, end ten seconds back and at midnight, and each names the one before", async () => {
  await runCheckpoint("10:30:00");
  await runCheckpoint("09:30:00");
  await runCheckpoint("00:05:00", NEXT);
  const checkpoints = await readCheckpoints(log);
  const ends = [
    toTimestamp(DAY, "09:00:49"),
    toTimestamp(DAY, "10:29:49"),
    toTimestamp(DAY, "10:29:50"),
    toTimestamp(NEXT, "00:00"),
    toTimestamp(NEXT, "00:04:50"),
  ];
  expect(checkpoints.map(({ since, until }) => [since, until])).toEqual(
    ends.map((end, index) => [ends[index - 1] ?? toTimestamp(DAY, "00:00"), end]),
  );
  const notes = await Promise.all((await log.copies.list("checkpoints/")).reverse().map(log.copies.get));
  expect(checkpoints.map(({ prev }) => prev)).toEqual([null, ...notes.slice(0, -1).map(sha256)]);
  expect(checkpoints.map(({ rows }) => rows)).toEqual([1, 2, 0, 0, 0]);
  expect(notes.join()).not.toContain('"ada"');
  expect((await readCopiedLines(log, `rows/${DAY}`)).split("\n").sort()).toEqual(original.split("\n").sort());
  expect((await log.owner.witness()).witnessedUntil).toBe(ends.at(-1));
});

test("an ordinary checkpoint takes one query and four calls to R2, and adds nothing to the sink", async () => {
  const sink = await log.sink.list();
  await log.seedRows({ at: toTimestamp(DAY, "10:30:20") });
  expect(await log.measureUsage(() => runCheckpoint("10:31:00"))).toMatchObject({
    queries: 1,
    r2Calls: 4,
    rowsWritten: 0,
  });
  expect(await log.sink.list()).toEqual(sink);
});

test.each([
  [
    "edited",
    () => alterRow(log, "b"),
    { kind: "altered", rows: [{ id: "b", before: { actor: "ada" }, after: { actor: "eve" } }] },
  ],
  [
    "deleted",
    () => deleteRow(log, "b"),
    { kind: "deleted", rows: [{ id: "b", before: { at: toTimestamp(DAY, "09:00:55") } }] },
  ],
  [
    "moved",
    () => log.runSql("UPDATE audit_log SET at = ? WHERE id = 'b'", toTimestamp(DAY, "02:00")),
    {
      kind: "moved",
      rows: [{ id: "b", before: { at: toTimestamp(DAY, "09:00:55") }, after: { at: toTimestamp(DAY, "02:00") } }],
    },
  ],
  [
    "backdated into a quiet hour",
    () => log.seedRows({ id: "x", at: toTimestamp(DAY, "04:00") }),
    { kind: "inserted", rows: [{ id: "x", after: { actor: "ada" } }] },
  ],
])(
  "a row that is %s is shown at once, alerts at the next hourly run, and is sealed as it was",
  async (_, damage, finding) => {
    expect(await runHourly("10:30")).toEqual([]);
    await damage();
    expect(await fetchFindings()).toMatchObject([finding]);
    expect([await runHourly("10:31"), await runHourly("10:32")]).toEqual([["alert"], []]);

    await runCheckpoint("02:59", NEXT);
    expect(await receiver.recordStatuses(() => log.runDailyAfter(DAY))).toEqual(["alert"]);
    expect(await log.readSeal(DAY)).toMatchObject({ digest: sha256(original), integrity: { entries: 3, actors: 1 } });
    expect(await log.verifyWindow(getDayWindow(DAY))).toMatchObject({
      ok: false,
      days: [{ verdict: "tampered" }],
      // The old and new positions are now in one part, where a changed `at` is reported as `altered`.
      findings: [{ ...finding, kind: finding.kind.replace("moved", "altered") }],
    });
    expect([await readCopiedLines(log, `rows/${DAY}`), (await log.owner.witness()).findings.length]).toEqual([
      original,
      1,
    ]);
  },
);

test("a row moved back across midnight is one moved row, and both days are sealed as they were", async () => {
  await log.seedRows({ id: "late", at: toTimestamp(NEXT, "00:00:30") });
  await runCheckpoint("00:01", NEXT);
  const both = await readCanonicalLines(log);
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = 'late'", toTimestamp(DAY, "23:59:59"));
  expect(listNamedRows(await fetchFindings({ since: DAY, until: getRelativeDay(-2) }))).toEqual(["moved late"]);
  await log.runDailyAfter(NEXT);
  expect([await readCopiedLines(log, `rows/${DAY}`), await readCopiedLines(log, `rows/${NEXT}`)].join("")).toBe(both);
  expect(listNamedRows((await log.verifyWindow(getWindowThrough(NEXT))).findings)).toEqual(["moved late"]);
});

test("two racing runs store one checkpoint, and a conflicting object at its key does not stop it", async () => {
  await interleaveAtCall(
    log,
    isPut("checkpoints/"),
    () => runCheckpoint("10:31:05"),
    () => runCheckpoint("10:31:00"),
  );
  expect((await readCheckpoints(log)).map(({ until }) => until).slice(3)).toEqual([toTimestamp(DAY, "10:30:55")]);
  await log.copies.put(
    `checkpoints/${9_999_999_999_999 - Date.parse(toTimestamp(DAY, "10:30:55"))}-9.note`,
    "conflict",
  );
  expect(await runCheckpoint("10:32:00")).toBeNull();
  expect((await log.owner.witness()).witnessedUntil).toBe(toTimestamp(DAY, "10:31:50"));
});

describe("with the copies bucket tampered with", () => {
  const listCopyKeys = (prefix) => log.copies.list(prefix);
  const forgeCopy = () => gzipSync(original.replaceAll("ada", "eve"));
  const DAMAGES = {
    "copies are deleted": async () => log.copies.delete(...(await listCopyKeys("rows/"))),
    "copies are edited": async () =>
      Promise.all((await listCopyKeys("rows/")).map((key) => log.copies.put(key, forgeCopy()))),
    "copies are junk": async () => Promise.all((await listCopyKeys("rows/")).map((key) => log.copies.put(key, "junk"))),
    "a checkpoint is deleted": async () => log.copies.delete((await listCopyKeys("checkpoints/"))[1]),
    "a checkpoint is edited": async () => log.copies.put((await listCopyKeys("checkpoints/"))[1], "junk"),
    "checkpoints are swapped": async () => {
      const pair = (await listCopyKeys("checkpoints/")).slice(1);
      const notes = await Promise.all(pair.map(log.copies.get));
      await Promise.all(pair.map((key, index) => log.copies.put(key, notes[1 - index])));
    },
    "every checkpoint is deleted, and the next run restarts the chain": async () => {
      await log.copies.delete(...(await listCopyKeys("")));
      await runCheckpoint("10:31");
    },
    "a foreign key signs a checkpoint of the false rows": async () => {
      const key = (await listCopyKeys("checkpoints/"))[1];
      await log.sink.put("note", await log.copies.get(key));
      await log.copies.put(
        key,
        await resignNote(
          log,
          "note",
          { parts: [{ rows: 0, bytes: 0, digest: sha256(""), last: null }] },
          (await generateKey(ORIGIN)).privateKey,
        ),
      );
      await log.sink.delete("note");
    },
  };

  test.each(Object.keys(DAMAGES))("when %s, a changed row never passes, and the day is still sealed", async (name) => {
    await alterRow(log, "b");
    await DAMAGES[name]();
    const findings = await fetchFindings();
    expect([findings.length > 0, JSON.stringify(findings).includes('"before"')]).toEqual([true, false]);
    await log.runDailyAfter(DAY);
    await log.runDailyAfter(NEXT);
    expect(listKinds((await log.readReport()).findings)).toEqual(["unproven"]);
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    expect(await log.runDailyAfter(NEXT)).toBeNull();
  });

  test.each(Object.keys(DAMAGES).slice(0, 3))(
    "when %s, they are made again from rows that match, before the seal and after",
    async (name) => {
      await DAMAGES[name]();
      expect(await runHourly("10:30")).toEqual([]);
      await alterRow(log, "b");
      expect(await fetchFindings()).toMatchObject([{ rows: [{ before: { actor: "ada" } }] }]);
      await alterRow(log, "b", "ada");
      expect(await log.runDailyAfter(DAY)).toBeNull();
      await DAMAGES[name]();
      expect(await log.runDailyAfter(NEXT)).toBeNull();
      expect(await readCopiedLines(log)).toBe(original);
    },
  );

  test("checkpoints that a report named are reported missing, though the witness covers their period again", async () => {
    await alterRow(log, "c");
    await runHourly("10:30");
    await log.copies.delete(...(await listCopyKeys("checkpoints/")).slice(0, 2));
    expect(listKinds(await fetchFindings())).toEqual(["unproven"]);
    await runCheckpoint("11:29");
    await runHourly("11:30");
    await log.runDailyAfter(DAY);
    expect([listKinds(await fetchFindings()), listKinds((await log.readReport()).findings)]).toEqual([
      ["unproven"],
      ["unproven"],
    ]);
  });

  test("the acknowledgement of one loss of every checkpoint does not cover a second", async () => {
    const deleteAllCheckpoints = async (time) => {
      await log.copies.delete(...(await listCopyKeys("checkpoints/")));
      await runCheckpoint(time);
      await runHourly(time);
    };
    await deleteAllCheckpoints("10:31");
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
    await runHourly("10:32");
    expect((await log.readReport()).findings).toEqual([]);
    await deleteAllCheckpoints("11:30");
    expect(listKinds((await log.readReport()).findings)).toContain("unproven");
  });

  test("a retired key can neither replace an old checkpoint nor add a new one", async () => {
    await log.configureWitness({
      WITNESS_KEY: (await generateKey(ORIGIN)).privateKey,
      WITNESS_PREVIOUS_KEY: log.key.publicKey,
    });
    await runCheckpoint("11:05");
    await runCheckpoint("11:06");
    expect(await fetchFindings()).toEqual([]);
    const forgeCheckpoint = async (from, to, changes) => {
      await log.sink.put("note", await log.copies.get(from));
      await log.copies.put(to, await resignNote(log, "note", changes));
      await log.sink.delete("note");
    };
    const [newest, , , old] = await listCopyKeys("checkpoints/");
    const since = toTimestamp(DAY, "11:05:50");
    await forgeCheckpoint(newest, `checkpoints/${9_999_999_999_999 - Date.parse(since)}-9.note`, {
      since,
      until: toTimestamp(DAY, "12:00"),
    });
    expect((await log.owner.witness()).witnessedUntil).toBe(since);
    await forgeCheckpoint(old, old, { takenAt: toTimestamp(DAY, "00:00") });
    expect(listKinds(await fetchFindings())).toContain("unproven");
  });

  test("a bucket that fails once loses nothing that was witnessed, however late the seal is", async () => {
    await alterRow(log, "b");
    await log.interceptCalls(({ bucket }) => (bucket === "copies" ? { error: "The store is down." } : null));
    await log.runDailyAfter(DAY, "13:00:00");
    await log.interceptCalls(null);
    await log.fireCron("hourly", toTimestamp(NEXT, "13:30"));
    expect([(await log.readSeal(DAY)).digest, listNamedRows(await fetchFindings())]).toEqual([
      sha256(original),
      ["altered b"],
    ]);
  });

  test("a bucket that stays down delays the seal only until it is about to be due", async () => {
    await log.interceptCalls(({ bucket }) => (bucket === "copies" ? { error: "The store is down." } : null));
    await log.runDailyAfter(DAY);
    await log.fireCron("hourly", toTimestamp(NEXT, "04:30"));
    expect((await log.readReport()).head.day).toBe(BEFORE);
    await log.fireCron("hourly", toTimestamp(NEXT, "05:30"));
    expect(await log.readSeal(DAY)).toMatchObject({
      digest: sha256(original),
      unproven: [{ since: toTimestamp(DAY, "00:00") }],
    });
  });
});

test("old checkpoints are deleted once their day is sealed and their lock has passed, except the newest", async () => {
  await log.reset();
  await log.sealThrough(getRelativeDay(-15));
  for (const time of ["01:00", "02:00"]) await runCheckpoint(time, getRelativeDay(-14));
  await log.imposeLimits({ isLocked: true });
  expect(await log.runDailyAfter(getRelativeDay(-5))).toBeNull();
  expect(await readCheckpoints(log)).toHaveLength(2);
  await log.imposeLimits({});
  await log.runDailyAfter(getRelativeDay(-4));
  expect(await readCheckpoints(log)).toMatchObject([{ until: toTimestamp(getRelativeDay(-14), "01:59:50") }]);
  await runCheckpoint("04:00", getRelativeDay(-3));
  expect((await readCheckpoints(log)).at(-1)).toMatchObject({
    since: toTimestamp(getRelativeDay(-3), "00:00"),
    restartedAt: null,
  });
});

test("a witness that is not started does nothing, and one with no copies bucket reports a configuration error", async () => {
  await log.reset();
  await log.configureWitness(receiver.getSettings());
  expect([await runCheckpoint("09:00"), await runHourly("09:30"), await log.copies.list()]).toEqual([null, [], []]);
  await log.configureWitness({ COPIES: null, WITNESS_SINCE: BEFORE });
  const problem = "R2 binding COPIES is missing";
  expect(await runCheckpoint("09:00")).toContain(problem);
  expect(await receiver.recordStatuses(() => log.runDailyAfter(DAY))).toEqual(["alert"]);
  expect(receiver.getLastText()).toContain(problem);
  await expect(log.owner.witness()).rejects.toMatchObject({
    code: "not_configured",
    message: expect.stringContaining(problem),
  });
  expect(await log.sink.list()).toEqual([]);
});
