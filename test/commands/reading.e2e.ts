import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { EXPORT_FAILED } from "../../workers/contract/limits.ts";
import { createTempDirectory, runCli, startCli } from "../harness/cli.ts";
import { useLog } from "../harness/use-log.ts";
import { readRows } from "../import/read-file.ts";

const log = useLog();
const cli = (...args) => runCli(args, { log });
const parseIds = (jsonLines) =>
  jsonLines
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line).id);
const listStoredIds = async () => (await log.runSql("SELECT id FROM audit_log ORDER BY at, id")).map(({ id }) => id);
const getTimeHoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();
const waitUntil = (condition) => vi.waitUntil(condition, { timeout: 100_000, interval: 50 });

/** Starts a command, and collects its output as it arrives. */
function startCommand(...args) {
  const child = startCli(args, { log });
  const running = { child, stdout: "", stderr: "", closed: once(child, "close") };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (chunk) => {
      running[name] += chunk;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  return running;
}

describe("log", () => {
  test("shows a filtered window newest first, as text that has no terminal escape sequences", async () => {
    const [, older, newer] = await log.seedRows(
      { at: getTimeHoursAgo(25), folder: "hr" },
      { at: getTimeHoursAgo(3), folder: "hr/pay" },
      { at: getTimeHoursAgo(2), folder: "hr", actor: "\u001b[2Jeve\nbo", detail: '{"a":"\u009b\u202e"}' },
      { at: getTimeHoursAgo(1), folder: "eng" },
    );
    const { stdout, stderr } = await cli("log", "--since", "24h", "--folder", "hr");
    expect(
      stdout
        .trimEnd()
        .split("\n")
        .map((line) => line.split(/ +/)),
    ).toEqual([
      ["AT", "ACTOR", "ACTION", "FOLDER", "TARGET", "DETAIL"],
      [newer.at, "\\u001b[2Jeve\\u000abo", "note.update", "hr", "-", '{"a":"\\u009b\\u202e"}'],
      [older.at, "ada", "note.update", "hr/pay", "-"],
    ]);
    expect(stderr).toBe("2 rows shown. The window holds 3 rows by 2 actors, 0 unattributed.\n");
  });

  test("takes the same filters as counts and export, and says when one looks like a pattern", async () => {
    const detail = '{"request":{"ip":"a=b"}}';
    const rows = ["ada", "bo", "cy"].map((actor, index) => ({
      at: getTimeHoursAgo(3 - index),
      actor,
      action: "auth.in",
      detail,
    }));
    const [ada, bo] = await log.seedRows(
      ...rows,
      { at: getTimeHoursAgo(1), action: "auth.in" },
      { at: getTimeHoursAgo(1), detail },
    );
    const filters = "--actor ada --actor bo --action-prefix auth. --detail request.ip=a=b --search IN".split(" ");
    const [listed, counts, exported, none] = await Promise.all([
      cli("log", "--json", ...filters),
      cli("counts", "--by", "actor", ...filters),
      cli("export", ...filters),
      cli("log", "--action", "auth.*"),
    ]);
    expect(parseIds(listed.stdout)).toEqual([bo.id, ada.id]);
    expect(counts.stdout).toBe("ACTOR  ROWS\nada       1\nbo        1\n");
    expect([parseIds(exported.stdout), exported.stderr]).toEqual([[ada.id, bo.id], "Wrote 2 rows.\n"]);
    expect(none.stderr).toContain('Try --action-prefix "auth."');
  });

  test("warns when the limit truncates the output, and --all goes through every page", async () => {
    await log.seedDays("2024-01-01", 1100);
    const [first, all, ids] = await Promise.all([
      cli("log", "--json"),
      cli("log", "--json", "--all", "--order", "asc"),
      listStoredIds(),
    ]);
    expect(parseIds(first.stdout)).toEqual(ids.toReversed().slice(0, 100));
    expect(first.stderr).toContain("More rows match");
    expect([parseIds(all.stdout), all.stderr]).toEqual([ids, ""]);
  });

  test("--follow gives every row once, under concurrent writers and across its own restarts", async () => {
    await log.seedDays("2024-01-01", 30);
    const args = ["log", "--json", "--cursor-file", join(createTempDirectory(), "cursor")];
    const write = () =>
      Promise.all([1, 2, 3, 4].map((writer) => log.owner.record(Array(5).fill({ actor: `w${writer}`, action: "x" }))));
    const seen = parseIds((await cli(...args, "--limit", "7")).stdout);
    expect(seen).toHaveLength(7);

    for (const signal of ["SIGTERM", "SIGINT"]) {
      await write();
      const expectedCount = (await listStoredIds()).length - seen.length;
      const poller = startCommand(...args);
      await waitUntil(() => parseIds(poller.stdout).length > 0);
      // The first poller is stopped while these rows are being written. The second must wait for all.
      if (signal === "SIGTERM") await write();
      else await waitUntil(() => parseIds(poller.stdout).length >= expectedCount);
      poller.child.kill(signal);
      expect(await poller.closed).toEqual([0, null]);
      seen.push(...parseIds(poller.stdout));
    }
    expect(seen).toEqual(await listStoredIds());

    const other = await cli(...args, "--actor", "w1");
    expect(other).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("other filters") });
  });

  test("--follow retries during an outage", async () => {
    await log.seedDays("2024-01-01", 2);
    const poller = startCommand("log", "--json", "--follow", "--since", "2024-01-01", "--limit", "3");
    await waitUntil(() => parseIds(poller.stdout).length === 2);
    await log.interceptCalls(() => ({ error: "The store is down." }));
    await waitUntil(() => poller.stderr.includes("Still following"));
    await log.interceptCalls(null);
    await log.owner.record({ actor: "ada", action: "x" });
    expect(await poller.closed).toEqual([0, null]);
    expect(parseIds(poller.stdout)).toEqual(await listStoredIds());
  });

  test("a cursor file that cannot be written is rejected before any row is printed", async () => {
    await log.seedDays("2024-01-01", 3);
    const notes = join(createTempDirectory(), "notes.txt");
    writeFileSync(notes, "mine");
    for (const file of [notes, join(createTempDirectory(), "absent", "cursor")])
      expect(await cli("log", "--cursor-file", file)).toMatchObject({ code: 2, stdout: "" });
    expect(readFileSync(notes, "utf8")).toBe("mine");
  });
});

