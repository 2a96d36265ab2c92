import { beforeEach, expect, test } from "vitest";
import { useAuthority } from "../harness/authority.ts";
import { addDays, getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import { formatDate, runDailyNow, sealShortHistory } from "./history.ts";
import {
  downloadFile,
  expectEventually,
  expectText,
  getButton,
  getFact,
  getFocusedName,
  getHeadline,
  getLegend,
  getLink,
  getRegion,
  navigate,
} from "./page.ts";

const { log, openConsole } = useConsole();
const authority = useAuthority();

const DAY = getRelativeDay(-4);
const ID = `${DAY}-0000001`;
const expectCells = (table, column) =>
  expectEventually(() => table.getByRole("row", { name: column }).locator("td").allInnerTexts());

beforeEach(() => sealShortHistory(log));

test("a changed row is shown before and after with the difference marked, and once repaired is a resolved finding", async () => {
  await log.runSql(`UPDATE audit_log SET actor = 'user-7', detail = '{"text":"forged"}' WHERE id = ?`, ID);
  await log.runSql("DELETE FROM audit_log WHERE id = ?", `${DAY}-0000002`);
  const { days } = await log.owner.check({ day: DAY });
  const { page } = await openConsole(`#/day/${DAY}`);
  const table = page.getByRole("table", { name: ID });
  await expectCells(table, "actor (changed)").toEqual(["user-4", "user-7"]);
  await expectCells(table, "action").toEqual(["note.update"]);
  expect(await table.locator("mark").allInnerTexts()).toEqual(["4", "7", "x".repeat(13), "forged"]);
  await expectCells(page.getByRole("table", { name: `${DAY}-0000002` }), "target").toEqual(["note-10"]);

  await log.owner.repair(days[0].findings.flatMap(({ part, rows }) => rows.map(({ id }) => ({ day: DAY, part, id }))));
  await getButton(page, "Verify now").click();
  await expectText(getHeadline(page)).toBe("Intact");
  await getLink(getRegion(page, "Resolved findings"), ID).waitFor();
  await getLink(page, "Overview").click();
  await expectText(getHeadline(page)).toMatch(/^The log is intact/);
  await expectText(getRegion(page, "Resolved findings")).toMatch(
    new RegExp(`Rows altered on ${formatDate(DAY)}.*Found .*Resolved by`, "s"),
  );
});

test("a moved row is one finding, which both of its days link to", async () => {
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", `${getRelativeDay(-6)}T12:00:00.000Z`, ID);
  await runDailyNow(log);
  const { page } = await openConsole();
  await expectText(getHeadline(page)).toBe("1 row across 2 days was moved after sealing.");
  await expectText(getLegend(page)).toMatch(/Tampered\s+2\b/);
  await navigate(page, `#/day/${getRelativeDay(-6)}`);
  await expectText(getHeadline(page)).toBe("Tampered");
  await expectEventually(() => getRegion(page, "Findings").locator("h3").allInnerTexts()).toEqual([
    `Rows moved on ${formatDate(DAY)}`,
  ]);
  await getLink(page, `Rows moved on ${formatDate(DAY)}`).click();
  await expectText(getRegion(page, "Findings")).toContain(`moved to ${getRelativeDay(-6)} 12:00:00.000 UTC`);
  await getLink(page, ID).click();
  await expectText(getFact(page, "Recorded")).toContain(`${getRelativeDay(-6)} 12:00`);
});

test("a row whose new time sorts into another day than it names is shown on that day, and not on the one it names", async () => {
  const [sortedDay, namedDay] = [addDays(DAY, 1), addDays(DAY, 2)];
  await log.runSql("UPDATE audit_log SET at = ? WHERE id = ?", `${namedDay} 09:00:00`, ID);
  await runDailyNow(log);
  const { page } = await openConsole(`#/day/${sortedDay}`);
  await expectEventually(() => getRegion(page, "Findings").locator("h3").allInnerTexts()).toEqual([
    `Rows moved on ${formatDate(DAY)}`,
  ]);
  await navigate(page, `#/day/${namedDay}`);
  await expectText(getHeadline(page)).toBe("Intact");
  expect(await getRegion(page, "Findings").count()).toBe(0);
});

test("an erasure shows as pending, and then with its rows, requester and reason", async () => {
  const request = { id: `era_${"a".repeat(32)}`, by: "admin-1", reason: "A request", filters: { id: ID } };
  await log.configureWitness({
    WITNESS_ERASURES: JSON.stringify([{ ...request, since: null, until: `${getRelativeDay(-3)}T00:00:00.000Z` }]),
  });
  const { page } = await openConsole();
  await expectText(getRegion(page, "Erasures")).toMatch(/Waiting: a request by admin-1.*A request/);
  await runDailyNow(log);
  await getLink(page, "Overview").click();
  await expectText(getRegion(page, "Rows per day")).toContain("Sealed in all: 16 rows, 0 unattributed, 1 since erased");
  await getLink(page, `1 row of ${formatDate(DAY)} erased`).click();
  await expectText(getRegion(page, "Status")).toMatch(/^Intact.*erased 1 row/s);
  await expectText(getRegion(page, "Erasures")).toMatch(/For admin-1 on .*: A request/);
});

test("a timestamp shows on the overview, and on each day that it covers", async () => {
  const { page } = await openConsole();
  await expectText(getFact(page, "Timestamps")).toBe("Off");
  await log.configureWitness({ WITNESS_TIMESTAMP_URL: authority.url });
  await runDailyNow(log);
  const { head } = await log.readReport();
  await page.reload();
  await expectText(getFact(page, "Timestamps")).toBe(`Up to ${formatDate(head.day)}`);
  await navigate(page, `#/day/${DAY}`);
  await getLink(page, `A reply for the seal of ${formatDate(head.day)}`).click();
  await expectText(page.locator("h1")).toBe(`Timestamp of ${formatDate(head.day)}`);
  expect((await downloadFile(page, getButton(page, "Download"))).bytes).toEqual(
    await log.sink.get(`timestamps/${head.day}.tsr`),
  );
});

test("the first day's evidence and rows include one backdated to before it", async () => {
  await log.seedRows({ id: "ancient", at: "2001-01-01T00:00:00.000Z" });
  await runDailyNow(log);
  const { page } = await openConsole(`#/day/${getRelativeDay(-6)}`);
  const { bytes } = await downloadFile(page, getButton(page, "Export the day as evidence"));
  const ids = String(bytes)
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line)[0]);
  expect(ids).toEqual(["ancient", ...[0, 1, 2, 3].map((index) => `${getRelativeDay(-6)}-000000${index}`)]);
  await getLink(page, "View rows").click();
  await expectText(page.locator(".rows tbody tr").last()).toMatch(/2001-01-01.*Inserted/s);
});

test("findings without a day do not hide a tampered day, and Show more keeps the focus", async () => {
  for (let index = 0; index < 7; index++)
    await log.runSql(`CREATE TRIGGER quiet${index} BEFORE DELETE ON audit_log BEGIN SELECT 1; END`);
  await log.runSql("UPDATE audit_log SET actor = 'someone-else' WHERE id = ?", ID);
  await runDailyNow(log);
  const { page } = await openConsole();
  await expectText(getRegion(page, "Needs attention").locator("h3").first()).toBe(`Rows altered on ${formatDate(DAY)}`);
  await getButton(page, "Show 2 more").press("Enter");
  await expectEventually(() => getFocusedName(page)).toMatch(/^The log's tables were changed/);
});
