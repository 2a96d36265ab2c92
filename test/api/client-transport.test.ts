import { expect, test, vi } from "vitest";
import { AuditClient } from "../../workers/client/client.ts";

const EVENT = { actor: "ada", action: "note.update" };
const NOT_AN_API_RESPONSE = /did not return a signpost-audit API response/;

const createClient = (fetch, options = {}) =>
  new AuditClient({ url: "https://audit.example.test", token: "x", fetch, ...options });

const waitForAbort = (_url, { signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

test("each attempt times out if the server never responds", async () => {
  const fetch = vi.fn(waitForAbort);
  await expect(createClient(fetch, { retries: 1, timeoutMs: 1 }).me()).rejects.toThrow(
    /Could not reach .*timed out after 1 ms/,
  );
  expect(fetch).toHaveBeenCalledTimes(2);
});

test("the signal aborts a pending request", async () => {
  const controller = new AbortController();
  const pending = createClient(waitForAbort, { signal: controller.signal }).me();
  controller.abort(new Error("stopped"));
  await expect(pending).rejects.toThrow("stopped");
});

test.each([
  ["adoptTokens", [{ fingerprint: "a" }]],
  ["revokeAllTokens", undefined],
  ["deleteFolder", "hr"],
])("%s is not idempotent, so it is not retried after a lost response", async (method, argument) => {
  const fetch = vi.fn().mockRejectedValue(new TypeError("fetch failed"));
  await expect(createClient(fetch)[method](argument)).rejects.toMatchObject({ code: "unavailable" });
  expect(fetch).toHaveBeenCalledTimes(1);
});

test.each([
  ["another site's page", new Response("<h1>Sign in</h1>"), NOT_AN_API_RESPONSE],
  ["another service's JSON", Response.json({ ok: true }), NOT_AN_API_RESPONSE],
  ["an empty success", new Response(null, { status: 204 }), NOT_AN_API_RESPONSE],
  [
    "a redirect",
    Response.redirect("https://sso.example.test/in?state=1"),
    /redirects to https:\/\/sso\.example\.test\/in\./,
  ],
])("record fails on %s", async (_name, response, message) => {
  await expect(createClient(async () => response).record(EVENT)).rejects.toThrow(message);
});

test("a detail that JSON cannot represent is rejected before any request", async () => {
  const fetch = vi.fn();
  const rows = [EVENT, { ...EVENT, detail: { tags: new Set(["a"]) } }];
  await expect(createClient(fetch).record(rows)).rejects.toThrow("[1].detail has a value of the class Set");
  expect(fetch).not.toHaveBeenCalled();
});

test.each([{ url: "audit.example.test" }, { url: "https://ada:hunter2@example.test" }, { token: "hunter2\n…" }])(
  "the invalid option %j is rejected before any request, and is not included in the error",
  async (options) => {
    const fetch = vi.fn();
    await expect(createClient(fetch, options).me()).rejects.toMatchObject({
      name: "AuditError",
      message: expect.not.stringContaining("hunter2"),
    });
    expect(fetch).not.toHaveBeenCalled();
  },
);