describe("export", () => {
  /** Rows so wide that the server needs several queries to read them. */
  const seedSeveralPages = () => log.seedDays("2024-01-01", 700, { detailBytes: 16_000 });
  const isRead = ({ sql }) => /FROM audit_log/.test(sql);

  test("writes a private file whose SHA-256 is the window's digest", async () => {
    await log.seedDays("2024-01-01", 20, { days: 3 });
    const file = join(createTempDirectory(), "day.canonical.jsonl");
    const window = ["--since", "2024-01-02", "--until", "2024-01-03"];
    const [{ stderr }, digests] = await Promise.all([
      cli("export", ...window, "-o", file),
      cli("log", "--digest", ...window),
    ]);
    const sha256 = createHash("sha256").update(readFileSync(file)).digest("hex");
    expect(digests.stdout).toBe(`${sha256}  20 rows\n`);
    expect(stderr).toBe(`Wrote 20 rows to ${file}. Its SHA-256 is ${sha256}.\n`);
    expect(statSync(file).mode & 0o077).toBe(0);
  });

  test("resumes where the server had to stop", async () => {
    await seedSeveralPages();
    // CSV puts an apostrophe into such an id, and resuming from that would repeat rows.
    await log.runSql("UPDATE audit_log SET id = 'a;-' || id");
    const expectedBytes = Buffer.from(await (await log.sendRequest("/api/audit/export?format=csv")).arrayBuffer());
    await log.imposeLimits({ queries: 3 });
    const file = join(createTempDirectory(), "all.csv");
    const { code, stderr } = await cli("export", "-o", file);
    // An export that takes over five seconds also prints progress lines.
    expect([code, stderr.replace(/^Exported \d+ rows?\n/gm, "")]).toEqual([0, `Wrote 700 rows to ${file}.\n`]);
    expect(log.logLines.join()).toContain("Too many API requests");
    expect(readFileSync(file).equals(expectedBytes)).toBe(true);
  });

  test("that fails or is stopped midway never looks complete", async () => {
    await seedSeveralPages();
    const directory = createTempDirectory();
    const file = join(directory, "all.jsonl");
    writeFileSync(file, "the last export");
    let reads = 0;
    const injectAfterFirstRows = (fault) => {
      reads = 0;
      return log.interceptCalls((call) => (isRead(call) && ++reads > 3 ? fault() : null));
    };
    const failQuery = () => ({ error: "no such table: audit_log" });

    await injectAfterFirstRows(failQuery);
    expect(await cli("export", "-o", file)).toMatchObject({ code: 2 });
    await injectAfterFirstRows(failQuery);
    const piped = await cli("export");
    expect([piped.code, piped.stdout.slice(-EXPORT_FAILED.length - 2)]).toEqual([2, `}\n${EXPORT_FAILED}`]);

    const releases = [];
    const blockQuery = () => new Promise((resolve) => releases.push(resolve));
    await injectAfterFirstRows(blockQuery);
    const toFile = startCommand("export", "-o", file);
    await waitUntil(() => releases.length === 1 && readdirSync(directory).length === 2);
    toFile.child.kill("SIGINT");
    expect(await toFile.closed).toEqual([null, "SIGINT"]);
    expect([readdirSync(directory), readFileSync(file, "utf8")]).toEqual([["all.jsonl"], "the last export"]);

    await injectAfterFirstRows(blockQuery);
    const toPipe = startCommand("export", "--format", "csv");
    await waitUntil(() => releases.length === 2 && toPipe.stdout.length > 20_000);
    toPipe.child.kill("SIGKILL");
    await toPipe.closed;
    await expect(readRows(toPipe.stdout)).rejects.toThrow(/never closed|cut short/);
    for (const release of releases) release(null);
  });
});

