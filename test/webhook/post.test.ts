import { afterEach, expect, test, vi } from "vitest";
import { postMessage } from "../../workers/contract/webhook/post.ts";
import { isHttpUrl } from "../../workers/contract/webhook/url.ts";

const ALERT = { status: "alert", day: "2026-03-01", seal: "ab".repeat(32), text: "Rows <!channel> & @everyone" };
const UUID = "5b1f0c1e-7a52-4d0b-9c3e-2f6a8d4e1b07";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** Posts to a fake `fetch` that returns `responses` in order, and then repeats the last one. */
async function postTo(url, message = ALERT, responses = [[200, "OK"]]) {
  const sent = [];
  const fakeFetch = async (to, { headers, body }) => {
    const [status, text] = responses[Math.min(sent.length, responses.length - 1)];
    sent.push({ to, headers, body: JSON.parse(body) });
    if (status === null) throw new TypeError(`fetch failed: ${to}`);
    return new Response(text, { status });
  };
  vi.stubGlobal("fetch", fakeFetch);
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const posting = postMessage(url, message);
  await vi.runAllTimersAsync();
  return { result: await posting, attempts: sent.length, ...sent[0] };
}

test.each([
  "https://example.test/hook?a=1",
  "https://discord.com.example.test/api/webhooks/1/t",
  `https://example.test/${UUID}`,
])("%s gets the plain body", async (url) => {
  const headers = { "content-type": "application/json" };
  expect(await postTo(url)).toEqual({ result: null, attempts: 1, to: url, headers, body: ALERT });
});

test.each(["https://hooks.slack.com/services/T/B/x", "https://discord.com/api/webhooks/1/t/slack"])(
  "%s gets text with Slack's markup escaped",
  async (url) => expect((await postTo(url)).body.text).toBe("Rows &lt;!channel&gt; &amp; @everyone"),
);

test("Discord gets content that mentions nobody, and that fits with the head seal kept", async () => {
  const url = "https://discord.com/api/webhooks/1/t?thread_id=2";
  expect((await postTo(url)).body).toEqual({ content: ALERT.text, allowed_mentions: { parse: [] } });
  const { content } = (await postTo(url, { ...ALERT, text: `${"x".repeat(3000)} ${ALERT.seal}` })).body;
  expect([content.length <= 2000, content.endsWith(ALERT.seal)]).toEqual([true, true]);
});

test.each([
  "https://prod-15.uksouth.logic.azure.com:443/workflows/1/triggers/manual/paths/invoke?sig=x",
  "https://default1.0a.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/1",
])("%s gets a Teams card", async (url) => {
  const content = { type: "AdaptiveCard", body: [{ type: "TextBlock", text: ALERT.text }] };
  const attachments = [{ contentType: "application/vnd.microsoft.card.adaptive", content }];
  expect((await postTo(url)).body).toMatchObject({ type: "message", attachments });
});

test.each([
  [`https://hc-ping.com/${UUID}`, ""],
  [`https://hc-ping.com/${UUID}`, "/"],
  [`https://hc-ping.com/${UUID}`, "/fail"],
  [`https://hc-ping.com/${UUID}`, "/0"],
  ["https://hc-ping.com/pingkey/audit-log", ""],
  ["https://hc-ping.com/pingkey/fail", "/start"],
  [`https://monitor.example.test/checks/ping/${UUID}`, ""],
])("at %s%s an alert is a failure, and a test is neither that nor a success", async (check, suffix) => {
  for (const [status, signal] of Object.entries({ ok: "", alert: "/fail", test: "/log" }))
    expect((await postTo(`${check}${suffix}?create=1`, { ...ALERT, status })).to).toBe(`${check}${signal}?create=1`);
});

test.each([
  [[[302, ""]], { status: 302 }, 1],
  [[[404, ""]], { status: 404 }, 1],
  [[[200, "OK (not found)"]], { status: 404 }, 1],
  [[[200, "OK (rate limited)"]], { status: 429 }, 3],
  [[[503, ""]], { status: 503 }, 3],
  [[[null]], { status: null }, 3],
  [[[null], [429, ""], [204, null]], null, 3],
])("the responses %j give %j after %i attempts", async (responses, result, attempts) => {
  expect(await postTo(`https://hc-ping.com/${UUID}`, ALERT, responses)).toMatchObject({ result, attempts });
});

test.each([
  ["ann:p%40ss%3A", "ann:p@ss:"],
  ["token", "token:"],
  ["ann:100%é", "ann:100%é"],
])("the credentials %s are sent as Basic authentication", async (encoded, decoded) => {
  expect(await postTo(`https://${encoded}@example.test/hook`)).toMatchObject({
    to: "https://example.test/hook",
    headers: { authorization: `Basic ${Buffer.from(decoded).toString("base64")}` },
  });
});

test.each(["", "example.test/hook", "ftp://example.test/", "https://", "https://a.test/\nhttps://b.test/"])(
  "%j is not a URL to post to",
  (text) => expect(isHttpUrl(text)).toBe(false),
);
