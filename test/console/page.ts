import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { formatDate } from "./history.ts";

/** Allows for a busy machine. Only a failing test waits this long. */
export const TIMEOUT_MS = 30_000;

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

/** Sets the URL fragment, and resolves after the first render. */
export const navigate = (page, hash) =>
  page.evaluate((value) => {
    location.hash = value;
    return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  }, hash);

/** Like `expectEventually`, but advances the fake clock by one refresh interval before each attempt. */
export const expectAfterRefresh = (page, read) =>
  expectEventually(async () => {
    await page.clock.fastForward(30_000);
    return read();
  });

/** Delays the requests that match `pattern` until the returned function is called. */
export async function pauseRequests(page, pattern) {
  const { promise: released, resolve: release } = Promise.withResolvers();
  await page.route(pattern, (route) => released.then(() => route.continue()).catch(() => {}));
  return release;
}

export const getFocusedName = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

export const expectTargets = (page) => expectEventually(() => page.locator(".rows td:nth-child(5)").allTextContents());

/** Like `expect`, but polls `read` until the assertion passes. */
export const expectEventually = (read) => expect.poll(read, { timeout: TIMEOUT_MS });
export const expectText = (locator) => expectEventually(() => locator.innerText());

export const getLink = (scope, name) => scope.getByRole("link", { name, exact: true });
export const getButton = (scope, name) => scope.getByRole("button", { name, exact: true });
export const getField = (scope, name) => scope.getByRole("textbox", { name, exact: true });
export const getRegion = (page, name) => page.getByRole("region", { name, exact: true });
export const getHeadline = (page) => getRegion(page, "Status").getByRole("heading");

export const getCalendarCell = (page, date) => page.getByRole("link", { name: new RegExp(`^${formatDate(date)}:`) });

export const getLegend = (page) => page.getByRole("list", { name: "Days by verdict" });

/** Locates the value of the term `name` in a description list. */
export const getFact = (scope, name) => scope.locator(`dt:text-is("${name}") + dd`);

export async function downloadFile(page, control) {
  const [file] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return { name: file.suggestedFilename(), bytes: readFileSync(await file.path()) };
}
