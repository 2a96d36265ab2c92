import { createHmac, hkdfSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { generateToken } from "../../workers/contract/ids.ts";
import { getRelativeDay } from "../harness/days.ts";
import { EVENT, readProblem, readStoredRows, sha256 } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();
const getStatus = async (token) => (await log.sendRequest("/api/me", { token })).status;
const issueMemberToken = () => log.owner.createToken({ subject: "ada", role: "member", expiresAt: getRelativeDay(3) });
const rotateSecret = () => log.configureApi({ API_SECRET: generateToken() });
const adoptAll = async () => log.owner.adoptTokens(await log.owner.adoptableTokens());

/** Inserts an owner's token by SQL, and returns its secret. */
async function insertToken(id = `tok_${"0".repeat(32)}`) {
  const token = generateToken();
  await log.runSql(
    "INSERT INTO audit_tokens (hash, id, subject, role, created_at) VALUES (?, ?, 'eve', 'owner', ?)",
    sha256(token),
    id,
    getRelativeDay(0),
  );
  return token;
}

describe("SQL cannot mint or change a token", () => {
  test("an inserted row gets a 401, with no MAC, a malformed one or another row's", async () => {
    const issued = await log.owner.createToken({ subject: "eve", role: "owner" });
    const token = await insertToken();
    expect(await getStatus(token)).toBe(401);
    for (const mac of ["''", "'not hex'", "'00'", "(SELECT max(mac) FROM audit_tokens WHERE hash != ?1)"]) {
      await log.runSql(`UPDATE audit_tokens SET mac = ${mac} WHERE hash = ?1`, sha256(token));
      expect(await getStatus(token), mac).toBe(401);
    }
    const states = (await log.owner.tokens()).map(({ id, isAuthenticated }) => [id === issued.id, isAuthenticated]);
    expect(states).toEqual([
      [false, false],
      [true, true],
    ]);
  });

  test.each([
    "role = 'owner'",
    "subject = 'bob'",
    "id = 'tok_owner'",
    "expires_at = NULL",
    "expires_at = '2999-01-01T00:00:00.000Z'",
    "subject = 'ad', id = id || 'a'",
  ])("a row updated with %s gets a 401", async (assignment) => {
    const { token } = await issueMemberToken();
    await log.runSql(`UPDATE audit_tokens SET ${assignment}`);
    expect(await getStatus(token)).toBe(401);
  });

  test("a replaced hash gets a 401", async () => {
    await issueMemberToken();
    const token = generateToken();
    await log.runSql("UPDATE audit_tokens SET hash = ?", sha256(token));
    expect(await getStatus(token)).toBe(401);
  });

  test.each([
    ["by id", (id) => log.owner.revokeToken(id)],
    ["with all others", () => log.owner.revokeAllTokens()],
  ])("clearing revoked_at does not revive a token revoked %s, even if SQL had set it first", async (_, revoke) => {
    for (const revokedAt of [null, getRelativeDay(0)]) {
      const { id, token } = await issueMemberToken();
      await log.runSql("UPDATE audit_tokens SET revoked_at = ?", revokedAt);
      await revoke(id);
      await log.runSql("UPDATE audit_tokens SET revoked_at = NULL");
      expect(await getStatus(token)).toBe(401);
    }
  });
});

describe("API_SECRET", () => {
  test("stored MACs keep their key derivation and encoding, and a valid MAC does not outlast the expiry", async () => {
    const API_SECRET = "s".repeat(32);
    await log.configureApi({ API_SECRET });
    const key = Buffer.from(hkdfSync("sha256", API_SECRET, "", "signpost-audit token MAC", 32));
    const token = await insertToken("tok_1");
    for (const [expiresAt, expectedStatus] of [
      [null, 200],
      [`${getRelativeDay(2)}T00:00:00.000Z`, 200],
      [`${getRelativeDay(-1)}T00:00:00.000Z`, 401],
    ]) {
      const expiry = expiresAt ? `,"expiresAt":"${expiresAt}"` : "";
      const message = `{"hash":"${sha256(token)}","id":"tok_1","subject":"eve","role":"owner"${expiry}}`;
      const mac = createHmac("sha256", key).update(message).digest("hex");
      await log.runSql("UPDATE audit_tokens SET expires_at = ?, mac = ?", expiresAt, mac);
      expect(await getStatus(token), message).toBe(expectedStatus);
    }
  });

  test.each([null, "x".repeat(31)])("when it is %s only OWNER_TOKEN works, and can revoke", async (API_SECRET) => {
    const { id, token } = await issueMemberToken();
    await log.configureApi({ API_SECRET });
    for (const response of [
      log.sendRequest("/api/me", { token }),
      log.sendRequest("/api/tokens", { json: { subject: "bob", role: "member" } }),
      log.sendRequest("/api/tokens/adoption"),
    ])
      expect(await readProblem(response)).toMatchObject({
        code: "not_configured",
        detail: expect.stringMatching(/API_SECRET.*signpost-audit deploy/),
      });
    await log.owner.record(EVENT);
    expect(await log.owner.tokens()).toMatchObject([{ id, isAuthenticated: false }]);
    expect(await log.owner.revokeAllTokens()).toBe(1);
  });
});

describe("adoption", () => {
  test("restores live tokens after a rotation, with one audit row each and no finding", async () => {
    const [live, revoked, expired] = [await issueMemberToken(), await issueMemberToken(), await issueMemberToken()];
    await log.owner.revokeToken(revoked.id);
    await log.runSql("UPDATE audit_tokens SET expires_at = ? WHERE id = ?", getRelativeDay(-1), expired.id);
    await log.sealThrough(getRelativeDay(-3));
    await rotateSecret();
    expect(await getStatus(live.token)).toBe(401);

    expect([await adoptAll(), await adoptAll()]).toEqual([[live.id], []]);
    expect(await getStatus(live.token)).toBe(200);
    const detail = JSON.stringify({ subject: "ada", role: "member", expiresAt: `${getRelativeDay(3)}T00:00:00.000Z` });
    expect(await readStoredRows(log, "action = 'token.adopt'")).toMatchObject([
      { actor: "owner", via: "tok_owner", target: live.id, detail },
    ]);
    expect(await log.runDailyAfter(getRelativeDay(-2))).toBeNull();
  });

  test.each(["role = 'owner'", `hash = '${"0".repeat(64)}'`, "revoked_at = '2020'"])(
    "skips a token that was updated with %s after it was listed",
    async (assignment) => {
      await issueMemberToken();
      await rotateSecret();
      const listed = await log.owner.adoptableTokens();
      await log.runSql(`UPDATE audit_tokens SET ${assignment}`);
      expect([listed.length, await log.owner.adoptTokens(listed)]).toEqual([1, []]);
    },
  );

  test("never offers a row with the id of OWNER_TOKEN", async () => {
    await insertToken("tok_owner");
    expect(await log.owner.adoptableTokens()).toEqual([]);
  });
});
