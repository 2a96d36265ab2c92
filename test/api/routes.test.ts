import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ERROR_STATUS } from "../../workers/contract/errors.ts";
import { getRelativeDay } from "../harness/days.ts";
import { createOpenApiValidator } from "./openapi.ts";
import { collectItems, EVENT, readProblem, sha256 } from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const SEALED = getRelativeDay(-3);
const SEAL_KEY = `seals/${SEALED}.note`;
const ROLES = ["writer", "member", "auditor", "owner"];
const CALLERS = ["nobody", "stranger", ...ROLES];
const IMPORTED_ROWS = [{ ...EVENT, at: SEALED, via: "old", detail: '{"a":1}' }];
const POSTED_EVENT = { ...EVENT, folder: "hr", occurredAt: SEALED, detail: { a: 1 } };
const FOLDER_RULE = { path: "hr", posture: "sealed", readers: ["ada"] };
const NEW_TOKEN = { subject: "eve", role: "owner", expiresAt: getRelativeDay(9) };
const REPAIR_ROWS = [{ day: SEALED, part: 0, id: `${SEALED}-0000001` }];

/** Each row is the route, its allowed callers, its status, its query and its body. */
const ROUTE_TABLE = [
  ["POST /api/audit/import", "owner", 201, "", IMPORTED_ROWS],
  ["POST /api/audit", "owner writer", 201, "", POSTED_EVENT],
  ["GET /api/audit", "owner auditor member", 200, "?digest=true&limit=2"],
  ["GET /api/audit/counts", "owner auditor member", 200, "?by=folder"],
  ["GET /api/audit/export", "owner auditor member", 200, "?format=csv"],
  ["GET /api/sink", "owner auditor", 200, "?limit=1"],
  ["GET /api/sink/{key}", "owner auditor", 200],
  ["GET /api/copies", "owner auditor", 200, "?limit=1"],
  ["GET /api/copies/{key}", "owner auditor", 200],
  ["POST /api/witness/check", "owner auditor", 200, "", { day: SEALED }],
  ["POST /api/repair", "owner", 200, "", REPAIR_ROWS],
  ["GET /api/witness", "owner auditor", 200],
  ["GET /api/witness/days", "owner auditor", 200],
  ["GET /api/witness/history", "owner auditor", 200],
  ["GET /api/verify", "owner auditor", 200],
  ["GET /api/me", "owner auditor member writer", 200],
  ["PUT /api/folders", "owner", 200, "", FOLDER_RULE],
  ["GET /api/folders", "owner", 200],
  ["DELETE /api/folders", "owner", 204, "?path=hr"],
  ["POST /api/tokens", "owner", 201, "", NEW_TOKEN],
  ["DELETE /api/tokens/{id}", "owner", 204],
  ["GET /api/tokens", "owner member", 200],
  ["GET /api/tokens/adoption", "OWNER_TOKEN", 200],
  ["POST /api/tokens/adoption", "OWNER_TOKEN", 200, "", { fingerprints: [] }],
  ["GET /health", CALLERS.join(" "), 200],
  ["GET /openapi.json", CALLERS.join(" "), 200],
  ["DELETE /api/tokens", "owner", 200, "?all=true"],
].map(([route, allowed, status, query = "", json]) => ({ route, allowed: allowed.split(" "), status, query, json }));

const isWriteRoute = ({ route }) => !route.startsWith("GET ") && !route.endsWith("/check");

/** Returns the token of each caller. */
async function issueTokens(log) {
  const issueRoleToken = async (role) => [role, await log.issueToken(role === "member" ? "ada" : `an ${role}`, role)];
  const roleTokens = Object.fromEntries(await Promise.all(ROLES.map(issueRoleToken)));
  return { nobody: null, stranger: `spa_${"a".repeat(43)}`, OWNER_TOKEN: log.ownerToken, ...roleTokens };
}

/** Creates two seals, and a report with a finding for each of two altered rows. */
async function sealAndTamper(log) {
  await log.seedDays(SEALED, 3);
  await log.sealThrough(SEALED);
  await log.runSql("UPDATE audit_log SET actor = 'eve' WHERE target IN ('note-1', 'note-2')");
  expect(await log.runDailyAfter(getRelativeDay(-2))).not.toBeNull();
}

