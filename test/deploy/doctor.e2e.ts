import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { createDeployedAccount, useDeployedAccount } from "./deployed-account.ts";
import { API, BUCKET, COPIES, createAccount, WITNESS } from "./stand-in.ts";

const cloud = useDeployedAccount();

/** Returns the exit code, and the checks that are not ok. */
async function runDoctor(env = cloud.ownerEnv, account = cloud) {
  const { code, stdout, writes } = await account.recordWrites(() => account.runCli(["doctor", "--json"], env));
  const { ok, checks } = JSON.parse(stdout);
  expect([ok, writes]).toEqual([code === 0, []]);
  const failures = checks.filter(({ result }) => result !== "ok");
  const texts = failures.map(({ name, result, problem, fix }) => [name, `${result}: ${problem} ${fix}`]);
  return { code, failures: Object.fromEntries(texts) };
}

const getSinkRule = () => cloud.account.buckets[BUCKET].rules[0];
const getCopiesRules = () => cloud.account.buckets[COPIES].rules;
const lockCopies = (prefix) => () => getCopiesRules().push({ ...getSinkRule(), id: "keep", prefix });
const getApiWorker = () => cloud.account.scripts[API];
const unsetSecrets = (script, ...names) => names.map((name) => cloud.setSecret(script, name, null));

test("a complete installation passes every check", async () => {
  const output = await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);
  expect(output.match(/^ok /gm)).toHaveLength(10);
});

test.each([
  ["no lock", () => cloud.account.buckets[BUCKET].rules.pop(), "Sink locked", /deploy/],
  ["a lock turned off", () => Object.assign(getSinkRule(), { enabled: false }), "Sink locked", /deploy/],
  ["a lock on a prefix", () => Object.assign(getSinkRule(), { prefix: "seals/" }), "Sink locked", /deploy/],
  ["a lock that ends", () => Object.assign(getSinkRule(), { condition: { type: "Age" } }), "Sink locked", /deploy/],
  ["no lock on the checkpoints", () => getCopiesRules().pop(), "Checkpoints locked", /for 7 days.*deploy/],
  [
    "a short lock on the checkpoints",
    () => Object.assign(getCopiesRules()[0].condition, { maxAgeSeconds: 86_400 }),
    "Checkpoints locked",
    /for 7 days.*deploy/,
  ],
  ["a lock on all the copies", lockCopies(undefined), "Copies erasable", /"keep".*erasure.*lock remove/],
  ["a lock on a month's copies", lockCopies("rows/2026-03"), "Copies erasable", /"keep".*erasure.*lock remove/],
  [
    "the copies in the API Worker",
    () => getApiWorker().bindings.push({ type: "r2_bucket", name: "FILES", bucket_name: COPIES }),
    "Workers wired",
    /Remove FILES/,
  ],
  [
    "no cron",
    () => cloud.account.scripts[WITNESS].crons.shift(),
    "Cron registered",
    /trigger "0 3 \* \* \*"\..*deploy/,
  ],
  [
    "a damaged key",
    () => cloud.setSecret(WITNESS, "WITNESS_KEY", "abc"),
    "Secrets set",
    /WITNESS_KEY is not a.*secret put/,
  ],
  ["no key", () => unsetSecrets(WITNESS, "WITNESS_KEY"), "Secrets set", /WITNESS_KEY is not set.*deploy/],
  [
    "a mistyped setting",
    () => cloud.setSecret(WITNESS, "AUDIT_RETENTION_DAYS", "1y"),
    "Secrets set",
    /RETENTION.*secret put/,
  ],
  ["no API_SECRET", () => unsetSecrets(API, "API_SECRET"), "Secrets set", /API_SECRET is not set.*deploy/],
  ["a short API_SECRET", () => cloud.setSecret(API, "API_SECRET", "abc"), "Secrets set", /under 32.*token adopt/],
  [
    "API_SECRET in the witness",
    () => cloud.setSecret(WITNESS, "API_SECRET", "abc"),
    "Workers wired",
    /Remove API_SECRET/,
  ],
  ["a witness not started", () => unsetSecrets(WITNESS, "WITNESS_SINCE"), "Witness started", /witness start --remote/],
  ["no URL", () => unsetSecrets(WITNESS, "WITNESS_ALERT_URL", "WITNESS_HEARTBEAT_URL"), "Someone to alert", /deploy/],
  [
    "a witness that never ran",
    () => cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-3)),
    "Last seal on time",
    /is due/,
  ],
  ["the key in the API Worker", () => cloud.setSecret(API, "WITNESS_KEY", "abc"), "Workers wired", /Remove.*rotate/],
  [
    "the bucket in the API Worker",
    () => getApiWorker().bindings.push({ type: "r2_bucket", name: "FILES", bucket_name: BUCKET }),
    "Workers wired",
    /Remove FILES/,
  ],
  [
    "two databases",
    () => {
      cloud.addDatabase("other");
      getApiWorker().bindings.find(({ name }) => name === "DB").database_id = cloud.account.databases.at(-1).uuid;
    },
    "Workers wired",
    /different databases.*deploy/,
  ],
])("it finds %s, and gives the fix", async (_, damage, check, expectedMessage) => {
  damage();
  const { code, failures } = await runDoctor();
  expect(code).toBe(1);
  expect(Object.keys(failures).filter((name) => failures[name].startsWith("failed"))).toEqual([check]);
  expect(failures[check]).toMatch(expectedMessage);
});

