import { describe, expect, test, vi } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { EVENT, readProblem, readStoredRows, sha256 } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();
const getStatus = async (token) => (await log.sendRequest("/api/me", { token })).status;
const readAllRows = async () => (await log.owner.page({ order: "asc" })).rows;
const filterByAction = (rows, action) => rows.filter((row) => row.action === action);

describe("tokens", () => {
  test("a revoked token fails on the next request, and others stay valid", async () => {
    const [revoked, retained] = await Promise.all(
      [0, 1].map(() => log.owner.createToken({ subject: "ada", role: "member" })),
    );
    expect(await log.createClient(revoked.token).me()).toEqual({ subject: "ada", role: "member", tokenId: revoked.id });
    await log.owner.revokeToken(revoked.id);
    expect([await getStatus(revoked.token), await getStatus(retained.token)]).toEqual([401, 200]);
    expect(await log.owner.revokeAllTokens()).toBe(1);
    expect([await getStatus(retained.token), await getStatus(log.ownerToken)]).toEqual([401, 200]);
  });

  test("an expired token fails on the next request", async () => {
    const { token } = await log.owner.createToken({
      subject: "ada",
      role: "auditor",
      expiresAt: `${getRelativeDay(3)}T12:00:00+02:00`,
    });
    expect(await log.owner.tokens()).toMatchObject([
      { expiresAt: `${getRelativeDay(3)}T10:00:00.000Z`, revokedAt: null },
    ]);
    expect(await getStatus(token)).toBe(200);
    await log.runSql("UPDATE audit_tokens SET expires_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now')");
    expect(await readProblem(log.sendRequest("/api/me", { token }))).toMatchObject({
      status: 401,
      detail: expect.stringContaining("expired"),
    });
  });

  test("only a token's hash is stored, and neither it nor the id authenticates", async () => {
    const { id, token } = await log.owner.createToken({ subject: "ada", role: "owner" });
    expect(await log.runSql("SELECT hash FROM audit_tokens")).toEqual([{ hash: sha256(token) }]);
    for (const guess of [id, sha256(token), `${token}x`, token.slice(0, -1)]) expect(await getStatus(guess)).toBe(401);
  });

  test("a member lists only their own", async () => {
    const ada = log.createClient(await log.issueToken("ada", "member"));
    await log.issueToken("bob", "member");
    expect((await ada.tokens()).map(({ subject }) => subject)).toEqual(["ada"]);
    expect(await log.owner.tokens()).toHaveLength(2);
  });

  test("OWNER_TOKEN is disabled when unset or under 32 characters, and says so", async () => {
    for (const OWNER_TOKEN of [null, "", "x".repeat(31)]) {
      await log.configureApi({ OWNER_TOKEN });
      const problem = await readProblem(log.sendRequest("/api/me", { token: OWNER_TOKEN || "undefined" }));
      expect(problem).toMatchObject({ status: 401, detail: expect.stringContaining("OWNER_TOKEN") });
      expect(await getStatus("")).toBe(401);
    }
    await log.configureApi({ OWNER_TOKEN: `${"x".repeat(32)}\n` });
    const owner = log.createClient("x".repeat(32));
    expect(await owner.me()).toEqual({ subject: "owner", role: "owner", tokenId: "tok_owner" });
    await expect(owner.revokeToken("tok_owner")).rejects.toThrow(/secret OWNER_TOKEN/);
  });
});

