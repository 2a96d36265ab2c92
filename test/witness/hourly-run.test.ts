import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useWebhookReceiver } from "../harness/posts.ts";
import { useLog } from "../harness/use-log.ts";
import {
  acknowledgeFindings,
  alterRow,
  getDayWindow,
  getRowId,
  isPut,
  listNamedRows,
  listVerdicts,
  readNoticeCodes,
} from "./direct-access.ts";
import { toTimestamp } from "./stored-rows.ts";

const log = useLog({ inMemory: true });
const receiver = useWebhookReceiver();
const [FIRST, DAY, NEXT] = [-15, -4, -3].map(getRelativeDay);
const runHourly = (time, date = NEXT) => receiver.recordStatuses(() => log.fireCron("hourly", toTimestamp(date, time)));
const runDaily = (date) => receiver.recordStatuses(() => log.runDailyAfter(date));
const countReports = async () => (await log.sink.list("runs/")).length;

beforeEach(async () => {
  await log.seedDays(FIRST, 2, { days: 12 });
  await log.configureWitness(receiver.getSettings());
  await log.sealThrough(getRelativeDay(-5));
});

test("an hourly run that finds no change writes nothing, posts nothing, and leaves the seal to the daily run", async () => {
  const sink = await log.sink.list();
  expect([await runHourly("12:30", DAY), await runHourly("02:30"), await log.sink.list()]).toEqual([[], [], sink]);
});

test.each([
  ["never fires", null],
  ["cannot store its seal", isPut("seals/")],
  ["cannot store its report", isPut("runs/")],
  ["cannot read the database", ({ store }) => store === "d1"],
])("a daily run that %s is finished by the next hourly run, in time and with one heartbeat", async (_, fails) => {
  await log.interceptCalls((call) => (fails?.(call) ? { error: "The store is down." } : null));
  expect(fails ? await runDaily(DAY) : ["alert"]).toEqual(["alert"]);
  await log.interceptCalls(null);
  expect([await runHourly("03:30"), await runHourly("04:30")]).toEqual([["ok"], []]);
  expect(await log.verifyWindow(getDayWindow(DAY))).toMatchObject({
    ok: true,
    days: [{ verdict: "intact", late: false }],
  });
});

test("hourly runs resume a check that is too large for the daily run, and only the last posts the heartbeat", async () => {
  await log.configureWitness({ WITNESS_QUERY_BUDGET: "24" });
  await log.interceptCalls(({ sql }) => (sql?.[0].includes("group_concat") ? { error: "D1 DB is overloaded." } : null));
  const posted = [await runDaily(DAY)];
  for (let hour = 3; hour < 10; hour++) posted.push(await runHourly(`0${hour}:30`));
  expect(posted.flat()).toEqual(["ok"]);
  expect(posted.findIndex((sent) => sent.length > 0)).toBeGreaterThan(1);
  expect((await log.readReport()).checked.every((span) => span.at >= toTimestamp(NEXT, "03:00"))).toBe(true);
});

test("an hourly run finds a trigger, signs its acknowledgement, and posts a lasting finding only once a day", async () => {
  await log.runSql("CREATE TRIGGER mute BEFORE INSERT ON audit_log BEGIN SELECT RAISE(IGNORE); END");
  expect([
    await runHourly("12:30", DAY),
    await runHourly("13:30", DAY),
    await runDaily(DAY),
    await runHourly("03:30"),
  ]).toEqual([["alert"], [], ["alert"], []]);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect([await runHourly("04:30"), (await log.readReport()).findings]).toEqual([[], []]);
});

test("an hourly run alerts once when the newest checkpoint is over 15 minutes old, and clears that when they resume", async () => {
  await log.fireCron("checkpoint", toTimestamp(DAY, "12:16"));
  expect([await runHourly("12:30", DAY), await runHourly("13:30", DAY)]).toEqual([[], ["alert"]]);
  expect([receiver.getLastText(), await runHourly("14:30", DAY)]).toEqual([
    expect.stringContaining("Checkpoints have stopped"),
    [],
  ]);
  await log.fireCron("checkpoint", toTimestamp(DAY, "15:30"));
  expect([await runHourly("15:30", DAY), await readNoticeCodes(log)]).toEqual([[], []]);
});

test("a post that is rejected shows, with its status, until an hourly run delivers one", async () => {
  const fetchUndeliveredReasons = async () =>
    (await log.owner.witness()).verdict.reasons.filter(({ code }) => code === "undelivered");
  receiver.status = 403;
  await runDaily(DAY);
  await runHourly("03:30");
  expect(await fetchUndeliveredReasons()).toEqual([
    { code: "undelivered", text: expect.stringContaining("WITNESS_HEARTBEAT_URL returned HTTP 403") },
  ]);
  receiver.status = 200;
  expect([await runHourly("04:30"), await fetchUndeliveredReasons(), await runHourly("05:30")]).toEqual([
    ["ok"],
    [],
    [],
  ]);
});

test("a check that an auditor asks for reports and alerts only when the findings change, and never posts a heartbeat", async () => {
  const auditor = log.createClient(await log.issueToken("auditor", "auditor"));
  let response = null;
  const requestCheck = () => receiver.recordStatuses(async () => (response = await auditor.check({ day: FIRST })));
  const before = await countReports();
  expect([await requestCheck(), response.reported, listVerdicts(response)]).toEqual([[], false, ["intact"]]);
  await alterRow(log, getRowId(FIRST, 0));
  expect([await requestCheck(), response.reported, listNamedRows((await log.readReport()).findings)]).toEqual([
    ["alert"],
    true,
    [`altered ${getRowId(FIRST, 0)}`],
  ]);
  expect([await requestCheck(), response.reported, listVerdicts(response)]).toEqual([[], false, ["tampered"]]);
  await alterRow(log, getRowId(FIRST, 0), "user-0");
  expect([await requestCheck(), (await log.readReport()).findings, await countReports()]).toEqual([[], [], before + 2]);

  for (const json of [
    {},
    { day: "today" },
    { day: getRelativeDay(2) },
    { day: FIRST, findings: [] },
    { day: DAY, through: FIRST },
  ])
    expect((await log.sendRequest("/api/witness/check", { json })).status, JSON.stringify(json)).toBe(400);
});