/** Returns the fingerprints of the adoptable tokens, after creating one. */
async function createAdoptableToken(log) {
  await log.owner.createToken(NEW_TOKEN);
  await log.runSql("UPDATE audit_tokens SET mac = NULL WHERE subject = 'eve'");
  return (await log.owner.adoptableTokens()).map(({ fingerprint }) => fingerprint);
}

const createSpareToken = async (log) => (await log.owner.createToken({ subject: "spare", role: "member" })).id;

/** Creates the state that a write route needs. The result may override the route's `pathParam` and `json`. */
const WRITE_SETUPS = {
  "POST /api/repair": sealAndTamper,
  "DELETE /api/folders": async (log) => void (await log.owner.putFolder(FOLDER_RULE)),
  "DELETE /api/tokens/{id}": async (log) => ({ pathParam: await createSpareToken(log) }),
  "POST /api/tokens/adoption": async (log) => ({ json: { fingerprints: await createAdoptableToken(log) } }),
};

/** Calls the route as every caller, and checks each response's status, headers and schema, and whether it wrote. */
async function expectRoute(log, tokens, { route, allowed, status, query, json, pathParam }) {
  const [method, path] = route.replace(/{\w+}/, pathParam).split(" ");
  async function expectResponse(caller) {
    const response = await log.sendRequest(path + query, { method, json, token: tokens[caller] });
    expect(await validator.listResponseErrors(route, response), caller).toEqual([]);
    const rejectionStatus = caller === "nobody" || caller === "stranger" ? 401 : 403;
    expect(response.status, caller).toBe(allowed.includes(caller) ? status : rejectionStatus);
    expect(response.headers.get("cache-control")).toBe("no-store");
    expect(response.headers.get("www-authenticate")).toBe(response.status === 401 ? "Bearer" : null);
  }
  const countRowsWritten = async (callers) =>
    (await log.measureUsage(() => Promise.all(callers.map(expectResponse)))).rowsWritten;
  const writingCallers = isWriteRoute({ route }) ? allowed : [];
  expect(await countRowsWritten([...new Set([...CALLERS, ...allowed]).difference(new Set(writingCallers))])).toBe(0);
  for (const caller of writingCallers) expect(await countRowsWritten([caller]), caller).toBeGreaterThan(0);
  expect(validator.getOperation(route).security).toHaveLength(allowed.includes("nobody") ? 0 : 1);
  if (json) expect(validator.listBodyErrors(route, json)).toEqual([]);
}

const log = useSharedLog({ keep: true });
let validator = null;
beforeAll(async () => {
  validator = createOpenApiValidator(await (await log.sendRequest("/openapi.json", { token: null })).json());
});

describe("a route that writes, for every role and for no token", () => {
  useSharedLog();

  test.each(ROUTE_TABLE.filter(isWriteRoute))("$route allows $allowed, and responds as described", async (row) => {
    const tokens = await issueTokens(log);
    await expectRoute(log, tokens, { ...row, ...(await WRITE_SETUPS[row.route]?.(log)) });
  });
});