describe("each token and folder change has its own audit row", () => {
  test("that says who made it, and a request that changes nothing has none", async () => {
    const admin = await log.owner.createToken({ subject: "root", role: "owner" });
    const root = log.createClient(admin.token);
    const { id } = await root.createToken({ subject: "ada", role: "member" });
    const rule = { path: "hr", posture: "sealed", readers: ["ada"] };
    for (const _ of ["first", "again"]) {
      await root.revokeToken(id);
      expect(await root.putFolder(rule)).toEqual(rule);
    }
    await root.putFolder({ ...rule, readers: ["bob"] });
    expect(await root.folders()).toEqual([{ ...rule, readers: ["bob"] }]);
    await root.deleteFolder("hr");
    await expect(root.deleteFolder("hr")).rejects.toMatchObject({ status: 404, field: "path" });
    await expect(root.revokeToken("tok_none")).rejects.toMatchObject({ status: 404, field: "id" });
    await root.revokeAllTokens();

    const byRoot = { actor: "root", via: admin.id, folder: null };
    const expected = [
      { actor: "owner", via: "tok_owner", action: "token.create", target: admin.id },
      { ...byRoot, action: "token.create", target: id, detail: { subject: "ada", role: "member", expiresAt: null } },
      { ...byRoot, action: "token.revoke", target: id, detail: { subject: "ada", role: "member" } },
      { ...byRoot, action: "folder.set", target: "hr", detail: { posture: "sealed", readers: ["ada"] } },
      { ...byRoot, action: "folder.set", target: "hr", detail: { posture: "sealed", readers: ["bob"] } },
      { ...byRoot, action: "folder.remove", target: "hr" },
      { ...byRoot, action: "token.revoke_all", detail: { ids: [admin.id] } },
    ];
    const rows = await readAllRows();
    expect(rows).toHaveLength(expected.length);
    expect(rows).toEqual(expect.arrayContaining(expected.map((row) => expect.objectContaining(row))));
  });

  test("that names each token that was revoked with all the others, over several rows if they are many", async () => {
    await log.runSql(
      `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 900)
       INSERT INTO audit_tokens (hash, id, subject, role, created_at)
       SELECT printf('%064d', i), printf(iif(i = 0, 'tok_%020000d', 'tok_%032d'), i), 'ada', 'member', '2020-01-01T00:00:00.000Z' FROM n`,
    );
    const ids = (await log.owner.tokens()).map(({ id }) => id).filter((id) => id.length === 36);
    // The oversized id was inserted by SQL, and must not prevent any revocation.
    expect(await log.owner.revokeAllTokens()).toBe(901);
    const named = filterByAction(await readAllRows(), "token.revoke_all").flatMap(({ detail }) => detail?.ids ?? []);
    expect([named.length, named.sort()]).toEqual([900, ids]);
  });

  test("that names a rule's readers, whatever they are called", async () => {
    const readers = ["deploy-token", "ada@example.test", "secret", "user42"];
    await log.owner.putFolder({ path: "hr", posture: "sealed", readers });
    expect(filterByAction(await readAllRows(), "folder.set")).toMatchObject([{ detail: { readers } }]);
  });

  test("in the same batch, so a change whose row cannot be written is not made", async () => {
    const { id } = await log.owner.createToken({ subject: "ada", role: "member" });
    await log.owner.putFolder({ path: "hr", posture: "private" });
    await log.runSql(
      "CREATE TRIGGER no BEFORE INSERT ON audit_log WHEN new.actor = 'owner' BEGIN SELECT RAISE(ABORT, 'no'); END",
    );
    const readState = () => Promise.all([log.owner.tokens(), log.owner.folders(), readStoredRows(log)]);
    const before = await readState();
    for (const change of [
      (owner) => owner.createToken({ subject: "bob", role: "owner" }),
      (owner) => owner.revokeToken(id),
      (owner) => owner.revokeAllTokens(),
      (owner) => owner.putFolder({ path: "hr", posture: "open" }),
      (owner) => owner.deleteFolder("hr"),
      (owner) => owner.importRows([{ ...EVENT, at: "2020-01-01" }]),
    ])
      await expect(change(log.owner)).rejects.toMatchObject({ status: 500 });
    expect(await readState()).toEqual(before);
  });
});

test("no secret reaches a row, a log line or an error", async () => {
  const { token } = await log.owner.createToken({ subject: "ada", role: "owner" });
  const password = "correct-horse-9";
  const secrets = [token, log.ownerToken, password, log.key.privateKey.split("+").slice(4).join("+")];
  const event = { ...EVENT, detail: { password, note: `${token} ${log.ownerToken} ${log.key.privateKey}` } };
  const attempts = [
    ["/api/audit", { json: event }],
    ["/api/audit/import", { json: { ...event, at: "2020-01-01" } }],
    ["/api/audit", { json: { ...event, actor: "" } }],
    ["/api/audit", { method: "POST", body: `{"password":${password}}` }],
    ["/api/me", { token: `${token}x` }],
    [`/api/audit?token=${token}`, {}],
    [`/api/tokens/${token}`, { method: "DELETE" }],
    ["/api/witness", {}],
  ];
  const sendAll = (callerToken) =>
    Promise.all(
      attempts.map(async ([path, init]) => (await log.sendRequest(path, { token: callerToken, ...init })).text()),
    );

  const responses = await sendAll(token);
  await log.interceptCalls(() => ({ error: "D1_ERROR: planted fault in SELECT" }));
  responses.push(...(await sendAll(token)), ...(await sendAll(log.ownerToken)));
  await log.interceptCalls(() => ({ error: "the last planted fault" }));
  await log.sendRequest("/api/audit");
  // These lines show that the Worker's log is captured, up to its last line.
  await vi.waitFor(() => expect(log.logLines.join()).toMatch(/planted fault in SELECT[\s\S]*the last planted/), 30_000);

  expect(responses.join()).not.toContain("planted fault");
  const rows = await readStoredRows(log);
  expect(filterByAction(rows, EVENT.action)).toHaveLength(2);
  const retained = JSON.stringify([responses, log.logLines, rows, await log.runSql("SELECT * FROM audit_tokens")]);
  for (const secret of secrets) expect(retained).not.toContain(secret);
});
