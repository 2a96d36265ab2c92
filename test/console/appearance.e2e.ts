import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { checkAppearance, checkAppearanceAt, findViolations } from "./appearance.ts";
import { useConsole } from "./browser.ts";
import { ALTERED_ID, runDailyNow, sealTwoWeeks, TAMPERED_DAY, tamperWithRows } from "./history.ts";
import { getButton, navigate, signIn } from "./page.ts";

const { log, openConsole } = useConsole();

describe("no axe violations or overflow, on desktop and phone, in light and dark", () => {
  test("signing in", async () => {
    const { page } = await openConsole("", { token: null });
    await checkAppearance(page, "sign-in", "Sign in");
    await signIn(page, "not-a-token");
    await page.getByRole("alert").waitFor();
    await checkAppearance(page, "sign-in-rejected", "Sign in");

    await page.getByLabel("Token").evaluate((input) => input.closest("label").replaceWith(input));
    expect(await findViolations(page), "axe can fail").toEqual([expect.stringMatching(/^label: /)]);
  });

  test("a new installation", async () => {
    const { page } = await openConsole();
    await checkAppearance(page, "empty-overview", "is not started");
    await checkAppearanceAt(page, "empty-log", "#/log", "no rows yet");
    await checkAppearanceAt(page, "empty-sink", "#/sink", "The sink is empty");
    await checkAppearanceAt(page, "empty-day", `#/day/${getRelativeDay(-3)}`, "does not reach this day");
  });

  test("a tampered log", async () => {
    await sealTwoWeeks(log);
    await log.runSql("UPDATE audit_log SET target = 'other' WHERE id = ?", `${getRelativeDay(-9)}-0000001`);
    await log.owner.check({ day: getRelativeDay(-9) });
    await log.runSql("UPDATE audit_log SET target = 'note-33' WHERE id = ?", `${getRelativeDay(-9)}-0000001`);
    await log.owner.check({ day: getRelativeDay(-9) });
    await tamperWithRows(log);
    await log.sink.delete(`seals/${getRelativeDay(-12)}.note`);
    await runDailyNow(log);
    const { page } = await openConsole();
    await checkAppearance(page, "tampered-overview", "Resolved findings");
    await navigate(page, `#/day/${TAMPERED_DAY}`);
    await getButton(page, "Verify now").click();
    await page.getByText("Or acknowledge it").first().click();
    await page.getByLabel("Your name").first().fill("admin-1");
    await page.getByLabel("Reason").first().fill("A planned correction");
    await checkAppearance(page, "tampered-day", "rows compared");
    await checkAppearanceAt(
      page,
      "suspect-row",
      `#/log?id=${ALTERED_ID}&row=${ALTERED_ID}`,
      "An open finding names this row",
    );
    await checkAppearanceAt(page, "missing-day", `#/day/${getRelativeDay(-12)}`, "Seal missing");
  });

  test("a member's log, with the longest values", async () => {
    const longText = "w".repeat(200);
    await log.seedRows({
      id: longText,
      at: `${getRelativeDay(0)}T00:00:00.000Z`,
      actor: longText,
      action: longText,
      target: longText,
      detail: `{"${longText}":1}`,
    });
    const { page } = await openConsole(`#/log?row=${longText}`, { token: await log.issueToken(longText, "member") });
    await checkAppearance(page, "member-log", "Recorded");
  });

  test("loading and errors", async () => {
    const { page } = await openConsole("#/log?since=yesterday");
    await checkAppearance(page, "error-log", "could not be loaded");
    await page.route("**/api/sink?*", () => {});
    await checkAppearanceAt(page, "loading", "#/sink", "Loading the list");
    await log.interceptCalls(({ store }) => (store === "r2" ? { error: "R2 is down" } : null));
    await checkAppearanceAt(page, "error-overview", "#/", "could not read its stores");
  });
});
