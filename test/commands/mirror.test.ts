import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MirrorDirectory } from "../../cli/mirror/directory.ts";
import { createTempDirectory, startCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  acknowledgeAll,
  copyBucket,
  getRelativeRowId,
  isExportOf,
  LAST,
  listNamedRows,
  listVerdicts,
  readFiles,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
  signBody,
  startProxy,
} from "./command-setup.ts";

const log = useLog({ inMemory: true });

/** Creates the same files as `mirror --rows`, as the first test shows, without the cost of running it. */
async function createMirror() {
  await log.seedDays(getRelativeDay(-5), 5, { days: 4 });
  await log.sealThrough(LAST);
  return copyBucket(log, [-5, -4, -3, -2].map(getRelativeDay));
}

const listRowDays = (directory) => readdirSync(join(directory, "rows")).map((name) => name.slice(0, 10));

test("a mirror is the bucket and each day's rows, and resumes after it is killed", async () => {
  await log.seedDays(getRelativeDay(-4), 5);
  await log.seedDays(LAST, 5);
  await log.sealThrough(LAST);
  const directory = join(createTempDirectory(), "new", "mirror");
  const env = await startProxy(log, (url) => (isExportOf(url, LAST) && child.kill("SIGKILL") ? "" : null));
  const child = startCli(["mirror", directory, "--rows", "--key", log.key.publicKey], { log, env });
  await once(child, "close");
  expect(readFiles(directory)).not.toHaveProperty([`rows/${LAST}.jsonl`]);

  expect(await runJsonAsOwner(log, ["mirror", directory, "--rows"])).toMatchObject({
    code: 0,
    added: { seals: 0, reports: 0 },
  });
  const days = [-4, -3, -2].map(getRelativeDay);
  expect(readFiles(directory)).toEqual({
    ...readFiles(await copyBucket(log, days)),
    "rows-held.txt": `${days.join("\n")}\n`,
  });
});

test("a mirror whose staged file another has cleared says so", async () => {
  const directory = createTempDirectory();
  const isValid = () => new MirrorDirectory(directory).clearStaging().then(() => true);
  const adding = new MirrorDirectory(directory).add("seals/x", [Buffer.from("x")], { isValid });
  await expect(adding).rejects.toThrow("Another mirror command");
});

test("a shorter chain is rejected, and nothing is written", async () => {
  const directory = await createMirror();
  const before = readFiles(directory);
  await log.sink.delete(`seals/${LAST}.note`, ...(await log.sink.list("runs/")), ...(await log.sink.list("spares/")));
  const { code, stdout } = await runAsOwner(log, ["mirror", directory]);
  expect(code).toBe(1);
  expect(stdout).toContain(`${LAST}  missing`);
  expect(stdout).toContain("REFUSED");
  expect(readFiles(directory)).toEqual(before);
});

test("a history rewritten with the key passes alone, and fails against the mirror even if acknowledged", async () => {
  const directory = await createMirror();
  const before = readFiles(directory);
  await log.runSql("UPDATE audit_log SET actor = 'eve' WHERE id = ?", getRelativeRowId(-3, 1));
  await log.sink.delete(...(await log.sink.list()));
  await log.sealThrough(LAST);
  expect((await log.verifyWindow({ until: getRelativeDay(-1) })).ok).toBe(true);
  expect(await runJsonAsOwner(log, ["mirror", directory])).toMatchObject({ code: 1, refused: true });
  expect(readFiles(directory)).toEqual(before);

  const args = ["verify", ...SEALED, "--mirror", directory];
  const result = await runJsonAsOwner(log, args);
  expect(listVerdicts(result)).toEqual(["intact", "intact", "broken", "broken"]);
  const report = await log.readReport();
  const acknowledged = result.days
    .flatMap(({ findings }) => findings)
    .map(({ expected: _, ...found }) => ({
      ...found,
      acknowledged: { id: found.id, by: "eve", reason: "-", at: report.ranAt },
    }));
  await log.sink.put((await log.sink.list("runs/"))[0], await signBody({ ...report, acknowledged }, log.key));
  expect(await runJsonAsOwner(log, args)).toMatchObject({ code: 1, findings: { acknowledged: 0 } });
});

