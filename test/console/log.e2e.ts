import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { DESKTOP, PHONE, useConsole } from "./browser.ts";
import { DAY, DAY_LOG_HASH } from "./history.ts";
import {
  downloadFile,
  expectEventually,
  expectTargets,
  expectText,
  getButton,
  getFact,
  getField,
  getLink,
  getRegion,
  navigate,
} from "./page.ts";

const { log, openConsole } = useConsole();

const listTargets = (from, count, step = -1) =>
  Array.from({ length: count }, (_, index) => `note-${from + index * step}`);

test("the log is paged, and a reload, Back and a copied URL keep the view", async () => {
  await log.seedDays(DAY, 120);
  const { page } = await openConsole(DAY_LOG_HASH);
  await expectTargets(page).toEqual(listTargets(119, 50));
  await getLink(page, "Next").click();
  await expectTargets(page).toEqual(listTargets(69, 50));
  await page.keyboard.press("Enter");
  await expectTargets(page).toEqual(listTargets(19, 20));
  expect(await getLink(page, "Next").isDisabled()).toBe(true);
  await getLink(page, "Previous").click();
  await expectTargets(page).toEqual(listTargets(69, 50));
  await page.goBack();
  await expectTargets(page).toEqual(listTargets(19, 20));

  await page.locator(".rows tbody tr").nth(2).click();
  await expectText(getFact(page, "Target")).toBe("note-17");
  await page.reload();
  await expectText(getFact(page, "Target")).toBe("note-17");
  const other = await openConsole(new URL(page.url()).hash, { isNewTab: true });
  await expectText(getFact(other.page, "Target")).toBe("note-17");
  await expectText(getFact(other.page, "Rows in window")).toBe("120");
});

test("filters narrow the rows and not the integrity block, and the form follows the URL", async () => {
  await log.seedDays(DAY, 20, { days: 2 });
  const { page } = await openConsole(DAY_LOG_HASH);
  await getField(page, "Actor").fill("user-2");
  await getButton(page, "Apply").click();
  await expectTargets(page).toEqual(listTargets(17, 4, -5));
  await expectText(getFact(page, "Rows, unfiltered")).toBe("20");
  await getLink(page, "Time (UTC), newest first").click();
  await expectTargets(page).toEqual(listTargets(2, 4, 5));
  await getLink(page, "Clear filters").click();
  await expectTargets(page).toEqual(listTargets(0, 20, 1));
  expect(await getField(page, "Actor").inputValue()).toBe("");
  await page.goBack();
  await expectEventually(() => getField(page, "Actor").inputValue()).toBe("user-2");
});

test("a typed time is UTC in any zone, a row gives both times, and an invalid time is reported", async () => {
  await log.seedRows(
    { at: "2026-01-05T09:30:00.000Z", target: "early" },
    { at: "2026-01-05T10:30:00.000Z", target: "late" },
  );
  const { page } = await openConsole("#/log", { timezoneId: "Asia/Kolkata" });
  const since = page.getByLabel("Since (UTC)");
  await since.fill("2026-01-05 10:00");
  await since.press("Enter");
  await expectTargets(page).toEqual(["late"]);
  await getButton(page, "2026-01-05 10:30:00.000").click();
  await expectText(getFact(page, "Recorded")).toContain("2026-01-05 10:30:00.000 UTC (5 Jan 2026, 16:00:00 GMT+5:30)");

  await since.fill("01/05/2026");
  await since.press("Enter");
  await expectText(page.getByRole("alert")).toContain("Since must be a date");
  await expectEventually(() => since.getAttribute("aria-invalid")).toBe("true");
});

test.each([DESKTOP, PHONE])(
  "the integrity block stays in view at the bottom of a page $width wide",
  async (viewport) => {
    await log.seedDays(DAY, 60);
    const { page } = await openConsole(DAY_LOG_HASH, { viewport });
    await getLink(page, "Next").scrollIntoViewIfNeeded();
    expect(await page.evaluate(() => scrollY)).toBeGreaterThan(viewport.height);
    const { y, height } = await getRegion(page, "Integrity of this window").boundingBox();
    expect(y).toBe(0);
    expect(height).toBeLessThan(viewport.height / 5);
  },
);

