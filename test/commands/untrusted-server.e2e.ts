import { setTimeout } from "node:timers/promises";
import { beforeEach, expect, test } from "vitest";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import {
  copyBucket,
  getRelativeRowId,
  LAST,
  listNamedRows,
  listVerdicts,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
  startProxy,
} from "./command-setup.ts";

const log = useLog({ inMemory: true });
const [OLD_REPORT, NEW_REPORT] = ["runs/9999999998.note", "runs/9999999997.note"];

const getSpareKey = (key) => key.replace("runs/", "spares/");

const verifyThroughProxy = async (edit, ...args) =>
  runJsonAsOwner(log, ["verify", ...SEALED, ...args], await startProxy(log, edit));
const editRows = (edit) => (url, body) => (url.pathname.endsWith("/export") ? edit(body) : null);
const getFirstLine = (body) => body.slice(0, body.indexOf("\n") + 1);

const hideKeys =
  (...keys) =>
  (url, body) =>
    url.pathname === "/api/sink"
      ? JSON.stringify({
          objects: JSON.parse(body).objects.filter(({ key }) => ![...keys, ...keys.map(getSpareKey)].includes(key)),
          next: null,
        })
      : null;

/** Seals four days, the last of them in a second run. */
beforeEach(async () => {
  await log.seedDays(getRelativeDay(-5), 4, { days: 4 });
  await log.sealThrough(getRelativeDay(-3));
  await log.runDailyAfter(LAST);
});

test("an unmodified server is asked for each seal once, for the rows of small days at once, and for no verdict", async () => {
  const requestedPaths = [];
  const result = await verifyThroughProxy((url) => void requestedPaths.push(decodeURIComponent(url.pathname)));
  expect(result).toMatchObject({ code: 0, rowsChecked: 16 });
  expect(requestedPaths.filter((path) => path !== "/api/sink").sort()).toEqual([
    "/api/audit/export",
    ...[NEW_REPORT, OLD_REPORT].map((key) => `/api/sink/${key}`),
    ...[-5, -4, -3, -2].map((offset) => `/api/sink/seals/${getRelativeDay(offset)}.note`),
    ...[NEW_REPORT, OLD_REPORT].map((key) => `/api/sink/${getSpareKey(key)}`),
  ]);
});

test("a slow check shows its progress on a terminal, apart from the result", async () => {
  const env = await startProxy(
    log,
    editRows(() => setTimeout(150)),
  );
  const NODE_OPTIONS = "--import=data:text/javascript,process.stderr.isTTY=true";
  const { stdout, stderr } = await runAsOwner(log, ["verify", "--json"], { ...env, NODE_OPTIONS }, { spawn: true });
  expect(stderr).toContain(`Checking ${getRelativeDay(-5)}, up to ${getRelativeDay(-1)}: 4 rows so far`);
  expect(JSON.parse(stdout).ok).toBe(true);
});

test("rows that are withheld, replayed or truncated at a line's end are named", async () => {
  const truncated = await verifyThroughProxy(
    editRows((body) => body.replace(new RegExp(`\\["${getRelativeRowId(-2, 3)}.*\n`), "")),
  );
  expect(truncated).toMatchObject({ code: 1, verdicts: { intact: 3, tampered: 1 } });
  expect(listNamedRows(truncated)).toEqual([`deleted ${getRelativeRowId(-2, 3)}`]);

  const repeated = await verifyThroughProxy(
    editRows((body) => body.replace(new RegExp(`\\["${getRelativeRowId(-4, 0)}.*\n`), "$&$&")),
  );
  expect(listNamedRows(repeated)).toEqual([`inserted ${getRelativeRowId(-4, 0)}`]);
  expect(await verifyThroughProxy(editRows(() => ""))).toMatchObject({ code: 1, verdicts: { tampered: 4 } });
});

test("a row that moves to the next day is named as moved, though the rows of the period keep their size", async () => {
  await log.runSql(
    "UPDATE audit_log SET at = ? WHERE id = ?",
    `${getRelativeDay(-3)}T00:00:00.000Z`,
    getRelativeRowId(-4, 3),
  );
  const result = await runJsonAsOwner(log, ["verify", ...SEALED, "--no-alert"]);
  expect(listNamedRows(result)).toEqual([`moved ${getRelativeRowId(-4, 3)}`]);
});

test.each([
  ["drops the connection", (body) => ({ brokenAfter: getFirstLine(body) })],
  ["ends in mid-line", (body) => body.slice(0, -3)],
])("an export that %s is could-not-check, and raises no finding", async (_, edit) => {
  const result = await verifyThroughProxy(editRows(edit));
  expect(result).toMatchObject({ code: 2, outcome: "could-not-check", days: [], findings: { open: 0 } });
});

test("a seal that is withheld, or replayed for a later day, fails that day", async () => {
  const rolledBack = await verifyThroughProxy(hideKeys(`seals/${LAST}.note`, NEW_REPORT));
  expect(listVerdicts(rolledBack)).toEqual(["intact", "intact", "intact", "missing"]);
  const older = (await log.sink.get(`seals/${getRelativeDay(-3)}.note`)).toString();
  const replayed = await verifyThroughProxy((url) => (url.pathname.endsWith(`${LAST}.note`) ? older : null));
  expect(listVerdicts(replayed)).toEqual(["intact", "intact", "intact", "broken"]);
  expect([rolledBack.code, replayed.code]).toEqual([1, 1]);
});

test("a report that is withheld or replayed does not pass", async () => {
  const unreported = expect.stringContaining(`No run report covers the seal of ${LAST}`);
  const env = await startProxy(log, hideKeys(NEW_REPORT));
  expect(await runJsonAsOwner(log, ["verify"], env)).toMatchObject({ code: 2, reason: unreported });
  expect(await runJsonAsOwner(log, ["mirror", createTempDirectory()], env)).toMatchObject({
    code: 1,
    problems: [unreported],
  });
  expect(await verifyThroughProxy(hideKeys(NEW_REPORT), "--mirror", await copyBucket(log))).toMatchObject({
    code: 1,
    otherFindings: [{ kind: "report-missing" }],
  });
  const older = (await log.sink.get(OLD_REPORT)).toString();
  expect(
    await verifyThroughProxy((url) => (decodeURIComponent(url.pathname).endsWith(NEW_REPORT) ? older : null)),
  ).toMatchObject({
    code: 1,
    otherFindings: [{ kind: "foreign", message: expect.stringContaining(NEW_REPORT) }],
  });
});

test("a server that responds ok to everything passes neither verify nor status", async () => {
  const env = await startProxy(log, () => JSON.stringify({ ok: true, objects: [], next: null }));
  expect(await runJsonAsOwner(log, ["verify"], env)).toMatchObject({ code: 2, ok: false });
  expect(await runAsOwner(log, ["status", "--json"], env)).toMatchObject({ code: 2, stdout: "" });
});

test("a bucket or a database that cannot be read is could-not-check", async () => {
  await log.interceptCalls(({ store }) => (store === "d1" ? { error: "D1_ERROR: disk I/O error" } : null));
  expect(await runJsonAsOwner(log, ["verify", ...SEALED])).toMatchObject({ code: 2, days: [], findings: { open: 0 } });
  await log.configureWitness({ SINK: null });
  expect(await runAsOwner(log, ["verify"])).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("SINK"),
  });
});
