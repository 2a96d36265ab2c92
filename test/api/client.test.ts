import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readWranglerConfig } from "../../cli/wrangler-config.ts";
import { ApiError, AuditClient } from "../../workers/client/client.ts";
import { useLog } from "../harness/use-log.ts";
import { collectItems, EVENT, failQuery, listIds, readProblem, readStoredRows } from "./responses.ts";

const RATE_LIMIT = 15;
const { ratelimits } = readWranglerConfig();
const simple = { limit: RATE_LIMIT, period: 60 };
const bindings = ratelimits.map(({ name, namespace_id }) => [
  name,
  { type: "rate-limit", namespace: namespace_id, simple },
]);
const log = useLog({ api: { env: Object.fromEntries(bindings) } });

/** Creates a client of the real API with its own token. Response number `faultAt` is replaced by `injectFault`. */
async function createFaultyClient(faultAt, injectFault) {
  const requestUrls = [];
  const client = log.createClient(await log.issueToken("root", "owner"), {
    retries: 2,
    async fetch(url, init) {
      const response = await fetch(url, init);
      return requestUrls.push(url) === faultAt ? injectFault(response) : response;
    },
  });
  return { client, requestUrls };
}
const dropResponse = () => Promise.reject(new TypeError("fetch failed"));
const truncateResponse = async (response) => new Response((await response.text()).slice(0, 20), response);

describe("retries", () => {
  test.each([
    ["is lost", dropResponse],
    ["is truncated", truncateResponse],
    ["is a proxy's 502", () => new Response("<h1>Bad gateway</h1>", { status: 502 })],
  ])("rows whose response %s are sent again, and stored once", async (_name, injectFault) => {
    const { client, requestUrls } = await createFaultyClient(1, injectFault);
    const { rows } = await client.record([EVENT, EVENT]);
    expect([requestUrls.length, listIds(rows)]).toEqual([2, listIds(await readStoredRows(log, "actor = 'ada'"))]);
  });

  test("a token whose response is lost is not requested again", async () => {
    const { client } = await createFaultyClient(1, dropResponse);
    await expect(client.createToken({ subject: "ada", role: "member" })).rejects.toMatchObject({ code: "unavailable" });
    expect(await log.runSql("SELECT id FROM audit_tokens WHERE subject = 'ada'")).toHaveLength(1);
  });

  test("a 400 is not retried, and keeps its status, code and field", async () => {
    const { client, requestUrls } = await createFaultyClient(0);
    const error = await client.record({ ...EVENT, actor: "" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ApiError);
    expect([error.status, error.code, error.field, requestUrls.length]).toEqual([400, "invalid_field", "[0].actor", 1]);
  });

  test("paging fetches pages as they are needed, and resumes after a lost response and a 503", async () => {
    await log.seedDays("2024-03-10", 7);
    const { client, requestUrls } = await createFaultyClient(2, dropResponse);
    const rows = client.rows({ until: "2024-03-11", order: "asc", limit: 3 });
    const first = await rows.next();
    expect(requestUrls).toHaveLength(1);
    await failQuery(log, 4);
    expect(listIds([first.value, ...(await collectItems(rows))])).toEqual(
      listIds(await readStoredRows(log, "at < '2024-03-11'")),
    );
    expect(requestUrls).toHaveLength(5);
  });
});

describe("rate limits", () => {
  /** The counter resets each period, so more than `RATE_LIMIT` requests may be accepted. */
  async function sendUntilRateLimited(path, init) {
    for (let acceptedCount = 0; acceptedCount < 5 * RATE_LIMIT; acceptedCount++) {
      const response = await log.sendRequest(path, init);
      if (response.status === 429) return { acceptedCount, response };
      await response.text();
    }
    throw new Error("No request was limited");
  }

  test("a token past its limit gets 429, which stores nothing and does not affect other tokens", async () => {
    const [limitedToken, otherToken] = [await log.issueToken("a", "writer"), await log.issueToken("b", "writer")];
    const { acceptedCount, response } = await sendUntilRateLimited("/api/audit", { token: limitedToken, json: EVENT });
    expect(await readProblem(response)).toMatchObject({ code: "rate_limited" });
    expect(acceptedCount).toBeGreaterThanOrEqual(RATE_LIMIT);
    expect(await readStoredRows(log, "actor = 'ada'")).toHaveLength(acceptedCount);
    expect(await log.createClient(otherToken).me()).toMatchObject({ subject: "b" });
  });

  test("failed sign-ins are limited without locking a valid token out, and the client waits as Retry-After says", async () => {
    const { response } = await sendUntilRateLimited("/api/me", { token: "wrong" });
    expect(await log.owner.me()).toMatchObject({ role: "owner" });
    const seconds = Number(response.headers.get("retry-after"));
    expect(ratelimits.map(({ simple }) => simple.period)).toEqual([seconds, seconds]);

    const responses = [
      new Response(await response.text(), response),
      Response.json({ id: "tok_1", token: "t" }, { status: 201 }),
    ];
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const issued = new AuditClient({ url: log.url, token: "x", fetch: async () => responses.shift() }).createToken({
      subject: "ada",
      role: "member",
    });
    await vi.advanceTimersByTimeAsync(seconds * 1000 - 1);
    expect(responses).toHaveLength(1);
    await vi.advanceTimersByTimeAsync(1);
    expect(await issued).toMatchObject({ id: "tok_1" });
  });
});
