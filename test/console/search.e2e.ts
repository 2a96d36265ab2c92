import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { PHONE, useConsole } from "./browser.ts";
import { DAY, DAY_LOG_HASH } from "./history.ts";
import {
  downloadFile,
  expectEventually,
  expectTargets,
  expectText,
  getButton,
  getFact,
  getField,
  getFocusedName,
  getLink,
  getRegion,
  pauseRequests,
} from "./page.ts";

const { log, openConsole } = useConsole();

const AT = `${DAY}T12:00:00.000Z`;

const parseCsvRecords = ({ bytes }) => String(bytes).trimEnd().split("\n").slice(1);
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + 2, y + height / 2));
  });

test("several actors, an action prefix, a value in the detail and a search each narrow the rows", async () => {
  const createRow = (target, actor, action, detail) => ({
    id: target,
    at: AT,
    target,
    actor,
    action,
    detail: JSON.stringify(detail),
  });
  await log.seedRows(
    createRow("a", "ada", "auth.login", { request: { id: "x=1" }, note: "Needle" }),
    createRow("b", "bob", "auth.logout", { request: { id: "x=1" } }),
    createRow("c", "bob", "auth.login", { request: { id: "other" } }),
    createRow("d", "ada", "note.update", {}),
    createRow("e", "eve", "auth.login", {}),
  );
  const { page } = await openConsole(`${DAY_LOG_HASH}&order=asc`);
  await getField(page, "Actor").fill("ada");
  await getButton(page, "+ or another actor").click();
  const steps = {
    "Actor 2": ["bob", "abcd"],
    "Action starts with": ["auth.", "abc"],
    Detail: ["request.id=x=1", "ab"],
    Search: ["needle", "a"],
  };
  for (const [name, [input, expectedTargets]] of Object.entries(steps)) {
    await getField(page, name).fill(input);
    await page.keyboard.press("Enter");
    await expectTargets(page).toEqual([...expectedTargets]);
  }
  await page.reload();
  await expectTargets(page).toEqual(["a"]);
  for (const [name, [input]] of Object.entries(steps)) expect(await getField(page, name).inputValue()).toBe(input);
});

test("the chart counts the matching rows by day and by value, and a value links to its rows", async () => {
  await log.seedDays(getRelativeDay(-5), 10, { days: 2 });
  await log.seedRows(
    { at: AT, actor: "user-1" },
    ...[1, 2, 3].map(() => ({ at: `${getRelativeDay(-4)}T01:00:00.000Z`, actor: "user-1" })),
  );
  const { page } = await openConsole("#/log?actor=user-1&actor=user-2");
  const counts = getRegion(page, "Counts");
  await counts.getByRole("img", { name: "Rows per day: at most 7" }).waitFor();
  await expectText(counts).toContain("12 matching rows.");
  await getButton(counts, "Actor").click();
  await expectEventually(() => counts.getByRole("listitem").allTextContents()).toEqual(["user-18", "user-24"]);
  await getLink(counts, "user-2").click();
  await expectTargets(page).toHaveLength(4);
});

test("an export has the rows that match the form, applied or not, and reports their count", async () => {
  await log.seedDays(getRelativeDay(-4), 100, { days: 2 });
  const { page } = await openConsole("#/log?actor=user-1");
  const filtered = parseCsvRecords(await downloadFile(page, getButton(page, "Export")));
  expect(filtered.map((record) => record.split(",")[2])).toEqual(Array(40).fill('"user-1"'));
  await expectText(getRegion(page, "Export")).toContain("Exported 40 rows");

  await getField(page, "Since (UTC)").fill(DAY);
  expect(parseCsvRecords(await downloadFile(page, getButton(page, "Export")))).toEqual(filtered.slice(20));
  await expectTargets(page).toHaveLength(20);
});

test("a quick window keeps typed filters, and a change of order keeps the focus", async () => {
  await log.seedDays(DAY, 10);
  const { page } = await openConsole(DAY_LOG_HASH);
  await getField(page, "Actor").fill("user-2");
  await getLink(page, "30 days").click();
  await expectTargets(page).toEqual(["note-7", "note-2"]);
  await getLink(page, "Time (UTC), newest first").press("Enter");
  await expectTargets(page).toEqual(["note-2", "note-7"]);
  expect(await getFocusedName(page)).toBe("Time (UTC), oldest first");
});

test("an export survives navigation, a double click saves one file, and Cancel restores the focus", async () => {
  await log.seedDays(DAY, 10);
  const { page } = await openConsole(DAY_LOG_HASH);
  const saved = [];
  page.on("download", (file) => saved.push(file));
  await getButton(page, "Export").hover();
  await page.mouse.down();
  await page.mouse.up();
  await page.getByText("Exported").waitFor();
  // The second click of a double click, which arrives after this small export has finished.
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  const release = await pauseRequests(page, "**/api/audit/export?*");
  await getButton(page, "Export").press("Enter");
  await getButton(page, "Cancel").press("Enter");
  await expectEventually(() => getFocusedName(page)).toBe("Export");
  await page.keyboard.press("Enter");
  await getLink(page, "Sink").click();
  await page.getByText("No object's key matches that.").waitFor();
  await expectText(getRegion(page, "Export")).toContain("Exporting");
  release();
  await expectText(getRegion(page, "Export")).toContain("Exported 10 rows");
  await expectEventually(() => saved.length).toBe(2);
});

test("a link's open row is scrolled into view, and stays once newer rows push it off the page", async () => {
  await log.seedDays(DAY, 50);
  const { page } = await openConsole(`#/log?row=${DAY}-0000001`);
  await expectEventually(() => isInView(getFact(page, "Target"))).toBe(true);
  await log.seedDays(getRelativeDay(-2), 60);
  await page.reload();
  await expectText(getFact(page, "Row id")).toBe(`${DAY}-0000001`);
  await expectEventually(() => isInView(getFact(page, "Target"))).toBe(true);
});

test("an id is found outside the window and with a space, and an unknown one does not suggest a deletion", async () => {
  await log.seedRows({ id: "old", at: `${getRelativeDay(-90)}T12:00:00.000Z` }, { id: "new", at: AT });
  const { page } = await openConsole(DAY_LOG_HASH);
  for (const input of [" new ", "old"]) {
    await getField(page, "Row id").fill(input);
    await page.keyboard.press("Enter");
    await expectText(getFact(page, "Row id")).toBe(input.trim());
  }
  await getField(page, "Row id").fill("never");
  await page.keyboard.press("Enter");
  await page.getByText("No row with this id was found, at any time.").waitFor();
  expect(await page.locator("main").innerText()).not.toMatch(/delet|gone/);
});

test("a phone shows a row's target and the window's times in full", async () => {
  await log.seedRows({ at: AT, target: "note-1" });
  const { page } = await openConsole(`#/log?since=${DAY}T00:00:00.000Z&until=${DAY}T23:00:00.000Z`, {
    viewport: PHONE,
  });
  await page.getByText("note-1").waitFor();
  for (const name of ["Since (UTC)", "Until (UTC, excluded)"])
    expect(await getField(page, name).evaluate((input) => input.scrollWidth - input.clientWidth)).toBe(0);
});
