import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { readRows, toJsonLines } from "./read-file.ts";
import { importInProcess } from "./run-import.ts";

const log = useLog();
const PAST = { until: "2025-01-01" };
const ROW = { at: "2024-03-04T05:06:07.000Z", actor: "ada", action: "note.create" };

const importFromStdin = (input, ...args) => runCli(["import", "-", ...args], { log, input });
const readStored = () => log.runSql("SELECT * FROM audit_log WHERE action != 'audit.import' ORDER BY at, id");
const readDigest = async () => (await log.owner.page({ ...PAST, digest: true })).digest;

test("values survive a round trip, and importing an export into an empty log reproduces its digest", async () => {
  const detail = String.raw`{"big":9223372036854775807,"small":-9223372036854775808,"exact":0.12345678901234567890123,"text":"🎉 \u0000 \" ' \\ \r\n","__proto__":{"admin":true}}`;
  const fields = { ...ROW, actor: '=zoë "🎉"', target: "a\0b\r\nc,d", folder: "hr/pay", via: "tok_1" };
  const file = join(createTempDirectory(), "events.jsonl");
  writeFileSync(file, `${JSON.stringify(fields).slice(0, -1)},"detail":${detail}}\n`);
  expect(await runCli(["import", file], { log })).toMatchObject({
    code: 0,
    stdout: "Read 1 row as JSON Lines.\nAdded 1 row.\n",
  });
  expect(await readStored()).toEqual([{ ...fields, id: expect.any(String), occurred_at: null, detail }]);
  expect((await runCli(["log", "--json", "--until", PAST.until], { log })).stdout).toContain(`"detail":${detail}}`);

  const exportText = async (format) =>
    (await log.sendRequest(`/api/audit/export?until=${PAST.until}&format=${format}`)).text();
  for (const format of ["jsonl", "csv", "canonical"]) {
    // Only a canonical line preserves the exact text of detail, distinguishes an empty target from null, and is
    // exempt from redaction rules that are newer than the row.
    const legacyDetail = '{ "b": 1.0,\n"2": "\\u00e9", "cvv": "123" }';
    if (format === "canonical") await log.seedRows({ ...ROW, target: "", detail: legacyDetail });
    const [before, text] = [await readDigest(), await exportText(format)];
    await log.runSql("DELETE FROM audit_log");
    await importInProcess(log, text);
    expect(await readDigest(), format).toEqual(before);
  }
  expect((await readDigest()).rows).toBe(2);
});

test("a CSV export's guards against formulas are undone exactly", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."a'=-;\t\n\" "), minLength: 1 });
  const targets = ["=1+1", "'=1+1", ...(await fc.sample(text, { seed: 4, numRuns: 500 }))];
  await log.seedRows(...targets.map((target, index) => ({ ...ROW, id: String(1000 + index), target })));
  const { stdout } = await runCli(["export", "--format", "csv"], { log });
  expect(stdout).toContain(`,"'=1+1",`);
  expect((await readRows(stdout)).map((row) => row.target)).toEqual(targets);
});

test("an import that was interrupted is finished by running it again, with no row duplicated and no identical event dropped", async () => {
  const events = Array.from({ length: 1500 }, (_, index) => ({ ...ROW, target: `note-${index % 750}` }));
  let batchCount = 0;
  await log.interceptCalls(({ sql }) =>
    /INSERT/.test(sql) && ++batchCount === 2 ? { error: "no such table: audit_log" } : null,
  );
  const interrupted = await importFromStdin(toJsonLines(events));
  const storedCount = (await readDigest()).rows;
  expect([500, 1000]).toContain(storedCount);
  expect(interrupted.code).toBe(2);
  expect(interrupted.stderr).toContain(`confirmed ${storedCount.toLocaleString("en")} of 1,500 rows`);

  await log.interceptCalls(null);
  const summary = await importInProcess(log, toJsonLines(events), "--json");
  expect(JSON.parse(summary)).toMatchObject({ rows: 1500, sent: 1500, added: 1500 - storedCount });
  const countsPerTarget = await log.runSql(
    "SELECT DISTINCT count(*) AS n FROM audit_log WHERE actor = 'ada' GROUP BY target",
  );
  expect([countsPerTarget, (await readDigest()).rows]).toEqual([[{ n: 2 }], 1500]);
});

test("an error on the last line, or a dry run, sends nothing", async () => {
  const valid = toJsonLines(Array(1001).fill(ROW));
  const rejected = await importFromStdin(`${valid}${toJsonLines([{ ...ROW, at: "01/02/2024" }])}`);
  expect(rejected.code).toBe(2);
  expect(rejected.stderr).toMatch(/Nothing was imported\.\n {2}line 1002: at "01\/02\/2024" is ambiguous/);

  const dryRunOutput = await importInProcess(
    log,
    "when;who;what\n01/02/2024 10:00;ada;x\n",
    "--dry-run",
    "--map",
    "at=when,actor=who,action=what",
    "--date-order",
    "dmy",
    "--time-zone",
    "Europe/Berlin",
  );
  expect(dryRunOutput).toMatch(/at +2024-02-01T09:00:00.000Z/);
  expect(await log.runSql("SELECT * FROM audit_log")).toEqual([]);
});

