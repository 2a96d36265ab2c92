import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import { expectEventually, expectText, getButton, getFact, getHeadline, getLink, navigate, signIn } from "./page.ts";

const { log, openConsole } = useConsole();

const readSessionStorage = (page) => page.evaluate(() => Object.values(sessionStorage));

test("a token reaches no URL and no persistent storage, survives a reload, and is removed at sign-out", async () => {
  const { page, requests } = await openConsole();
  await page.reload();
  await getHeadline(page).waitFor();
  expect(await page.context().storageState({ indexedDB: true })).toEqual({ cookies: [], origins: [] });
  expect([page.url(), ...requests].filter((url) => String(url).includes(log.ownerToken))).toEqual([]);

  const newTab = await page.context().newPage();
  await newTab.goto(log.url);
  await newTab.getByLabel("Token").waitFor();
  await newTab.close();

  await getButton(page, "Sign out").click();
  await page.getByLabel("Token").waitFor();
  expect(await readSessionStorage(page)).toEqual([]);
});

test("a sign-in link works in a new tab and an open one, and its token is removed from the URL", async () => {
  const { page } = await openConsole(`#token=${log.ownerToken}`, { token: null, isNewTab: true });
  await getHeadline(page).waitFor();
  expect(page.url()).toBe(`${log.url}/#/`);
  await navigate(page, `#token=${await log.issueToken("reader-1", "auditor")}`);
  await expectText(page.getByRole("banner")).toContain("reader-1");
  await page.goBack();
  expect(page.url()).toBe(`${log.url}/#/`);
});

test("a wrong token and a writer's are rejected with the reason, and a valid one opens the requested page", async () => {
  const { page } = await openConsole("#/sink", { token: null });
  await signIn(page, "not-a-token");
  await expectText(page.getByRole("alert")).toContain("unknown, revoked or expired");
  await signIn(page, await log.issueToken("app", "writer"));
  await expectText(page.getByRole("alert")).toContain("a writer's token");
  expect(await readSessionStorage(page)).toEqual([]);
  await signIn(page, ` ${log.ownerToken} `);
  await page.getByText("The sink is empty.").waitFor();
});

test("a revoked token ends the session", async () => {
  const { id, token } = await log.owner.createToken({ subject: "reader-1", role: "auditor" });
  const { page } = await openConsole("#/", { token });
  await getHeadline(page).waitFor();
  await log.owner.revokeToken(id);
  await getLink(page, "Log").click();
  await expectText(page.getByRole("alert")).toContain("unknown, revoked or expired");
  await page.getByLabel("Token").waitFor();
  expect(await readSessionStorage(page)).toEqual([]);
});

test("a member sees their own rows, and no trace of the owner's pages", async () => {
  const at = `${getRelativeDay(-3)}T12:00:00.000Z`;
  await log.seedRows(
    { id: "shared", at, folder: "handbook" },
    { id: "hidden", at, folder: "hr", actor: "recruiter-1" },
  );
  await log.owner.putFolder({ path: "handbook", posture: "open" });
  await log.sealThrough(getRelativeDay(-2));
  const { page, requests } = await openConsole("#/", { token: await log.issueToken("member-1", "member") });
  await expectText(getFact(page, "Rows in window")).toBe("1");
  await page.locator(".rows tbody tr").click();
  await expectText(getFact(page, "Row id")).toBe("shared");
  expect(await page.locator("body").innerHTML()).not.toMatch(/overview|sink|seal|witness|verdict|#\/day|recruiter/i);

  const renderRoute = async (hash) => {
    await navigate(page, hash);
    await expectEventually(() => page.title()).toMatch(/^No such page/);
    return page.locator("body").innerHTML();
  };
  const notFoundHtml = await renderRoute("#/nowhere");
  for (const hash of ["#/sink", `#/day/${getRelativeDay(-3)}`, `#/sink/object?key=seals/${getRelativeDay(-3)}.note`])
    expect(await renderRoute(hash)).toBe(notFoundHtml);
  const paths = requests.map((url) => url.pathname).filter((path) => path.startsWith("/api/"));
  expect(new Set(paths)).toEqual(new Set(["/api/me", "/api/audit", "/api/audit/counts"]));
});

test.each([429, 503])("a transient %i at reload keeps the token, and offers to try again", async (status) => {
  const { page } = await openConsole();
  await page.route("**/api/me", (route) => route.fulfill({ status }));
  await page.reload();
  await expectText(page.getByRole("alert")).toContain(`HTTP ${status}`);
  expect(await readSessionStorage(page)).toEqual([log.ownerToken]);
  await page.unroute("**/api/me");
  await getButton(page, "Try again").click();
  await getHeadline(page).waitFor();
});
