import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { useLog } from "../harness/use-log.ts";
import { getButton, navigate, signIn, TIMEOUT_MS } from "./page.ts";

const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 740 };

function findBrowser() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const candidates = BROWSER_NAMES.flatMap((name) => directories.map((directory) => join(directory, name)));
  const path = process.env.CHROMIUM_PATH || [...candidates, chromium.executablePath()].find((file) => existsSync(file));
  if (path) return path;
  throw new Error("No Chromium was found. Put one on PATH, or set CHROMIUM_PATH to its executable.");
}

/** Records the requests and errors of `page`, which include violations of the Content-Security-Policy. */
function recordEvents(page) {
  const [requests, pageErrors] = [[], []];
  page.on("request", (request) => requests.push(new URL(request.url())));
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && pageErrors.push(line.text()));
  return { requests, pageErrors };
}

/** Returns `page` to the sign-in form, without the cost of a page load, and removes what a test may have installed. */
async function resetPage(page) {
  // A sign-in link with an empty token clears the stored one and remounts the app, which aborts its requests.
  await navigate(page, "#token=");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  for (const event of ["request", "pageerror", "console", "download"]) page.removeAllListeners(event);
  await page.emulateMedia({ colorScheme: "light" });
  await page.mouse.move(0, 0);
}

/**
 * Launches one Chromium for the file, and returns `openConsole(hash, options)`. That signs in as the owner unless
 * `token` is set, and null stays signed out. A script error, policy violation or cross-origin request fails the test.
 *
 * Tests reuse a loaded tab, because a new one costs about a second. `isNewTab`, `hasFakeClock` or any of Playwright's
 * context options gives the test its own.
 */
export function useBrowser(log) {
  let browser = null;
  const idlePages = [];
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBrowser() });
  });
  afterAll(() => browser?.close());

  async function createPage({ hasFakeClock = false, ...contextOptions }) {
    const context = await browser.newContext({ viewport: DESKTOP, timezoneId: "UTC", ...contextOptions });
    context.setDefaultTimeout(TIMEOUT_MS);
    if (hasFakeClock) await context.clock.install();
    return context.newPage();
  }

  return async (
    hash = "#/",
    { token = log.ownerToken, origin = log.url, viewport = DESKTOP, isNewTab = false, ...options } = {},
  ) => {
    const isReusable = !isNewTab && Object.keys(options).length === 0;
    const page = (isReusable && idlePages.pop()) || (await createPage(options));
    const { requests, pageErrors } = recordEvents(page);
    onTestFinished(async () => {
      await (isReusable ? resetPage(page).then(() => idlePages.push(page)) : page.context().close());
      expect(pageErrors).toEqual([]);
      expect(requests.filter((url) => url.origin !== origin)).toEqual([]);
    });
    await page.setViewportSize(viewport);
    await page.goto(`${origin}/${hash}`);
    if (token !== null) {
      await signIn(page, token);
      await getButton(page, "Sign out").waitFor();
    }
    return { page, requests, pageErrors };
  };
}

/** Starts a log that serves the console, and a browser. */
export function useConsole(options = {}) {
  const log = useLog({ assets: true, ...options });
  return { log, openConsole: useBrowser(log) };
}