test("a chain started afresh after the mirror's last day is missing the mirror's days", async () => {
  await log.seedDays(getRelativeDay(-5), 5, { days: 4 });
  await log.sealThrough(getRelativeDay(-4));
  const directory = await copyBucket(log);
  await log.runSql("DELETE FROM audit_log WHERE at < ?", getRelativeDay(-3));
  await log.sink.delete(...(await log.sink.list()));
  await log.sealThrough(LAST);
  const result = await runJsonAsOwner(log, ["verify", ...SEALED, "--mirror", directory]);
  expect(listVerdicts(result)).toEqual(["missing", "missing", "intact", "intact"]);
});

test("data that fails verification is not copied, and an acknowledged day is", async () => {
  await log.seedDays(getRelativeDay(-5), 5, { days: 4 });
  await log.sealThrough(LAST);
  const [fingerprints] = await log.sink.list(`fingerprints/${getRelativeDay(-5)}`);
  const original = await log.sink.get(fingerprints);
  await log.sink.put(fingerprints, "edited");
  await log.runSql("DELETE FROM audit_log WHERE id = ?", getRelativeRowId(-4, 1));
  const directory = createTempDirectory();
  expect(await runJsonAsOwner(log, ["mirror", directory, "--rows"])).toMatchObject({
    code: 1,
    findings: [{ kind: "deleted", rows: [{ id: getRelativeRowId(-4, 1) }] }],
    problems: [expect.stringContaining(fingerprints)],
  });
  expect(listRowDays(directory)).toEqual([getRelativeDay(-5), getRelativeDay(-3), LAST]);
  expect(readFiles(directory)).not.toHaveProperty([fingerprints]);

  await log.sink.put(fingerprints, original);
  await acknowledgeAll(log);
  expect(await runJsonAsOwner(log, ["mirror", directory, "--rows"])).toMatchObject({
    code: 0,
    added: { fingerprints: 2, amendments: 1, rows: 4 },
  });

  // The newest report now acknowledges another state of that day than the one in the mirror.
  await log.runSql("DELETE FROM audit_log WHERE id = ?", getRelativeRowId(-4, 2));
  await acknowledgeAll(log);
  await runAsOwner(log, ["mirror", directory]);
  expect(await runJsonAsOwner(log, ["verify", "--from", directory])).toMatchObject({
    code: 0,
    findings: { open: 0, acknowledged: 1 },
  });
});

test("no name in the bucket leads out of the directory, and a missing report is noticed", async () => {
  await log.seedDays(LAST, 5);
  await log.sealThrough(LAST);
  await log.runDailyAfter(LAST, "03:10:00");
  const expectedFiles = readFiles(await copyBucket(log));
  for (const key of ["../out", "seals/../../out", `fingerprints/${LAST}/../../../out`, "runs/..\\..\\out", "rows/x"])
    await log.sink.put(key, "x");
  await log.sink.put("runs/9999999999.note", "x");
  const parent = createTempDirectory();
  const directory = join(parent, "mirror");
  expect(await runJsonAsOwner(log, ["mirror", directory])).toMatchObject({
    code: 1,
    skipped: ["runs/9999999999.note"],
  });
  expect(readdirSync(parent)).toEqual(["mirror"]);
  expect(readFiles(directory)).toEqual(expectedFiles);

  await log.sink.delete(
    ...(await log.sink.list()).filter((key) => !(key in expectedFiles) || key.endsWith("9999999997.note")),
  );
  expect(await runJsonAsOwner(log, ["mirror", directory])).toMatchObject({
    code: 1,
    findings: [{ kind: "report-missing" }],
  });
});

