import { beforeEach, expect, test } from "vitest";
import { runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import { formatDate, runDailyNow, sealShortHistory } from "./history.ts";
import { expectText, getButton, getFact, getHeadline, getLink, getRegion, navigate } from "./page.ts";

const { log, openConsole } = useConsole();

const DAY = getRelativeDay(-4);
const SEAL = `seals/${DAY}.note`;
const alterRow = () => log.runSql("UPDATE audit_log SET actor = 'someone-else' WHERE id = ?", `${DAY}-0000001`);

beforeEach(() => sealShortHistory(log));

test("a deleted seal is missing at once, without a run, and intact once it is restored", async () => {
  const seal = await log.sink.get(SEAL);
  await log.sink.delete(SEAL);
  const { page } = await openConsole();
  await expectText(getHeadline(page)).toBe(`The seal of ${formatDate(DAY)} is missing.`);
  await getLink(page, `Seal missing on ${formatDate(DAY)}`).click();
  await expectText(getHeadline(page)).toBe("Missing");
  await log.sink.put(SEAL, seal);
  await getButton(page, "Verify now").click();
  await expectText(getHeadline(page)).toBe("Intact");
});

test("an edited seal is broken, even after a check that passed, and its fields are not shown", async () => {
  const { page } = await openConsole(`#/day/${DAY}`);
  await getButton(page, "Verify now").click();
  await page.getByText("Intact: 4 rows compared").waitFor();
  await log.sink.put(SEAL, String(await log.sink.get(SEAL)).replace('"entries":4', '"entries":3'));
  await navigate(page, "#/");
  await expectText(getHeadline(page)).toBe(`The seal of ${formatDate(DAY)} is broken.`);
  await navigate(page, `#/day/${DAY}`);
  await expectText(getHeadline(page)).toBe("Broken");
  expect(await getFact(page, "Rows").count()).toBe(0);
});

test("seals with no report are not reported as intact", async () => {
  await log.sink.delete(...(await log.sink.list("runs/")), ...(await log.sink.list("spares/")));
  const { page } = await openConsole();
  await expectText(getHeadline(page)).toMatch(/^No run report covers the seal/);
  await expectText(getRegion(page, "Needs attention")).toContain("Next step:");
});

test("a finding without a day is shown in full, with its next step", async () => {
  await log.runSql("CREATE TRIGGER quiet BEFORE INSERT ON audit_log BEGIN SELECT RAISE(IGNORE); END");
  await runDailyNow(log);
  const { page } = await openConsole();
  await expectText(getHeadline(page)).toBe("1 finding is open.");
  await expectText(getRegion(page, "Needs attention")).toMatch(/"quiet".*Next step: Undo it/s);
});

test("on a deployment's origin, commands include --url, and a missing alert URL is reported", async () => {
  await alterRow();
  await runDailyNow(log);
  const [{ id }] = (await log.readReport()).findings;
  // Chromium resolves every subdomain of localhost to loopback.
  const origin = log.url.replace("127.0.0.1", "audit.localhost");
  const { page } = await openConsole("#/", { origin });
  await expectText(getRegion(page, "Needs attention")).toContain("The witness has no alert or heartbeat URL.");
  await getLink(page, `Rows altered on ${formatDate(DAY)}`).click();
  await page.getByText("Or acknowledge it").click();
  await page.getByLabel("Your name").fill("admin-1");
  await page.getByLabel("Reason").fill("Planned");
  await expectText(getRegion(page, "Findings")).toContain(
    `npx signpost-audit witness acknowledge --url ${origin} ${id} --by`,
  );
});

test("without a local instance, the day's command uses npx and this origin", async () => {
  await alterRow();
  const { page } = await openConsole(`#/day/${DAY}`);
  const [npx, program, ...args] = (await getRegion(page, "Check again").locator(".copyable code").innerText()).split(
    " ",
  );
  expect([npx, program]).toEqual(["npx", "signpost-audit"]);
  expect(await runCli(args, { env: { SIGNPOST_AUDIT_TOKEN: log.ownerToken } })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`${DAY}-0000001`),
  });
});

test("an acknowledgement shows as pending, and once signed the finding stays listed", async () => {
  await alterRow();
  await runDailyNow(log);
  const [{ id }] = (await log.readReport()).findings;
  await log.configureWitness({
    WITNESS_ACKNOWLEDGED: JSON.stringify([{ id, by: "admin-1", reason: "<b>Erasure</b>" }]),
  });
  const { page } = await openConsole();
  await expectText(getRegion(page, "Needs attention")).toContain("An acknowledgement by admin-1 is not signed yet.");
  await runDailyNow(log);
  await page.reload();
  await expectText(getHeadline(page)).toBe("No finding is open, but the log has 1 acknowledged finding.");
  await expectText(getRegion(page, "Acknowledged findings")).toMatch(/Acknowledged by admin-1 on .*: <b>Erasure<\/b>/);
  await getLink(page, `Rows altered on ${formatDate(DAY)}`).click();
  await expectText(getHeadline(page)).toBe("Tampered, acknowledged");
  await expectText(getRegion(page, "Findings")).toMatch(/Acknowledged by admin-1 on .*: <b>Erasure<\/b>/);
});

test("an announced retention stays in view after the run that announced it", async () => {
  await log.configureWitness({ AUDIT_RETENTION_DAYS: "90" });
  await runDailyNow(log);
  await runDailyNow(log);
  const { from } = (await log.readReport()).retention.announced;
  const { page } = await openConsole();
  await expectText(getFact(page, "Rows are kept")).toContain(`For ever; 90 days from ${formatDate(from)}`);
});

test("an unreadable sink gives no verdict, and trying again recovers", async () => {
  const { page } = await openConsole(`#/day/${DAY}`);
  await expectText(getHeadline(page)).toBe("Intact");
  await log.interceptCalls(({ store }) => (store === "r2" ? { error: "R2 is down" } : null));
  await getButton(page, "Verify now").click();
  await expectText(getRegion(page, "Check again").getByRole("alert")).toContain("The day was not checked.");
  await getLink(page, "Overview").click();
  await expectText(page.getByRole("alert")).toContain("This could not be loaded.");
  expect(await getHeadline(page).count()).toBe(0);
  await log.interceptCalls(null);
  await getButton(page, "Try again").click();
  await expectText(getHeadline(page)).toMatch(/^The log is intact/);
});

test("a day too large for one request keeps the finding of its first part", async () => {
  await log.reset();
  await log.seedDays(DAY, 10_002);
  // A part of over 8 MB is checked alone, and a request stops once it has returned 4 MB of row values.
  const wideDetail = JSON.stringify({ text: "x".repeat(16_000) });
  await log.runSql("UPDATE audit_log SET detail = ? WHERE id < ?", wideDetail, `${DAY}-0000520`);
  await log.sealThrough(DAY);
  await log.runSql("UPDATE audit_log SET actor = 'someone-else' WHERE id < ?", `${DAY}-0000140`);
  const { page, requests } = await openConsole(`#/day/${DAY}`);
  await getButton(page, "Verify now").click();
  await page.getByText("Tampered: 10,002 rows compared, 1 finding").waitFor({ timeout: 0 });
  await getLink(page, `${DAY}-0000001`).waitFor();
  expect(requests.some((url) => url.pathname === "/api/verify" && url.searchParams.has("cursor"))).toBe(true);
});
