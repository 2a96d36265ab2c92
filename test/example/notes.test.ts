import { readdirSync, readFileSync } from "node:fs";
import { beforeEach, expect, test } from "vitest";
import { readExport, readStoredRows, sha256 } from "../api/responses.ts";
import { useHost } from "./use-host.ts";

const EXAMPLE = "test/example/notes";
const { log, host } = await useHost(
  `${EXAMPLE}/index.ts`,
  readFileSync(`${EXAMPLE}/migrations/0001_notes.sql`, "utf8"),
);
const USERS = ["ada", "bob", "admin", "owner"];
const sendAs = (user, method, path, json) => host(path, { token: `secret-of-${user}`, method, json });
const readWriteRows = () => readStoredRows(log, "action <> 'request'");
const readActivity = async (user, query = "") => (await sendAs(user, "GET", `/activity${query}`)).json();
const NOTE = { id: "n1", text: "first" };

beforeEach(async () => {
  const sessions = USERS.map(
    (user) => `('ses_${user}', '${sha256(`secret-of-${user}`)}', '${user}', ${user === "admin"})`,
  );
  await log.runSql(`INSERT INTO sessions VALUES ${sessions}`);
});

test("each write and each authenticated request is recorded, and the API reads and digests the rows", async () => {
  expect((await sendAs("nobody", "POST", "/notes", NOTE)).status).toBe(401);
  expect((await sendAs("ada", "POST", "/notes", NOTE)).status).toBe(201);
  expect((await sendAs("bob", "GET", "/none")).status).toBe(404);
  expect((await log.owner.page({ action: "note.create" })).rows).toMatchObject([
    { actor: "ada", folder: "notes/ada", target: "n1", via: "ses_ada", id: expect.stringMatching(/^aud_/) },
  ]);
  const requests = (await log.owner.page({ action: "request" })).rows;
  expect(requests.map(({ actor, target }) => `${actor} ${target}`).sort()).toEqual([
    "ada POST /notes",
    "bob GET /none",
  ]);
  const { digest } = await log.owner.page({ digest: true });
  expect(digest).toMatchObject({ rows: 3, value: sha256(await readExport(log.owner, { format: "canonical" })) });
});

test("a batch that rolls back leaves no audit row", async () => {
  await sendAs("ada", "POST", "/notes", NOTE);
  expect((await sendAs("bob", "POST", "/notes", NOTE)).status).toBe(500);
  expect(await readWriteRows()).toMatchObject([{ actor: "ada" }]);
});

test("an event that cannot be recorded stops the change, and names its field", async () => {
  const response = await sendAs("ada", "POST", "/notes", { ...NOTE, id: "x".repeat(513) });
  expect([response.status, await response.json()]).toEqual([
    400,
    { error: "target must be at most 512 bytes of UTF-8." },
  ]);
  expect(await log.runSql("SELECT * FROM notes")).toEqual([]);
});

test("of racing optimistic updates, only the one that matched is recorded", async () => {
  await sendAs("ada", "POST", "/notes", NOTE);
  const edits = ["ada", "ada", "ada", "bob"].map((user) => sendAs(user, "PUT", "/notes", { ...NOTE, version: 1 }));
  expect((await Promise.all(edits)).map(({ status }) => status).sort()).toEqual([204, 409, 409, 409]);
  expect(await readStoredRows(log, "action = 'note.update'")).toMatchObject([
    { actor: "ada", detail: '{"version":2}' },
  ]);
});

test("a permission and its rule change together, and the host's own users read by it", async () => {
  await sendAs("ada", "POST", "/notes", NOTE);
  const listReaders = async () => {
    const pages = await Promise.all(USERS.slice(0, 3).map((user) => readActivity(user, "?action=note.create")));
    return USERS.filter((_, index) => pages[index]?.rows.length === 1);
  };
  expect(await listReaders()).toEqual(["admin"]);
  await sendAs("ada", "PUT", "/sharing", ["bob"]);
  expect(await listReaders()).toEqual(["ada", "bob", "admin"]);
  await sendAs("ada", "PUT", "/sharing", []);
  expect(await listReaders()).toEqual(["ada", "admin"]);

  await log.runSql("CREATE TRIGGER no BEFORE UPDATE ON audit_folders BEGIN SELECT RAISE(ABORT, 'no'); END");
  expect((await sendAs("ada", "PUT", "/sharing", ["bob"])).status).toBe(500);
  expect(await log.runSql("SELECT readers FROM sharing")).toEqual([{ readers: "[]" }]);
  expect(await readStoredRows(log, "action = 'folder.set'")).toHaveLength(2);
});

test("a user who is called owner does not get the log's own rows", async () => {
  await log.issueToken("siem", "auditor");
  expect(await readActivity("owner")).toEqual({ error: expect.stringContaining("no member may read under that name") });
});

test("the log's tables are all named audit_, so they cannot clash with the host's", async () => {
  const objects = await log.runSql(
    "SELECT name FROM sqlite_master WHERE tbl_name NOT IN ('sessions', 'notes', 'sharing') AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*'",
  );
  expect(objects.map(({ name }) => name)).toContain("audit_migrations");
  expect(objects.filter(({ name }) => !name.startsWith("audit_"))).toEqual([]);
});

test("every TypeScript and TOML block of docs/library.md is a quotation of an example", () => {
  const removeIndentation = (text) => text.replace(/^ +/gm, "");
  const files = readdirSync("test/example", { recursive: true }).filter((name) => /\/.*\.(ts|toml)$/.test(name));
  const source = removeIndentation(files.map((name) => readFileSync(`test/example/${name}`, "utf8")).join(""));
  const quotes = [...readFileSync("docs/library.md", "utf8").matchAll(/```(?:ts|toml)\n(.*?)```/gs)];
  expect(quotes.length).toBeGreaterThan(5);
  for (const [, quote] of quotes) expect(source).toContain(removeIndentation(quote));
});
