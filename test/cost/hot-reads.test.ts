import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useSharedLog } from "../api/reusable-log.ts";
import { getRelativeDay } from "../harness/days.ts";

// D1 bills by rows read and runs one query at a time. Plans and counts are stable where timings are not.

const [DAYS, ROWS_PER_DAY] = [40, 500];
const log = useSharedLog({ keep: true });
const middleDay = { since: getRelativeDay(-20), until: getRelativeDay(-19) };
let member = null;

beforeAll(async () => {
  await log.seedDays(getRelativeDay(-1 - DAYS), ROWS_PER_DAY, { days: DAYS });
  await log.owner.putFolder({ path: "team-1", posture: "open" });
  member = log.createClient(await log.issueToken("reader", "member"));
  await log.sealThrough(getRelativeDay(-2));
});

/** Every step of every statement's plan that `work` sends to D1. */
async function listPlanSteps(work) {
  const statements = [];
  await log.interceptCalls(({ store, sql, params }) => {
    if (store === "d1") statements.push(...sql.map((text, index) => [text, params[index]]));
  });
  await work();
  await log.interceptCalls(null);
  const onLog = statements.filter(([text]) => text.includes("FROM audit_log"));
  const plans = await Promise.all(onLog.map(([text, values]) => log.runSql(`EXPLAIN QUERY PLAN ${text}`, ...values)));
  return plans.flat().map(({ detail }) => detail);
}

async function drainIterator(iterator) {
  for await (const _ of iterator);
}

describe("a window is sought by the primary key, and never sorted", () => {
  test.each([
    ["a page, newest first", () => log.owner.page(middleDay)],
    ["a page, oldest first", () => log.owner.page({ ...middleDay, order: "asc" })],
    ["a digest", () => log.owner.page({ ...middleDay, digest: true })],
    ["an export", () => drainIterator(log.owner.export(middleDay))],
    ["a verification", () => log.verifyWindow(middleDay)],
  ])("%s", async (_name, work) => {
    const steps = await listPlanSteps(work);
    const onLog = steps.filter((step) => /\baudit_log\b/.test(step));
    expect(onLog.length).toBeGreaterThan(0);
    for (const step of onLog) expect(step).toMatch(/^SEARCH audit_log USING PRIMARY KEY \(\(?at\b/);
    expect(steps.filter((step) => step.includes("FOR ORDER BY"))).toEqual([]);
  });
});

test("a row is found by its id without a scan", async () => {
  const steps = await listPlanSteps(() => log.owner.page({ ...middleDay, id: `${getRelativeDay(-20)}-0000007` }));
  expect(steps).toContainEqual(expect.stringMatching(/^SEARCH audit_log USING INDEX \w+ \(id=\?\)/));
});

test("a member's export sorts the keys that an index finds, and not the rows, so a page looks up only its own", async () => {
  const steps = await listPlanSteps(() => drainIterator(member.export()));
  expect(steps.filter((step) => /FOR ORDER BY|PRIMARY KEY \(at=/.test(step)).slice(-2)).toEqual([
    "USE TEMP B-TREE FOR ORDER BY",
    "SEARCH audit_log USING PRIMARY KEY (at=? AND id=?)",
  ]);
});

test("an owner's integrity block for the whole log is counted from indexes alone", async () => {
  const scans = (await listPlanSteps(() => log.owner.page())).filter((step) => /^SCAN audit_log USING/.test(step));
  expect(scans).toEqual([expect.stringContaining("COVERING INDEX")]);
});

describe("queries and rows read", () => {
  const measureSecondPage = async (client, query) => {
    const { next } = await client.page({ ...query, limit: 1 });
    return log.measureUsage(() => client.page({ ...query, cursor: next }));
  };

  test.each([
    ["an actor's rows", { actor: "user-1" }, 102],
    ["one actor's rows of an action", { actor: "user-1", action: "note.update" }, 500],
    ["three records' history", { target: ["note-7", "note-9", "note-11"] }, 40],
  ])("a page of %s is read from an index", async (_name, query, maxRowsRead) => {
    expect((await measureSecondPage(log.owner, query)).rowsRead).toBeLessThanOrEqual(maxRowsRead);
  });

  test("a small tenant's first page, with its integrity, reads under ten times its rows", async () => {
    await log.owner.putFolder({ path: "small", posture: "sealed", readers: ["tenant"] });
    await log.runSql("DELETE FROM audit_folders WHERE path = 'team-1'");
    onTestFinished(() => log.owner.putFolder({ path: "team-1", posture: "open" }));
    await log.owner.record(Array(50).fill({ actor: "ada", action: "note.read", folder: "small/a" }));
    onTestFinished(() =>
      log.runSql("DELETE FROM audit_log WHERE folder = 'small/a'; DELETE FROM audit_folders WHERE path = 'small'"),
    );
    const tenant = log.createClient(await log.issueToken("tenant", "member"));
    for (const window of [{}, { since: getRelativeDay(-30) }])
      expect((await log.measureUsage(() => tenant.page(window))).rowsRead).toBeLessThan(500);
  });

  test("the first page of a day reads that day once, and the page", async () => {
    const usage = await log.measureUsage(() => log.owner.page(middleDay));
    expect(usage.queries).toBe(1);
    expect(usage.rowsRead).toBeLessThanOrEqual(ROWS_PER_DAY + 100 + 20);
  });

  test.each(["desc", "asc"])("a later page reads only itself, in %s order", async (order) => {
    const { next } = await log.owner.page({ order });
    const usage = await log.measureUsage(() => log.owner.page({ order, cursor: next }));
    expect(usage.queries).toBe(1);
    expect(usage.rowsRead).toBeLessThanOrEqual(102);
  });

  test("a member's page of one day takes five queries, and does not read their other days", async () => {
    const usage = await log.measureUsage(() => member.page(middleDay));
    expect(usage.queries).toBe(5);
    expect(usage.rowsRead).toBeLessThan((DAYS * ROWS_PER_DAY) / 3);
  });

  test("small days are verified many to a query, and no fingerprints are read", async () => {
    const keys = [];
    await log.interceptCalls(({ store, key }) => void (store === "r2" && keys.push(key)));
    const usage = await log.measureUsage(async () =>
      expect((await log.verifyWindow({ until: getRelativeDay(-1) })).ok).toBe(true),
    );
    await log.interceptCalls(null);
    expect(usage.queries).toBeLessThanOrEqual(DAYS / 8);
    expect(keys).toContain(`seals/${getRelativeDay(-20)}.note`);
    expect(keys.filter((key) => key.startsWith("fingerprints/"))).toEqual([]);
  });

  test("1,000 posted rows take one query, and write five rows each: the table's and four indexes'", async () => {
    const events = Array.from({ length: 1000 }, (_, index) => ({
      actor: "ada",
      action: "note.read",
      target: `${index}`,
    }));
    onTestFinished(() => log.runSql("DELETE FROM audit_log WHERE action = 'note.read'"));
    const usage = await log.measureUsage(() => log.owner.record(events));
    expect(usage).toMatchObject({ queries: 1, rowsWritten: 5000 });
  });
});