test("token creates, lists and revokes, and shows a secret only once", async () => {
  const created = await cli("token", "create", "siem", "--role", "auditor", "--expires", "90d");
  const secret = created.stdout.trim();
  const { tokenId, ...caller } = await log.createClient(secret).me();
  expect(caller).toMatchObject({ subject: "siem", role: "auditor" });
  const [{ createdAt, expiresAt }] = await log.owner.tokens();
  expect((Date.parse(expiresAt) - Date.parse(createdAt)) / 86_400_000).toBeCloseTo(90, 1);
  const other = await log.issueToken("app", "writer");

  const bySecret = await cli("token", "revoke", secret);
  expect(bySecret.code).toBe(2);
  expect(await cli("token", "revoke", tokenId)).toMatchObject({ code: 0 });
  await expect(log.createClient(secret).me()).rejects.toMatchObject({ code: "unauthenticated" });
  const list = await cli("token", "list");
  expect(list.stdout).toMatch(new RegExp(`^${tokenId} +siem +auditor +\\S+ +revoked `, "m"));
  expect(list.stdout).toMatch(/ app +writer +\S+ +active$/m);
  expect(created.stderr + bySecret.stderr + list.stdout).not.toContain(secret);

  expect((await cli("token", "revoke", "--all")).stdout).toContain("Revoked 1 token.");
  await expect(log.createClient(other).me()).rejects.toMatchObject({ code: "unauthenticated" });
});

test("folder sets, lists and removes the rule that decides what a member reads", async () => {
  await log.seedRows({ at: "2024-01-01T00:00:00.000Z", folder: "hr/pay", target: "salaries" });
  const member = log.createClient(await log.issueToken("bo", "member"));
  const readable = async () => (await member.page({ until: "2025-01-01" })).rows.map((row) => row.target);

  expect(await cli("folder", "set", "hr", "open", "--reader", "bo")).toMatchObject({ code: 2 });
  await cli("folder", "set", "hr", "sealed", "--reader", "bo", "--reader", "cy");
  expect(await readable()).toEqual(["salaries"]);
  expect((await cli("folder", "list")).stdout).toBe('FOLDER  POSTURE  READERS\nhr      sealed   "bo", "cy"\n');
  await cli("folder", "remove", "hr");
  expect(await readable()).toEqual([]);
});
