import { beforeAll, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { checkAppearance, checkAppearanceAt } from "./appearance.ts";
import { useConsole } from "./browser.ts";
import { ALTERED_ID, formatDate, LONG_HISTORY_DAYS, sealLongHistory, TAMPERED_DAY } from "./history.ts";
import {
  downloadFile,
  expectEventually,
  expectText,
  getButton,
  getCalendarCell,
  getFact,
  getHeadline,
  getLegend,
  getLink,
  getRegion,
  navigate,
} from "./page.ts";

// These tests share one intact log of 400 days, and must not modify it.

const { log, openConsole } = useConsole({ keep: true });

beforeAll(() => sealLongHistory(log));

test("the overview reports an intact log in four API requests, and scans no row", async () => {
  const sealCount = (await log.sink.list("seals/")).length;
  expect(sealCount).toBeGreaterThanOrEqual(LONG_HISTORY_DAYS);
  let tab = null;
  const cost = await log.measureUsage(async () => {
    tab = await openConsole();
    await expectText(getHeadline(tab.page)).toBe(
      `The log is intact: all ${sealCount} sealed days passed their last check.`,
    );
    await tab.page.waitForLoadState("networkidle");
  });
  const paths = tab.requests.map((url) => url.pathname).filter((path) => path.startsWith("/api/"));
  expect(paths.sort()).toEqual(["/api/me", "/api/witness", "/api/witness/days", "/api/witness/history"]);
  await expectText(getLegend(tab.page)).toMatch(new RegExp(`^All years:\\s+Intact\\s+${sealCount}\\b`));
  // Only the schema is read.
  expect(cost.rowsRead).toBeLessThan(100);
  expect(await getRegion(tab.page, "Needs attention").count()).toBe(0);
});

test("the overview shows the last and next run, each day's rows and last check, and the year before", async () => {
  const { page } = await openConsole();
  const { lastRun, nextRunAt } = await log.owner.witness();
  const ranAt = `${formatDate(lastRun.ranAt)}, ${lastRun.ranAt.slice(11, 16)} UTC`;
  await expectText(getFact(page, "Last run")).toBe(ranAt);
  await expectText(getFact(page, "Next daily run")).toBe(`${formatDate(nextRunAt)}, 03:00 UTC`);
  const { entries } = (await log.readSeal(getRelativeDay(-3))).integrity;
  expect(await getCalendarCell(page, getRelativeDay(-3)).getAttribute("aria-label")).toBe(
    `${formatDate(getRelativeDay(-3))}: Intact, ${entries} rows, last checked ${ranAt}`,
  );

  const [firstDay] = await page.locator(".calendar a").evaluateAll((days) => days.map(({ id }) => id.slice(4)));
  const [{ total, unattributed }] = await log.runSql(
    "SELECT count(*) AS total, sum(actor = '[redacted]') AS unattributed FROM audit_log WHERE at >= ? AND date(at) <= ?",
    firstDay,
    (await log.readReport()).head.day,
  );
  expect(unattributed).toBeGreaterThan(0);
  await expectText(getRegion(page, "Rows per day")).toContain(
    `${total.toLocaleString("en")} rows, ${unattributed} unattributed`,
  );

  await getLink(page, "Earlier").click();
  await getCalendarCell(page, getRelativeDay(-LONG_HISTORY_DAYS)).waitFor();
});

test("a day shows its seal and its link to the day before, and the download is the sink's bytes", async () => {
  const { page } = await openConsole(`#/day/${getRelativeDay(-3)}`);
  const seal = await log.readSeal(getRelativeDay(-3));
  await expectText(getHeadline(page)).toBe("Intact");
  await expectText(getFact(page, "Digest of the rows")).toBe(seal.digest);
  await expectText(getFact(page, "Link to the day before")).toMatch(new RegExp(`^${seal.prev}\\s+Matches`));
  expect(await downloadFile(page, getButton(page, "Download"))).toEqual({
    name: `${getRelativeDay(-3)}.note`,
    bytes: await log.sink.get(`seals/${getRelativeDay(-3)}.note`),
  });
  await getLink(page, `the seal of ${formatDate(getRelativeDay(-4))}`).click();
  await expectText(getFact(page, "Hash of this seal")).toBe(seal.prev);
});

test("the sink is listed newest first, a page at a time, and its objects are shown and downloaded", async () => {
  const { page } = await openConsole();
  const keys = (await log.sink.list("seals/")).reverse();
  const readListedKeys = () => page.getByRole("table").getByRole("link").allInnerTexts();
  await getLink(page, "Sink").click();
  await expectEventually(readListedKeys).toEqual(keys.slice(0, 50));
  await getLink(page, "Next").click();
  await expectEventually(readListedKeys).toEqual(keys.slice(50, 100));
  expect((await downloadFile(page, getButton(page, `Download ${keys[60]}`))).bytes).toEqual(
    await log.sink.get(keys[60]),
  );

  await getLink(page, keys[60]).click();
  await getLink(page, "Back to the list").click();
  await expectEventually(readListedKeys).toEqual(keys.slice(50, 100));
  await getLink(page, "Previous").click();
  await expectEventually(readListedKeys).toEqual(keys.slice(0, 50));

  await page.getByPlaceholder("Key prefix").fill(getRelativeDay(-9));
  await page.keyboard.press("Enter");
  await expectEventually(readListedKeys).toEqual([
    `seals/${getRelativeDay(-9)}.note`,
    ...(await log.sink.list(`fingerprints/${getRelativeDay(-9)}`)),
  ]);

  const reports = await log.sink.list("runs/");
  const [report] = reports;
  await getLink(page, "Run reports").click();
  await expectEventually(readListedKeys).toEqual(reports);
  await getLink(page, report).click();
  await expectEventually(() => getRegion(page, "As stored").locator("pre").textContent()).toBe(
    String(await log.sink.get(report)),
  );
});

test("every page has no axe violations or overflow", async () => {
  const { page } = await openConsole();
  await checkAppearance(page, "overview", "The log is intact");
  await checkAppearanceAt(page, "day", `#/day/${TAMPERED_DAY}`, "Digest of the rows");
  await checkAppearanceAt(page, "sink", "#/sink?prefix=seals/", "Seal of");
  await checkAppearanceAt(page, "object", `#/sink/object?key=seals/${TAMPERED_DAY}.note`, "As stored");
  await navigate(page, `#/log?since=${TAMPERED_DAY}&until=${getRelativeDay(-4)}&order=asc&row=${ALTERED_ID}`);
  await getButton(page, "Digest of this window").click();
  await checkAppearance(page, "log", "SHA-256 of");
  await navigate(
    page,
    `#/log?since=${getRelativeDay(-30)}&actor=user-1&actor=user-2&detail.text=xxxxxxxxxxxxx&until=${getRelativeDay(-29)}`,
  );
  await getButton(page, "Folder").click();
  await getButton(page, "Export").click();
  await checkAppearance(page, "filtered-log", "Exported");
});