test("the window's digest is the hash of its canonical export, and each export is the API's", async () => {
  await log.seedDays(DAY, 9000, { days: 2 });
  const { page } = await openConsole(DAY_LOG_HASH);
  for (const format of ["csv", "jsonl", "canonical"]) {
    await page.getByLabel("Export format").selectOption(format);
    const { bytes } = await downloadFile(page, getButton(page, "Export"));
    const response = await log.sendRequest(
      `/api/audit/export?since=${DAY}&until=${getRelativeDay(-2)}&format=${format}`,
    );
    expect(bytes.equals(Buffer.from(await response.arrayBuffer())), format).toBe(true);
    if (format !== "canonical") continue;
    await getButton(page, "Digest of this window").click();
    await expectText(page.locator(".digest code")).toBe(createHash("sha256").update(bytes).digest("hex"));
  }

  await getLink(page, "All time").click();
  await page.locator(".digest").waitFor({ state: "detached" });
  await getButton(page, "Digest of this window").click();
  await page.getByText("This is not the whole window yet.").waitFor();
  await getButton(page, "Digest the next rows").click();
  await page.getByText("SHA-256 of rows 10,001 to 18,000").waitFor();
  await page.getByText("Together, these cover the window.").waitFor();
});

test("an interrupted export saves nothing", async () => {
  await log.seedDays(DAY, 30_000);
  const { page, requests } = await openConsole(DAY_LOG_HASH);
  await expectText(getFact(page, "Rows in window")).toBe("30,000");
  await page.getByText("30,000 matching rows").waitFor();
  const saved = [];
  page.on("download", (file) => saved.push(file));
  let queryCount = 0;
  await page.route(/api\/audit(\/counts)?\?/, () => {});
  await log.interceptCalls(() => (++queryCount > 3 ? { error: "D1 is down" } : null));
  await getButton(page, "Export").click();
  await expectText(getRegion(page, "Export")).toContain("Nothing was saved.");
  expect(
    requests.filter(({ searchParams }) => searchParams.has("after")),
    "some rows were received",
  ).not.toEqual([]);
  expect(saved).toEqual([]);
});

test("markup in every field of a row is text, wherever the row is shown", async () => {
  const createMarkup = (name) => `"'></td><img src=x onerror=alert(1)><b>${name}</b>&amp;#?=%`;
  const labels = {
    id: "Row id",
    actor: "Actor",
    action: "Action",
    folder: "Folder",
    target: "Target",
    via: "Via token",
    occurredAt: "Occurred",
  };
  const row = Object.fromEntries(Object.keys(labels).map((name) => [name, createMarkup(name)]));
  const detail = { [createMarkup("key")]: createMarkup("value") };
  await log.seedDays(DAY, 1);
  await log.sealThrough(getRelativeDay(-2));
  await log.seedRows({ ...row, at: `${DAY}T12:00:00.000Z`, detail: JSON.stringify(detail) });
  await log.runSql("PRAGMA ignore_check_constraints = ON");
  await log.seedRows({ id: "odd", at: createMarkup("at"), detail: createMarkup("detail") });
  await log.sink.put(`seals/${createMarkup("object")}`, createMarkup("contents"));

  const { page } = await openConsole(`#/day/${DAY}`);
  const expectNoMarkup = async () =>
    expect(await page.locator("main img, main .untrusted *:not(bdi, .escape)").count()).toBe(0);
  await getButton(page, "Verify now").click();
  await getLink(page, row.id).waitFor();
  await expectNoMarkup();
  await getLink(page, row.id).click();
  for (const [name, label] of Object.entries(labels)) await expectText(getFact(page, label)).toBe(row[name]);
  await expectText(getFact(page, "Detail")).toBe(JSON.stringify(detail, null, 2));
  expect(await page.locator(".rows tbody tr").first().locator("td + td").allTextContents()).toEqual([
    row.actor,
    row.action,
    row.folder,
    row.target,
  ]);
  await expectNoMarkup();

  await navigate(page, "#/log?row=odd");
  await expectText(getFact(page, "Recorded")).toContain(createMarkup("at"));
  await expectText(getFact(page, "Detail")).toBe(createMarkup("detail"));
  await expectNoMarkup();

  await getLink(page, "Sink").click();
  await getLink(page, `seals/${createMarkup("object")}`).click();
  await expectText(page.locator("pre")).toBe(createMarkup("contents"));
  await expectNoMarkup();
});

test("invisible characters are escaped, and a long number keeps its digits", async () => {
  await log.seedRows({
    id: "odd",
    at: `${DAY}T12:00:00.000Z`,
    actor: "ad\u200bmin\u202e",
    detail: '{"n":12345678901234567890}',
  });
  const { page } = await openConsole("#/log?row=odd");
  await expectText(getFact(page, "Actor")).toBe("ad\\u200bmin\\u202e");
  await expectText(getFact(page, "Detail")).toContain("12345678901234567890");
});

test("the browser enforces the policy: markup cannot be set, and an inline style is blocked", async () => {
  const { page, pageErrors } = await openConsole("#/log");
  await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>x</b>"))).rejects.toThrow(
    "TrustedHTML",
  );
  await page.evaluate(() => document.body.setAttribute("style", "display: none"));
  expect(await page.locator("body").isVisible()).toBe(true);
  await expectEventually(() => pageErrors.length).toBe(2);
  pageErrors.length = 0;
});
