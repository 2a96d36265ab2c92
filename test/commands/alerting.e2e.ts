import { describe, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useWebhookReceiver } from "../harness/posts.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  copyBucket,
  getRelativeRowId,
  LAST,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
  saveExport,
  startProxy,
} from "./command-setup.ts";

const log = useLog({ inMemory: true });
const receiver = useWebhookReceiver();

async function sealDays(dayCount) {
  await log.seedDays(getRelativeDay(-1 - dayCount), 3, { days: dayCount });
  await log.sealThrough(LAST);
  await log.configureWitness(receiver.getSettings());
}

const alterRow = (dayOffset) =>
  log.runSql("UPDATE audit_log SET actor = 'eve' WHERE id = ?", getRelativeRowId(dayOffset, 1));
const getReportedDays = async () => (await log.readReport()).findings.map((finding) => finding.day);

describe("a failed verify", () => {
  test("makes the witness report the failing days and alert once, with an auditor's token too", async () => {
    await sealDays(45);
    for (const dayOffset of [-46, -5, -3]) await alterRow(dayOffset);
    const env = { SIGNPOST_AUDIT_TOKEN: await log.issueToken("siem", "auditor") };
    let result = null;
    const verify = async () => {
      result = await runAsOwner(log, ["verify", ...SEALED], env);
    };
    expect(new Set(await receiver.recordStatuses(verify))).toEqual(new Set(["alert"]));
    expect(result.code).toBe(1);
    expect(result.stdout).toMatch(/\nFAILED: .*\n$/);
    expect(result.stderr).toContain("The witness has reported the failure");
    expect(await getReportedDays()).toEqual([getRelativeDay(-46), getRelativeDay(-5), getRelativeDay(-3)]);
    expect(await runJsonAsOwner(log, ["status"])).toMatchObject({ code: 1, findings: { length: 3 } });
    expect(await receiver.recordStatuses(verify)).toEqual([]);
  });

  test("does not contact the witness with --no-alert or --from, and neither does a passing one", async () => {
    await sealDays(2);
    const { run: runNumber } = await log.readReport();
    await log.runSql("CREATE TRIGGER seen_by_any_check AFTER INSERT ON audit_log BEGIN SELECT 1; END");
    expect(await runAsOwner(log, ["verify", ...SEALED])).toMatchObject({ code: 0, stderr: "" });
    await alterRow(-3);
    for (const args of [["--no-alert"], ["--from", await copyBucket(log), "--rows", await saveExport(log)]])
      expect(await runAsOwner(log, ["verify", ...SEALED, ...args])).toMatchObject({ code: 1, stderr: "" });
    expect((await log.readReport()).run).toBe(runNumber);
  });

  test("keeps its exit code and its JSON when the request fails", ON_WORKERD, async () => {
    await sealDays(2);
    await alterRow(-3);
    await log.interceptCalls(({ worker, store }) =>
      worker === "reader" && store === "d1" ? { error: "Down." } : null,
    );
    const { code, stdout, stderr } = await runAsOwner(log, ["verify", ...SEALED, "--json"]);
    expect([code, JSON.parse(stdout).outcome]).toEqual([1, "failed"]);
    expect(stderr).toMatch(/^The request for a witness check failed.*could not read its stores/m);
  });

  test("says so when the witness does not find the same failure", async () => {
    await sealDays(2);
    const file = await saveExport(log, {}, (text) => text.replace("user-1", "user-9"));
    const { code, stderr } = await runAsOwner(log, ["verify", ...SEALED, "--rows", file]);
    expect([code, await getReportedDays()]).toEqual([1, []]);
    expect(stderr).toContain("The witness has not reported 1 failing day");
  });

  test("requests a check for a finding that belongs to no day", async () => {
    await sealDays(2);
    await log.sink.put("stray.txt", "not signed");
    await log.runSql("CREATE TRIGGER seen_by_any_check AFTER INSERT ON audit_log BEGIN SELECT 1; END");
    const { code, stdout, stderr } = await runAsOwner(log, ["verify", ...SEALED, "--json"]);
    expect([code, JSON.parse(stdout).otherFindings]).toMatchObject([1, [{ kind: "foreign", day: null }]]);
    const kinds = (await log.readReport()).findings.map(({ kind }) => kind);
    expect(kinds).toEqual(["foreign", "schema"]);
    expect(stderr).toContain("The witness has reported the failure");
  });
});

describe("log, counts and export", () => {
  const WARNING = /^Warning: .*open finding/m;
  const COMMANDS = [
    ["log"],
    ["log", "--digest"],
    ["log", "-f", "-n", "1", "--since", getRelativeDay(-9)],
    ["counts"],
    ["export"],
  ];

  async function openFinding() {
    await sealDays(3);
    await alterRow(-3);
    await log.owner.check({ day: getRelativeDay(-3) });
  }

  test("warn an owner or an auditor, on standard error, if the window has an open finding", async () => {
    await openFinding();
    for (const args of COMMANDS) {
      const { code, stdout, stderr } = await runAsOwner(log, args);
      expect([code, stdout.includes("finding")]).toEqual([0, false]);
      expect(stderr).toContain(`Warning: this window has 1 open finding (altered on ${getRelativeDay(-3)}).`);
    }
    const env = { SIGNPOST_AUDIT_TOKEN: await log.issueToken("siem", "auditor") };
    const exportWindow = async (...window) => (await runAsOwner(log, ["export", ...window], env)).stderr;
    expect(await exportWindow("--until", `${getRelativeDay(-3)}T00:00:01Z`)).toMatch(WARNING);
    expect(await exportWindow("--until", getRelativeDay(-3))).toBe("");
    expect(await exportWindow("--since", LAST)).toBe("");
  });

  test("give a member the same output with and without a finding", async () => {
    await sealDays(3);
    await log.owner.putFolder({ path: "team-0", posture: "open" });
    const env = { SIGNPOST_AUDIT_TOKEN: await log.issueToken("bo", "member") };
    const readAsMember = () => Promise.all(["log", "export"].map((name) => runAsOwner(log, [name, ...SEALED], env)));
    const before = await readAsMember();
    expect(before[1]).toMatchObject({ code: 0, stdout: expect.stringContaining(getRelativeRowId(-3, 0)), stderr: "" });
    await alterRow(-3);
    await log.owner.check({ day: getRelativeDay(-3) });
    expect(await readAsMember()).toEqual(before);
  });

  test("succeed when the witness is absent, fails, never responds or has an unreadable report", async () => {
    await openFinding();
    const expected = { code: 0, stdout: (await runAsOwner(log, ["export"])).stdout, stderr: "" };
    const neverRespond = (url) => (url.pathname.startsWith("/api/sink") ? new Promise(() => {}) : undefined);
    const garbleReport = (url) => (url.pathname.startsWith("/api/sink/") ? "{" : undefined);
    for (const edit of [neverRespond, garbleReport])
      expect(await runAsOwner(log, ["export"], await startProxy(log, edit), { spawn: true })).toEqual(expected);
    await log.interceptCalls(({ worker }) => (worker === "reader" ? { error: "Down." } : null));
    expect(await runAsOwner(log, ["export"])).toEqual(expected);
    await log.configureApi({ SINK_READER: null });
    expect(await runAsOwner(log, ["export"])).toEqual(expected);
  });
});