describe("on a sealed log", () => {
  useSharedLog({ keep: true });
  let tokens = null;

  // Gives each response something to list: rows, seals, an open and a repaired finding, a rule and tokens.
  beforeAll(async () => {
    tokens = await issueTokens(log);
    await log.owner.importRows(IMPORTED_ROWS);
    await sealAndTamper(log);
    await log.owner.record(POSTED_EVENT);
    expect((await log.sendRequest("/api/repair", { json: REPAIR_ROWS })).status).toBe(200);
    await log.owner.check({ day: SEALED });
    await log.owner.putFolder(FOLDER_RULE);
    await log.owner.revokeToken(await createSpareToken(log));
    await createAdoptableToken(log);
  });

  test("the route table covers all that /openapi.json describes", () => {
    expect(ROUTE_TABLE.map(({ route }) => route).sort()).toEqual(validator.routes.toSorted());
  });

  test.each(ROUTE_TABLE.filter((row) => !isWriteRoute(row)))(
    "$route allows $allowed, and responds as described",
    async (row) => {
      const pathParam = row.route === "GET /api/copies/{key}" ? (await log.copies.list())[0] : SEAL_KEY;
      await expectRoute(log, tokens, { ...row, pathParam });
    },
  );

  test("a path spelt another way is also rejected without a token", async () => {
    for (const path of ["/api/audit/", "//api/audit", "/api//audit", "/API/audit", "/%61pi/audit", "/api/none"])
      expect([401, 404], path).toContain((await readProblem(log.sendRequest(path, { token: null }))).status);
    expect((await log.sendRequest("/api/audit", { method: "HEAD", token: null })).status).toBe(401);
  });

  describe("/openapi.json", () => {
    test("does not accept a response with a field missing, added or of another type", async () => {
      const page = await log.owner.page();
      for (const change of [{ integrity: undefined }, { extra: 1 }, { next: 7 }])
        expect(
          await validator.listResponseErrors("GET /api/audit", Response.json({ ...page, ...change })),
        ).toHaveLength(1);
    });

    test("rejects what the routes reject", () => {
      for (const body of [
        { actor: "ada" },
        { ...EVENT, at: SEALED },
        { ...EVENT, detail: "x" },
        Array(1001).fill(EVENT),
      ])
        expect(validator.listBodyErrors("POST /api/audit", body)).toHaveLength(1);
      for (const [name, good, bad] of [
        ["limit", 1000, 1001],
        ["order", "asc", "up"],
        ["digest", true, "yes"],
        ["since", SEALED, 1],
      ]) {
        expect(validator.listParameterErrors("GET /api/audit", name, good), name).toEqual([]);
        expect(validator.listParameterErrors("GET /api/audit", name, bad), name).toHaveLength(1);
      }
    });
  });

  test("/health is open to any monitor, reads nothing, and says nothing about activity", async () => {
    const usage = await log.measureUsage(async () => {
      const response = await log.sendRequest("/health", { token: null });
      expect([await response.json(), response.headers.get("access-control-allow-origin")]).toEqual([{ ok: true }, "*"]);
    });
    expect([usage.queries, usage.witnessCalls]).toEqual([0, 0]);
    expect((await log.sendRequest("/api/audit")).headers.has("access-control-allow-origin")).toBe(false);
  });

  describe("/api/sink", () => {
    test("lists every object once, by prefix and page, though R2 gives short pages", async () => {
      await log.imposeLimits({ listLength: 1 });
      onTestFinished(() => log.imposeLimits({}));
      const keys = await log.sink.list();
      const listed = [];
      for (let page = { next: undefined }; page.next !== null; listed.push(...page.objects)) {
        page = await log.owner.sinkPage({ limit: 2, cursor: page.next });
        expect(page.objects.length).toBeLessThanOrEqual(2);
      }
      expect(keys.length).toBeGreaterThan(4);
      expect(listed.map(({ key }) => key)).toEqual(keys);
      expect(await collectItems(log.owner.sinkObjects("seals/"))).toEqual(
        await Promise.all(
          [SEALED, getRelativeDay(-2)].map(async (date) => ({
            key: `seals/${date}.note`,
            size: (await log.sink.get(`seals/${date}.note`)).length,
            uploaded: expect.stringMatching(/^\d{4}-.*Z$/),
          })),
        ),
      );
    });

    test("gives an object's exact bytes, never as a page, and distinguishes absent from unreachable", async () => {
      const bytes = Buffer.concat([Buffer.from("<script>"), Buffer.from([0, 0xff, 0xfe, 13, 10])]);
      const key = "odd key/100%?#é.html";
      await log.sink.put(key, bytes);
      expect(sha256(await log.owner.sinkObject(key))).toBe(sha256(bytes));
      const seal = await log.sendRequest(`/api/sink/${SEAL_KEY}`);
      expect(Object.fromEntries(seal.headers)).toMatchObject({
        "content-type": "application/octet-stream",
        "x-content-type-options": "nosniff",
      });
      expect(Buffer.from(await seal.arrayBuffer())).toEqual(await log.sink.get(SEAL_KEY));
      expect(await log.owner.sinkObject("seals/none")).toBeNull();
      expect(await log.owner.sinkObject("x".repeat(2000))).toBeNull();
      await log.interceptCalls(({ store }) => store === "r2" && { error: "get: Unspecified error (0)" });
      onTestFinished(() => log.interceptCalls(null));
      await expect(log.owner.sinkObject(key)).rejects.toMatchObject({ status: 503, code: "unavailable" });
    });
  });
});

test("docs/http-api.md gives each route its roles, and each error its status", () => {
  const page = readFileSync("docs/http-api.md", "utf8");
  for (const { route, allowed } of ROUTE_TABLE)
    expect(page).toContain(`| \`${route}\` | ${allowed.includes("nobody") ? "anyone" : allowed.join(", ")} |`);
  for (const [code, status] of Object.entries(ERROR_STATUS)) expect(page).toContain(`| \`${code}\` | ${status} |`);
});
