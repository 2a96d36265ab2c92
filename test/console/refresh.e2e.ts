import { createHash } from "node:crypto";
import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import { formatDate, sealShortHistory } from "./history.ts";
import {
  expectAfterRefresh,
  expectEventually,
  expectText,
  getButton,
  getFact,
  getHeadline,
  getLink,
  getRegion,
} from "./page.ts";

const { log, openConsole } = useConsole();

const DAY = getRelativeDay(-4);
const HEADLINE = `1 row of ${formatDate(DAY)} was altered after sealing.`;
const setActor = (actor) => log.runSql("UPDATE audit_log SET actor = ? WHERE id = ?", actor, `${DAY}-0000001`);
async function tamperAndCheck() {
  await setActor("someone-else");
  await log.owner.check({ day: DAY });
}

beforeEach(() => sealShortHistory(log));

test("an open overview shows a new finding on refresh, and reloads the days only when the status changes", async () => {
  const { page, requests } = await openConsole("#/", { hasFakeClock: true });
  const countRequests = (path) => requests.filter(({ pathname }) => pathname === path).length;
  await expectText(getHeadline(page)).toMatch(/^The log is intact/);
  await expectAfterRefresh(page, () => countRequests("/api/witness")).toBeGreaterThan(2);
  expect([countRequests("/api/witness/days"), countRequests("/api/witness/history")]).toEqual([1, 1]);
  await tamperAndCheck();
  await expectAfterRefresh(page, () => getHeadline(page).innerText()).toBe(HEADLINE);
  await page.getByRole("link", { name: `${formatDate(DAY)}: Tampered` }).waitFor();
});

test("a click on Overview reloads it, and an intact verdict is withdrawn while requests fail", async () => {
  const { page } = await openConsole("#/", { hasFakeClock: true });
  await expectText(getHeadline(page)).toMatch(/^The log is intact/);
  await page.route("**/api/witness", (route) => route.fulfill({ status: 403 }));
  await getLink(page, "Overview").click();
  await expectText(getHeadline(page)).toBe("The present state is not known.");
  await expectText(page.getByRole("alert")).toContain("may be out of date");
  await page.unroute("**/api/witness");
  await page.clock.pauseAt(Date.now() + 10_000);
  await tamperAndCheck();
  await getLink(page, "Overview").click();
  await expectText(getHeadline(page)).toBe(HEADLINE);
});

test("an open day shows a new finding on refresh, and drops its earlier successful check", async () => {
  const { page } = await openConsole(`#/day/${DAY}`, { hasFakeClock: true });
  await getButton(page, "Verify now").click();
  await page.getByText("The check passed.").waitFor();
  await tamperAndCheck();
  await expectAfterRefresh(page, () => getHeadline(page).innerText()).toBe("Tampered");
  expect(await page.getByText("The check passed.").count()).toBe(0);
});

test("an open log and its digest are refreshed when the rows change", async () => {
  const window = `since=${DAY}&until=${getRelativeDay(-3)}`;
  const computeDigest = async () =>
    createHash("sha256")
      .update(await (await log.sendRequest(`/api/audit/export?${window}&format=canonical`)).text())
      .digest("hex");
  const { page } = await openConsole(`#/log?${window}`, { hasFakeClock: true });
  const digest = page.locator(".digest code");
  await getButton(page, "Digest of this window").click();
  await expectText(digest).toBe(await computeDigest());
  await log.seedRows({ at: `${DAY}T12:00:00.000Z` });
  await expectAfterRefresh(page, () => getFact(page, "Rows in window").innerText()).toBe("5");
  await setActor("someone-else");
  await expectAfterRefresh(page, () => digest.innerText()).toBe(await computeDigest());
  await expectText(page.getByRole("table")).toContain("someone-else");
});

test("Verify now fails on a finding that has no day", async () => {
  await log.runSql("CREATE TRIGGER quiet BEFORE INSERT ON audit_log BEGIN SELECT RAISE(IGNORE); END");
  const { page } = await openConsole(`#/day/${DAY}`);
  await getButton(page, "Verify now").click();
  await expectText(getRegion(page, "Check again")).toMatch(/The check failed.*"quiet".*Next step: Undo it/s);
  await expectText(getRegion(page, "Status")).toContain("Something else needs attention");
});

test("Verify now on today says that it checked nothing, and then up to when it checked", async () => {
  const { page } = await openConsole(`#/day/${getRelativeDay(0)}`);
  const outcome = getRegion(page, "Check again").getByRole("status");
  await getButton(page, "Verify now").click();
  await expectText(outcome).toMatch(/^The check was inconclusive.*nothing was verified/s);
  expect(await outcome.innerText()).not.toContain("no findings");

  await log.seedRows({ id: "early", at: `${getRelativeDay(0)}T00:00:00.000Z` });
  expect(await log.fireCron("checkpoint")).toBeNull();
  const { witnessedUntil } = await log.owner.witness();
  const until = `${formatDate(witnessedUntil)}, ${witnessedUntil.slice(11, 16)} UTC`;
  await getButton(page, "Verify now").click();
  await expectText(outcome).toContain("Pending: 1 row compared");
  await expectText(outcome).toContain(`checked up to ${until}`);
  await expectText(getRegion(page, "Status")).toContain(`witnessed until ${until}`);

  await log.runSql("DELETE FROM audit_log WHERE id = 'early'");
  await getButton(page, "Verify now").click();
  await expectText(getHeadline(page)).toBe("Tampered");
  await getLink(page, "Overview").click();
  await expectText(getHeadline(page)).toBe(
    `1 row of ${formatDate(getRelativeDay(0))} was deleted after being witnessed.`,
  );
  await expectEventually(() => getFact(page, "Witnessed until").innerText()).toBe(until);
});
