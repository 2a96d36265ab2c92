import { beforeEach, describe, expect, test } from "vitest";
import { FINDINGS } from "../../sink/documents/runbook.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import {
  ALTERED_ID,
  DELETED_ID,
  formatDate,
  INSERTED_ID,
  runDailyNow,
  sealTwoWeeks,
  TAMPERED_DAY,
  tamperWithRows,
} from "./history.ts";
import {
  expectEventually,
  expectText,
  getButton,
  getCalendarCell,
  getFact,
  getFocusedName,
  getHeadline,
  getLink,
  getRegion,
  navigate,
  pauseRequests,
} from "./page.ts";

const { log, openConsole } = useConsole();

const HEADLINE = `3 rows of ${formatDate(TAMPERED_DAY)} were changed after sealing.`;

beforeEach(async () => {
  await sealTwoWeeks(log);
  await tamperWithRows(log);
});

/** Presses Tab until the focused name starts with `name`, and asserts that the focus ring is visible. */
async function pressTabUntil(page, name) {
  for (let pressCount = 0; pressCount < 40; pressCount++) {
    await page.keyboard.press("Tab");
    if (!(await page.evaluate(() => document.activeElement !== document.body))) continue;
    if (!(await getFocusedName(page)).startsWith(name)) continue;
    return expect(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle)).toBe("solid");
  }
  throw new Error(`Tab never reached ${name}.`);
}

test("Verify now shows progress and finds changed rows before the daily run, and every tab shows the result", async () => {
  const { page } = await openConsole(`#/day/${TAMPERED_DAY}`);
  await expectText(getHeadline(page)).toBe("Intact");
  const release = await pauseRequests(page, "**/api/verify?*");
  await getButton(page, "Verify now").click();
  await expectText(page.getByRole("status")).toMatch(/^Comparing \d+ rows with the seal/);
  release();
  await expectText(getHeadline(page)).toBe("Tampered");
  await page.reload();
  await expectText(getHeadline(page)).toBe("Tampered");
  await expectText(getHeadline((await openConsole()).page)).toBe(HEADLINE);
});

describe("after the daily run", () => {
  beforeEach(() => runDailyNow(log));

  test.each(["owner", "auditor"])("an %s goes from the calendar to the day, and to each row", async (role) => {
    const { page } = await openConsole("#/", { token: await log.issueToken("reader-1", role) });
    await expectText(getHeadline(page)).toBe(HEADLINE);
    const getIconPath = (date) => getCalendarCell(page, date).locator("path").getAttribute("d");
    expect(await getIconPath(TAMPERED_DAY)).not.toBe(await getIconPath(getRelativeDay(-4)));

    await getCalendarCell(page, TAMPERED_DAY).click();
    const findings = getRegion(page, "Findings");
    await expectEventually(() => findings.getByRole("link").allInnerTexts()).toEqual([
      ALTERED_ID,
      DELETED_ID,
      INSERTED_ID,
    ]);
    expect(await findings.getByText("Next step:").count()).toBe(3);
    await getLink(findings, ALTERED_ID).click();
    await expectText(getFact(page, "Actor")).toBe("someone-else");
    await expectText(page.locator(".rows .suspect")).toBe("Altered");
    await page.getByText("An open finding names this row.").waitFor();
    await page.goBack();
    await getLink(findings, DELETED_ID).click();
    await page.getByText(`${FINDINGS.deleted.meaning} See the finding`).waitFor();
  });

  test("the keyboard alone gets from signing in to the altered row", async () => {
    const { page } = await openConsole("", { token: null });
    await expectEventually(() => page.evaluate(() => document.activeElement.type)).toBe("password");
    await page.keyboard.type(log.ownerToken);
    await page.keyboard.press("Enter");
    await expectText(getHeadline(page)).toBe(HEADLINE);
    await pressTabUntil(page, `${formatDate(TAMPERED_DAY)}: Tampered`);
    for (const [key, offset] of Object.entries({ ArrowUp: -12, ArrowRight: -11, ArrowDown: -4, ArrowLeft: -5 })) {
      await page.keyboard.press(key);
      expect(await getFocusedName(page)).toMatch(new RegExp(`^${formatDate(getRelativeDay(offset))}:`));
    }
    await page.keyboard.press("Enter");
    await expectText(getHeadline(page)).toBe("Tampered");
    await pressTabUntil(page, ALTERED_ID);
    await page.keyboard.press("Enter");
    await expectText(getFact(page, "Actor")).toBe("someone-else");
    await pressTabUntil(page, `${TAMPERED_DAY} `);
    await page.keyboard.press("Space");
    await getFact(page, "Actor").waitFor({ state: "detached" });
  });

  test("a further change replaces the run's finding, and is not counted on top of it", async () => {
    await log.runSql("UPDATE audit_log SET target = 'other' WHERE id = ?", ALTERED_ID);
    const { page } = await openConsole(`#/day/${TAMPERED_DAY}`);
    await getButton(page, "Verify now").click();
    await page.getByText("rows compared").waitFor();
    await navigate(page, "#/");
    await expectText(getHeadline(page)).toBe(HEADLINE);
  });
});