test("a row is not shown as it was unless the mirror's copy is the sealed one, and shown text cannot inject terminal control sequences", async () => {
  const directory = await createMirror();
  const path = join(directory, `rows/${LAST}.jsonl`);
  writeFileSync(path, readFileSync(path, "utf8").replace("user-1", "framed"));
  await log.runSql(
    "UPDATE audit_log SET actor = ? WHERE id IN (?, ?)",
    "\u009b2J\u202e",
    getRelativeRowId(-3, 1),
    getRelativeRowId(-2, 1),
  );
  await log.copies.delete(...(await log.copies.list()));
  await log.seedRows({ id: "x\nOK: forged", at: `${LAST}T01:00:00.000Z` });
  const { stdout } = await runAsOwner(log, ["verify", ...SEALED, "--mirror", directory]);
  expect(stdout.match(/^ +before .*/gm)).toEqual(['    before  actor="user-1"']);
  expect(stdout).toContain('after   actor="\\u009b2J\\u202e"');
  expect(stdout).not.toMatch(/framed|^OK/m);
});

test("a mirror that was edited, added to or truncated does not pass", async () => {
  const original = await createMirror();
  const verifyAfterChange = async (change) => {
    const directory = createTempDirectory();
    cpSync(original, directory, { recursive: true });
    change((key) => join(directory, key));
    return runJsonAsOwner(log, ["verify", "--from", directory]);
  };
  const editFile = (path, from, to) => writeFileSync(path, readFileSync(path, "utf8").replace(from, to));
  const [seal, rows, report, spare] = [
    `seals/${LAST}.note`,
    `rows/${LAST}.jsonl`,
    "runs/9999999998.note",
    "spares/9999999998.note",
  ];
  const toForeignFindings = (...keys) =>
    keys.map((key) => ({ kind: "foreign", message: expect.stringContaining(key) }));

  const edited = await verifyAfterChange((path) => {
    editFile(path(`rows/${getRelativeDay(-5)}.jsonl`), "user-1", "user-2");
    editFile(path(`rows/${getRelativeDay(-4)}.jsonl`), /.*\n$/, "");
    editFile(path(`seals/${getRelativeDay(-3)}.note`), '"entries":5', '"entries":4');
    editFile(path(report), '"status":"ok"', '"status":"alert"');
    cpSync(path(rows), path("rows/1999-01-01.jsonl"));
    writeFileSync(path("rows/.DS_Store"), "");
  });
  expect(edited).toMatchObject({ code: 1, otherFindings: toForeignFindings(report, "rows/1999-01-01.jsonl") });
  expect(listVerdicts(edited)).toEqual(["tampered", "tampered", "broken", "intact"]);
  expect(listNamedRows(edited)).toEqual([`altered ${getRelativeRowId(-5, 1)}`, `deleted ${getRelativeRowId(-4, 4)}`]);

  const verifyWithout = (...keys) => verifyAfterChange((path) => keys.map((key) => rmSync(path(key))));
  expect(await verifyWithout(rows)).toMatchObject({ code: 2, verdicts: { unchecked: 1 } });
  expect(await verifyWithout(seal, report, spare)).toMatchObject({ code: 1, otherFindings: toForeignFindings(rows) });
  expect(await verifyWithout(seal, report, spare, rows)).toMatchObject({
    code: 2,
    reason: expect.stringContaining("No run report"),
  });
});

test("a seal acknowledged as broken is not copied, and is acknowledged in the mirror too", async () => {
  await log.seedDays(getRelativeDay(-4), 5, { days: 3 });
  await log.sealThrough(LAST);
  await log.sink.put(`seals/${getRelativeDay(-3)}.note`, "junk");
  await acknowledgeAll(log);
  const directory = createTempDirectory();
  expect(await runJsonAsOwner(log, ["mirror", directory, "--rows"])).toMatchObject({ code: 0, added: { seals: 2 } });
  expect(await runJsonAsOwner(log, ["verify", "--from", directory])).toMatchObject({
    code: 0,
    verdicts: { intact: 2, broken: 1 },
  });
});
