import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  fetchWitnessDays,
  getDayWindow,
  getRowId,
  getSealKey,
  isPut,
  readNoticeCodes,
  sha256,
} from "./direct-access.ts";

const log = useLog({ inMemory: true });
const [FIRST, SECOND, THIRD] = [-6, -5, -4].map(getRelativeDay);

let posts = [];
const RESPONSES = {
  "/drops": (response) => response.destroy(),
  "/rejects": (response) => response.writeHead(500).end(),
  "/moved": (response) => response.writeHead(302, { location: "/heartbeat" }).end(),
};
const server = createServer(async (request, response) => {
  const { "content-type": type, authorization } = request.headers;
  posts.push({ to: request.url, type, authorization, body: await json(request) });
  (RESPONSES[request.url] ?? (() => response.end("ok")))(response);
});
const getUrl = (path) => `http://127.0.0.1:${server.address().port}${path}`;

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening").then(() => {}));
afterAll(() => void server.close().closeAllConnections());
beforeEach(async () => {
  await log.configureWitness({
    WITNESS_SINCE: FIRST,
    WITNESS_HEARTBEAT_URL: getUrl("/heartbeat"),
    WITNESS_ALERT_URL: getUrl("/alert"),
  });
});

/** Returns the run's error and its single post, and asserts that delivery was attempted `attempts` times. */
async function runDaily(date, attempts = 1) {
  posts = [];
  const thrown = await log.runDailyAfter(date);
  expect(posts).toEqual(Array(attempts).fill(posts[0]));
  return { thrown, ...posts[0] };
}

test("a clean run posts its head to the heartbeat, in the form that a Slack webhook takes", ON_WORKERD, async () => {
  const post = await runDaily(FIRST);
  const seal = sha256(await log.sink.get(getSealKey(FIRST)));
  expect(post).toEqual({
    thrown: null,
    to: "/heartbeat",
    type: "application/json",
    body: { status: "ok", day: FIRST, seal, text: expect.stringContaining(seal) },
  });
  expect(JSON.stringify(await log.owner.witness())).not.toContain("127.0.0.1");
});

test("an open finding is posted as an alert on every daily run, with no count and no name", async () => {
  await log.seedDays(FIRST, 3);
  await runDaily(FIRST);
  await alterRow(log, getRowId(FIRST, 1));
  for (const date of [SECOND, THIRD]) {
    const { thrown, to, body } = await runDaily(date);
    const seal = sha256(await log.sink.get(getSealKey(date)));
    expect([thrown, to]).toEqual(["1 finding open.", "/alert"]);
    expect(body).toEqual({ status: "alert", day: date, seal, text: expect.stringContaining("differ") });
    expect(body.text.replace(`${date} ${seal}`, "")).not.toMatch(/\d|eve/);
  }
});

test("unattributed rows alert once, when they are sealed, and stay counted", async () => {
  await log.seedRows({ at: `${FIRST}T10:00:00.000Z`, actor: "[redacted]" }, { at: `${FIRST}T11:00:00.000Z` });
  expect(await runDaily(FIRST)).toMatchObject({ thrown: null, to: "/alert" });
  expect(await readNoticeCodes(log)).toEqual(["unattributed"]);
  expect(await runDaily(SECOND)).toMatchObject({ to: "/heartbeat" });
  // A value that was wrong when written is sealed as it is: the count shows it, and no digest can.
  expect((await fetchWitnessDays(log, getDayWindow(FIRST))).days).toMatchObject([
    { verdict: "intact", integrity: { entries: 2, actors: 2, unattributed: 1 } },
  ]);
});

test("a late seal alerts", async () => {
  expect(await runDaily(SECOND)).toMatchObject({
    thrown: null,
    to: "/alert",
    body: { text: expect.stringContaining("sealed late") },
  });
  expect(await readNoticeCodes(log)).toEqual(["late"]);
});

test("a run that cannot start or cannot report alerts, and posts no error text but its own set-up's", async () => {
  await log.configureWitness({ WITNESS_SINCE: null });
  const notStarted = await runDaily(FIRST);
  expect(notStarted).toMatchObject({ to: "/alert", body: { status: "alert", day: null, seal: null } });
  expect(notStarted.body.text).toContain("WITNESS_SINCE is not set");

  await log.configureWitness({ WITNESS_SINCE: FIRST });
  await log.interceptCalls((call) => (isPut("runs/")(call) ? { error: "SECRET" } : null));
  const failed = await runDaily(FIRST);
  expect(failed).toMatchObject({ thrown: "SECRET", to: "/alert", body: { day: FIRST } });
  expect(failed.body.text).not.toContain("SECRET");
});

test.each(["/drops", "/moved"])(
  "an endpoint with the fault %s costs no seal and no report, and is logged",
  ON_WORKERD,
  async (path) => {
    await log.configureWitness({ WITNESS_HEARTBEAT_URL: getUrl(path) });
    expect(await runDaily(FIRST, path === "/moved" ? 1 : 3)).toMatchObject({ thrown: null, to: path });
    expect(await log.readReport()).toMatchObject({ status: "ok", head: { day: FIRST } });
    await expect.poll(() => log.logLines.join(), { timeout: 30_000 }).toContain("WITNESS_HEARTBEAT_URL");
    expect(log.logLines.join()).not.toContain(path);
  },
);

test("an alert that is not delivered fails the run", async () => {
  await log.configureWitness({ WITNESS_ALERT_URL: getUrl("/rejects") });
  expect((await runDaily(SECOND, 3)).thrown).toMatch(/sealed late.* WITNESS_ALERT_URL returned HTTP 500/);
});

test("a mistyped URL or acknowledgement is named, and costs no seal", async () => {
  await log.configureWitness({
    WITNESS_HEARTBEAT_URL: "hooks.example.test/SECRET",
    WITNESS_ACKNOWLEDGED: '[{"id":"x"}]',
  });
  const { thrown, body } = await runDaily(FIRST);
  expect(thrown).toMatch(/WITNESS_ACKNOWLEDGED must be JSON.* WITNESS_HEARTBEAT_URL must be/);
  expect([body.day, `${thrown}${body.text}`.includes("SECRET")]).toEqual([FIRST, false]);
});

test(
  "a healthchecks.io URL alone takes heartbeats, and alerts as failures, with its credentials",
  ON_WORKERD,
  async () => {
    const check = "/ping/5b1f0c1e-7a52-4d0b-9c3e-2f6a8d4e1b07";
    const url = getUrl(check).replace("//", "//ann:p%40ss@");
    await log.configureWitness({ WITNESS_HEARTBEAT_URL: url, WITNESS_ALERT_URL: null });
    expect(await runDaily(FIRST)).toMatchObject({ to: check, authorization: `Basic ${btoa("ann:p@ss")}` });
    expect(await runDaily(THIRD)).toMatchObject({ to: `${check}/fail`, body: { status: "alert" } });
  },
);
