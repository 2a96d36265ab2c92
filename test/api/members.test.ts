import * as fc from "fast-check";
import { expect, test } from "vitest";
import { anyRow, anyRules, FOLDERS, isVisibleToMember, setRules, TIMES } from "./folder-rules.ts";
import { collectItems, formatLines, listIds, readExport, readStoredRows, sha256 } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();

/** Returns every response that a member can observe, following each cursor to the last page. */
async function readAllResponses(token, hiddenId) {
  async function* readPages(path) {
    for (let cursor = ""; cursor !== null;) {
      const response = await log.sendRequest(path + cursor, { token });
      const body = await response.text();
      yield { path, status: response.status, headers: [...response.headers].filter(([name]) => name !== "date"), body };
      const next = path.startsWith("/api/audit?") && JSON.parse(body).next;
      cursor = next ? `&cursor=${next}` : null;
    }
  }
  const paths = [
    "/api/audit?limit=4&digest=true",
    `/api/audit?limit=3&order=asc&digest=true&since=${TIMES[1]}&until=2024-03-12`,
    `/api/audit?id=${hiddenId}`,
    "/api/audit?folder=hr/pay&actor=bob",
    "/api/audit?limit=2&search=B&actionPrefix=note.",
    "/api/audit?limit=2&actor=ada&actor=bob&detail.n=1",
    "/api/audit/counts?by=folder",
    "/api/audit/counts?by=day&search=e",
    "/api/audit/export?actor=bob&actor=eve",
    "/api/audit?cursor=damaged",
    "/api/audit/export?format=canonical",
    "/api/audit/export?format=csv&until=2024-03-11",
    "/api/tokens",
    "/api/verify",
  ];
  return Promise.all(paths.map((path) => collectItems(readPages(path))));
}

test("no write, edit or deletion that a member may not read changes a byte of any response to them", async () => {
  const token = await log.issueToken("ada", "member");
  const seen = { visible: 0, hidden: 0 };
  const rows = (length) => fc.array(anyRow, { minLength: length, maxLength: length });
  const property = fc.property(anyRules, rows(24), rows(24), async (rules, first, later) => {
    await log.runSql("DELETE FROM audit_log");
    await setRules(log, rules);
    const hidden = (await log.seedRows(...first)).filter((row) => !isVisibleToMember(rules, row));
    const [edited, ...deleted] = listIds(hidden);
    const before = await readAllResponses(token, edited);
    const visible = (await readStoredRows(log)).filter((row) => isVisibleToMember(rules, row));
    expect(JSON.parse(before[0][0].body)).toMatchObject({
      digest: { value: sha256(formatLines(visible)) },
      integrity: {
        entries: visible.length,
        oldest: visible[0]?.at ?? null,
        newest: visible.at(-1)?.at ?? null,
        actors: new Set(visible.map((row) => row.actor)).size,
        unattributed: visible.filter((row) => row.actor === "[redacted]").length,
      },
    });
    expect(before[0].flatMap(({ body }) => listIds(JSON.parse(body).rows))).toEqual(listIds(visible).reverse());

    await log.seedRows(...later.filter((row) => !isVisibleToMember(rules, row)));
    await log.issueToken("bob", "member");
    await log.owner.putFolder({ path: "elsewhere", posture: "private" });
    await log.runSql(
      "UPDATE audit_log SET actor = 'eve', at = '', detail = hex(zeroblob(9000)) WHERE id = ?",
      edited ?? "",
    );
    expect(await readAllResponses(token, edited)).toEqual(before);
    await log.runSql("DELETE FROM audit_log WHERE id IN (SELECT value FROM json_each(?))", JSON.stringify(deleted));
    expect(await readAllResponses(token, edited)).toEqual(before);
    seen.visible += visible.length;
    seen.hidden += hidden.length;
  });
  await fc.assert(property, { seed: 10, numRuns: 4, endOnFailure: true });
  expect(Math.min(seen.visible, seen.hidden)).toBeGreaterThan(30);
});

test("a member reads just what the rules on a folder's path allow, and an owner or auditor reads all", async () => {
  const [ada, auditor] = await Promise.all(
    ["member", "auditor"].map(async (role) => log.createClient(await log.issueToken("ada", role))),
  );
  await log.seedRows(
    ...[null, ...FOLDERS].flatMap((folder) => ["ada", "bob"].map((actor) => ({ at: TIMES[0], actor, folder }))),
  );
  const all = await readStoredRows(log);
  const readCanonical = (client) => readExport(client, { format: "canonical" });
  const property = fc.property(anyRules, async (rules) => {
    await setRules(log, rules);
    expect(await readCanonical(ada)).toBe(formatLines(all.filter((row) => isVisibleToMember(rules, row))));
  });
  await fc.assert(property, { seed: 3, numRuns: 40, examples: [[[]]] });
  await setRules(
    log,
    FOLDERS.map((path) => ({ path, posture: "private", readers: [] })),
  );
  expect([await readCanonical(log.owner), await readCanonical(auditor)]).toEqual([formatLines(all), formatLines(all)]);
});

test("making a folder private hides its history on the next request, in the middle of paging too", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.owner.putFolder({ path: "hr", posture: "open" });
  await log.seedRows(
    ...["hr/pay", "hr/pay", "hr", "hr"].map((folder, index) => ({ id: `r${index}`, at: TIMES[index], folder })),
  );
  const first = await ada.page({ limit: 1 });
  expect(first.integrity).toMatchObject({ entries: 4, oldest: TIMES[0] });

  await log.owner.putFolder({ path: "hr/pay", posture: "private" });
  const narrowed = { rows: [{ id: "r2" }], next: null, integrity: { entries: 2, oldest: TIMES[2] } };
  expect(await ada.page({ cursor: first.next })).toMatchObject(narrowed);
  const owners = await log.owner.page({ limit: 1 });
  expect((await ada.page({ cursor: owners.next })).integrity).toMatchObject(narrowed.integrity);

  await log.owner.putFolder({ path: "hr", posture: "private" });
  expect(await ada.page({ cursor: first.next, digest: true })).toEqual({
    rows: [],
    next: null,
    integrity: { entries: 0, oldest: null, newest: null, actors: 0, unattributed: 0 },
    digest: { value: sha256(""), rows: 0, complete: true, next: null },
  });
});

test("a member's digest is complete though hidden rows follow its 10,000th", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  await log.seedDays("2024-03-10", 10_000);
  await setRules(
    log,
    [0, 1, 2].map((team) => ({ path: `team-${team}`, posture: "open", readers: [] })),
  );
  const readDigest = async (client) => (await client.page({ digest: true, limit: 1 })).digest;
  expect(await readDigest(log.owner)).toMatchObject({ rows: 10_000, complete: false });
  expect(await readDigest(ada)).toMatchObject({ rows: 10_000, complete: true, next: null });
});

test("thousands of rules, of every length, stay within D1's limits on a statement", async () => {
  const ada = log.createClient(await log.issueToken("ada", "member"));
  const paths = Array.from({ length: 1500 }, (_, index) => String(index).padEnd(4 + (index % 500), "x"));
  await setRules(
    log,
    paths.flatMap((path) => [
      { path, posture: "sealed", readers: ["ada"] },
      { path: `${path}/p`, posture: "private", readers: [] },
    ]),
  );
  await log.seedRows(
    { id: "yes", at: TIMES[0], folder: `${paths[999]}/a` },
    { at: TIMES[0], folder: `${paths[999]}/p/a` },
  );
  expect(await ada.page({ digest: true })).toMatchObject({ rows: [{ id: "yes" }], digest: { rows: 1 } });
});