test("it finds no COPIES binding, which the witness itself reports as a configuration error", async () => {
  unsetSecrets(WITNESS, "COPIES");
  const { code, failures } = await runDoctor();
  expect(code).toBe(1);
  expect(failures["Workers wired"]).toMatch(/no COPIES binding.*deploy/);
  expect(failures["Secrets set"]).toMatch(/binding COPIES is missing/);
});

test.each([
  [
    "DELETE FROM audit_migrations",
    "INSERT INTO audit_migrations (name) SELECT name FROM saved",
    /unapplied migrations: 0001/,
  ],
  ["ALTER TABLE audit_log RENAME TO moved", "ALTER TABLE moved RENAME TO audit_log", /is missing audit_log\./],
])("it finds what %s leaves", async (damage, repair, expectedMessage) => {
  await cloud.runSql(API, `CREATE TABLE saved AS SELECT name FROM audit_migrations; ${damage}`);
  const result = await runDoctor();
  await cloud.runSql(API, `${repair}; DROP TABLE saved`);
  expect(result).toEqual({ code: 1, failures: { "Migrations applied": expect.stringMatching(expectedMessage) } });
});

test("a token that the API rejects fails a check", async () => {
  const { code, failures } = await runDoctor({ ...cloud.ownerEnv, SIGNPOST_AUDIT_TOKEN: "x".repeat(40) });
  expect(code).toBe(1);
  expect(failures["API answers"]).toMatch(/returned no status.*SIGNPOST_AUDIT_TOKEN/);
});

test("it finds that the owner's token is unset", async () => {
  const { ownerEnv } = cloud;
  unsetSecrets(API, "OWNER_TOKEN");
  const { code, failures } = await runDoctor(ownerEnv);
  expect(code).toBe(1);
  expect(failures["Secrets set"]).toMatch(/OWNER_TOKEN is not set.*deploy/);
});

test("an empty account fails", async () => {
  const { code, failures } = await runDoctor({}, await createAccount());
  expect([code, Object.keys(failures).length]).toEqual([1, 9]);
});

test("without the API it evaluates the last seal by the bucket, and says when it cannot", async () => {
  const ownCloud = await createDeployedAccount();
  expect(await runDoctor({}, ownCloud)).toEqual({
    code: 2,
    failures: { "Last seal on time": expect.stringMatching(/^unknown/) },
  });
  ownCloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-5));
  expect(await ownCloud.runDailyAfter(getRelativeDay(-4))).toBe("ok");
  for (const env of [{}, ownCloud.ownerEnv])
    expect(await runDoctor(env, ownCloud)).toEqual({
      code: 1,
      failures: { "Last seal on time": expect.stringMatching(/is due/) },
    });
  expect(await ownCloud.runDailyAfter(getRelativeDay(0))).toBe("ok");
  for (const env of [{}, ownCloud.ownerEnv]) expect(await runDoctor(env, ownCloud)).toEqual({ code: 0, failures: {} });
});

test("it finds a post that was not delivered", async () => {
  const ownCloud = await createDeployedAccount();
  for (const name of ["WITNESS_ALERT_URL", "WITNESS_HEARTBEAT_URL"])
    ownCloud.setSecret(WITNESS, name, `${ownCloud.url}/hooks/gone`);
  ownCloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-2));
  await ownCloud.runDailyAfter(getRelativeDay(-2));
  expect((await runDoctor(ownCloud.ownerEnv, ownCloud)).failures["Someone to alert"]).toMatch(/HTTP 410/);
});

test("an API Worker of an older release is told to run deploy", async () => {
  getApiWorker().code = "export default { fetch: () => Response.json({ started: true, problems: [] }) }";
  const result = await cloud.runCli(["doctor"], cloud.ownerEnv);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/older release.*signpost-audit deploy/) });
});
