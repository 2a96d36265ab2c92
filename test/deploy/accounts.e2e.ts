import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { BUCKET, COPIES, createAccount, WITNESS } from "./stand-in.ts";

const listBucketIds = (jurisdiction) => [`${jurisdiction}.${BUCKET}`, `${jurisdiction}.${COPIES}`];

test.each(["eu", "us"])(
  "--jurisdiction %s applies to every store, and later commands find them without it",
  async (jurisdiction) => {
    const cloud = await createAccount();
    await cloud.runSuccessfully(["deploy", "--jurisdiction", jurisdiction]);
    const { databases, buckets, scripts } = cloud.account;
    expect(databases).toMatchObject([{ jurisdiction }]);
    cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-2));
    await cloud.runDailyAfter(getRelativeDay(-2));
    await cloud.runDailyAfter(getRelativeDay(0));
    const expectedAccount = structuredClone(cloud.account);
    await cloud.runSuccessfully(["deploy"]);
    expect([cloud.account, Object.keys(buckets)]).toEqual([expectedAccount, listBucketIds(jurisdiction)]);
    await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);

    // With neither the witness nor the database to say where the sink is, its chain is still found.
    for (const name of Object.keys(scripts)) delete scripts[name];
    databases.pop();
    const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy"]));
    expect(rejected).toMatchObject({ code: 2, writes: [], stderr: expect.stringContaining("contains a chain") });
  },
);

test.each(["eu", "us"])(
  "the rows of an application's database in %s are not copied out of it",
  async (jurisdiction) => {
    const cloud = await createAccount();
    cloud.account.databases.push({ uuid: crypto.randomUUID(), name: "app", jurisdiction });
    await cloud.runSuccessfully(["deploy", "--database", "app"]);
    expect(Object.keys(cloud.account.buckets)).toEqual(listBucketIds(jurisdiction));
  },
);

test.each([
  [["r2_paid"], ["Billing: Read"], true],
  [["r2_paid", "workers_paid"], ["Billing: Read"], false],
  [["r2_paid"], [], false],
])(
  "with the plans %j and the further permissions %j, the warning of Workers Free is %s",
  async (plans, extraPermissions, expectsWarning) => {
    const cloud = await createAccount();
    cloud.account.plans = plans;
    cloud.account.permissions.push(...extraPermissions);
    const { code, stderr } = await cloud.runCli(["deploy", "--dry-run"]);
    expect([code, stderr.includes("Workers Free")]).toEqual([0, expectsWarning]);
  },
);

test("a Worker on the same account's workers.dev can receive the witness's posts", async () => {
  const cloud = await createAccount();
  cloud.account.permissions = cloud.account.permissions.filter((name) => name !== "Account Settings: Read");
  await cloud.runSuccessfully(["deploy", "--account", cloud.account.id]);
  const code = `export default { fetch: (request) => fetch("${cloud.url}/hooks/relayed", request) }`;
  cloud.account.scripts.relay = { code, compatibilityDate: "2026-04-01", bindings: [] };
  for (const name of ["WITNESS_ALERT_URL", "WITNESS_HEARTBEAT_URL"])
    cloud.setSecret(WITNESS, name, "https://relay.example.workers.dev/");
  cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-3));
  await cloud.runDailyAfter(getRelativeDay(-3));
  expect(cloud.posts.at(-1)).toMatchObject({ hook: "relayed", body: { day: getRelativeDay(-3) } });
});