test("an id that is stored with different content is rejected, and the error names the fix", async () => {
  await log.seedRows({ id: "1", ...ROW, actor: "bo" });
  const { code, stderr } = await importFromStdin(toJsonLines([{ id: 1, ...ROW }]));
  expect([code, stderr]).toEqual([2, expect.stringMatching(/The id "1" is already used.*--map id=/s)]);
  expect(await readStored()).toMatchObject([{ actor: "bo" }]);
});

test("--rejects imports the valid rows of a .gz file, and writes the others in full for a retry", async () => {
  await log.seedRows({ id: "4", ...ROW, actor: "someone else" });
  const lines = ["1,ada,x", `2,ada,x,${"w".repeat(17_000)}`, "1,bo,x", "4,ada,x", '5,a"da,x', "6,,x", "7,cy,x"];
  const header = "at,id,actor,action,note\n";
  const texts = lines.map((line) => `2024-01-01,${line}\n`);
  const [file, rejects] = ["events.csv.gz", "rejects.jsonl"].map((name) => join(createTempDirectory(), name));
  const compressed = gzipSync(header + texts.join(""));
  writeFileSync(file, compressed);
  const result = await runCli(["import", file, "--rejects", rejects, "--json"], { log });
  expect([result.code, JSON.parse(result.stdout)]).toMatchObject([1, { rows: 7, rejected: 5, added: 2 }]);
  expect((await readStored()).map(({ actor }) => actor)).toEqual(["ada", "cy", "someone else"]);
  const rejected = readFileSync(rejects, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(rejected.sort((a, b) => a.line - b.line)).toEqual(
    [/at most 16384/, /also on line 2/, /already used/, /quote is misplaced/, /actor is empty/].map(
      (reason, index) => ({
        line: index + 3,
        reason: expect.stringMatching(reason),
        text: header + texts[index + 1],
      }),
    ),
  );
  expect(statSync(rejects).mode & 0o077).toBe(0);

  const retry = await importFromStdin(
    rejected
      .slice(3)
      .map(({ text }) => text)
      .join("\n"),
    ...["--quotes", "text", "--default", "actor=cron", "--rejects", rejects],
  );
  expect([retry.code, retry.stdout, readFileSync(rejects, "utf8")]).toEqual([0, expect.stringMatching(/Added 2/), ""]);

  writeFileSync(file, compressed.subarray(0, -12));
  const [truncated, overwriting] = await Promise.all(
    [rejects, file].map((path) => runCli(["import", file, "--rejects", path], { log })),
  );
  expect([truncated, overwriting]).toMatchObject([
    { code: 2, stderr: expect.stringContaining("truncated, corrupt or not gzip") },
    { code: 2, stderr: expect.stringContaining("would replace it") },
  ]);
});

test.each([[[]], [["--as-new"]]])(
  "--always-keep and --always-redact also apply on the server, with %j",
  async (args) => {
    const file = toJsonLines([{ ...ROW, iban: "DE02", password: "x", token: "USDC" }]);
    await importInProcess(log, file, "--always-keep", "token", "--always-redact", "ssn,iban", ...args);
    expect(await readStored()).toMatchObject([
      { detail: '{"iban":"[redacted]","password":"[redacted]","token":"USDC"}' },
    ]);
  },
);

test("once the witness is started, rows are imported only with --as-new, and only once", async () => {
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1) });
  const file = `{"id":7,"at":"${ROW.at}","actor":"ada","action":"x","detail":{"n":9223372036854775807}}\n`;
  expect(await importFromStdin(file)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/witness has been started.*--as-new/s),
  });
  expect(await readStored()).toEqual([]);

  for (const _ of [1, 2]) await importInProcess(log, file, "--as-new");
  const rows = await readStored();
  expect(rows).toMatchObject([{ occurred_at: ROW.at, detail: '{"n":9223372036854775807,"imported":{"id":"7"}}' }]);
  expect(rows[0].at >= getRelativeDay(0)).toBe(true);
});

test("--as-new skips the rows that an earlier import stored with their original time", async () => {
  const [first, last] = ["2024-01-01T00:00:00.000Z", "2024-12-31T00:00:00.000Z"];
  const earlier = [ROW, { ...ROW, at: first, id: 1 }, { ...ROW, at: last, id: `aud_${crypto.randomUUID()}` }, ROW];
  await importInProcess(log, toJsonLines(earlier));
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1) });
  const output = await importInProcess(log, toJsonLines([...earlier, ROW, { ...ROW, actor: "bo" }]), "--as-new");
  expect(output).toMatch(/Sent 2 rows.*Left out 4 rows/s);
  const recorded = (await readStored()).slice(earlier.length);
  expect(recorded.map((row) => row.actor).sort()).toEqual(["ada", "bo"]);
});
