import { join } from "node:path";
import axe from "axe-core";
import { expect } from "vitest";
import { DESKTOP, PHONE } from "./browser.ts";
import { navigate } from "./page.ts";

const VIEWPORTS = { phone: PHONE, desktop: DESKTOP };
/** The dark scheme changes only colours, so only the rules that read colours are run again for it. */
const COLOR_RULES = ["color-contrast", "link-in-text-block"];

/**
 * Waits for `text`, then checks `page` for overflow and axe violations at each viewport, in light and dark. Saves a
 * screenshot of each to the directory CONSOLE_SCREENSHOTS, if that is set.
 */
export async function checkAppearance(page, name, text) {
  await page.getByText(text).first().waitFor();
  if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
  for (const [device, viewport] of Object.entries(VIEWPORTS)) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["light", "dark"]) {
      const label = `${name}-${device}-${colorScheme}`;
      const isDark = colorScheme === "dark";
      await page.emulateMedia({ colorScheme });
      const directory = process.env.CONSOLE_SCREENSHOTS;
      if (directory) await page.screenshot({ path: join(directory, `${label}.png`), fullPage: true });
      expect.soft(await readRootStyle(page), label).toEqual({ hasOverflow: false, isDark });
      expect.soft(await findViolations(page, isDark ? { runOnly: COLOR_RULES, rules: {} } : {}), label).toEqual([]);
    }
  }
}

export async function checkAppearanceAt(page, name, hash, text) {
  await navigate(page, hash);
  await checkAppearance(page, name, text);
}

const readRootStyle = (page) =>
  page.evaluate(() => ({
    hasOverflow: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    isDark: Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)[0]) < 128,
  }));

/** Formats the violations inside the page, because axe's full result is slow to transfer. */
export const findViolations = (page, options = {}) =>
  page.evaluate(
    async (runOptions) => {
      const { violations } = await window.axe.run(runOptions);
      return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    },
    { resultTypes: ["violations"], preload: false, rules: { "target-size": { enabled: true } }, ...options },
  );
