import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { createDeployedAccount } from "./deployed-account.ts";
import { readCodeBlocks, runBlock } from "./documented.ts";
import { API, BUCKET, COPIES, createAccount, parseOwnerToken, parsePublicKey, WITNESS } from "./stand-in.ts";

const NO_URLS = { WITNESS_ALERT_URL: "", WITNESS_HEARTBEAT_URL: "" };
const LOCK = { id: "signpost-audit", enabled: true, prefix: "", condition: { type: "Indefinite" } };
const listBindingNames = (script) => script.bindings.map(({ name }) => name).sort();

test("a first deploy creates a complete installation, and shows the key and the token that work", async () => {
  const cloud = await createAccount();
  const startDay = getRelativeDay(0);
  // Outside `projectDirectory`, each wrangler call is a new process.
  const output = await runBlock(readCodeBlocks("docs/deploy.md", "Deploy")[0], {
    cwd: cloud.directory,
    env: cloud.env,
  });

  const { scripts, buckets, databases } = cloud.account;
  expect(databases).toMatchObject([{ name: "signpost-audit" }]);
  expect(buckets[BUCKET].rules).toMatchObject([{ enabled: true, condition: { type: "Indefinite" } }]);
  expect(buckets[BUCKET].rules[0].prefix ?? "").toBe("");
  expect(buckets[COPIES].rules).toMatchObject([
    { enabled: true, prefix: "checkpoints/", condition: { type: "Age", maxAgeSeconds: 7 * 86_400 } },
  ]);
  expect(listBindingNames(scripts[API]).join()).toBe(
    "API_SECRET,DB,OWNER_TOKEN,SIGN_IN_RATE_LIMIT,SINK_READER,TOKEN_MACS_SINCE,TOKEN_RATE_LIMIT",
  );
  expect(listBindingNames(scripts[WITNESS]).join()).toBe(
    "COPIES,DB,SINK,WITNESS_ALERT_URL,WITNESS_HEARTBEAT_URL,WITNESS_KEY,WITNESS_SINCE,WITNESS_TIMESTAMP_URL",
  );
  expect(scripts[API]).toMatchObject({ crons: [], subdomain: { enabled: true, previews_enabled: false } });
  expect(scripts[API].assets).toContain("/index.html");
  expect(scripts[WITNESS]).toMatchObject({
    crons: ["0 3 * * *", "30 * * * *", "* * * * *"],
    subdomain: { enabled: false, previews_enabled: false },
    assets: [],
  });
  expect(cloud.posts.map(({ hook, body }) => `${hook} ${body.status}`)).toEqual(["alert test", "heartbeat test"]);

  expect(output).toContain("https://signpost-audit.example.workers.dev");
  expect(parseOwnerToken(output)).toBe(cloud.getSecrets(API).OWNER_TOKEN);
  await cloud.owner.record({ actor: "ada", action: "note.create" });
  const status = await cloud.owner.witness();
  expect(status).toMatchObject({ keys: { current: parsePublicKey(output) }, started: true, problems: [] });
  expect(status.witnessSince >= startDay).toBe(true);

  const { WITNESS_KEY, WITNESS_ALERT_URL } = cloud.getSecrets(WITNESS);
  const files = readdirSync(cloud.directory, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const fileContents = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join();
  for (const secret of [WITNESS_KEY, WITNESS_ALERT_URL, cloud.getSecrets(API).API_SECRET])
    expect(output + fileContents).not.toContain(secret);
  expect(fileContents).not.toContain(parseOwnerToken(output));
});

test("a second deploy replaces the code, restores the lock and the cron, and keeps all else", async () => {
  const cloud = await createDeployedAccount();
  const { scripts, buckets } = cloud.account;
  cloud.setSecret(WITNESS, "WITNESS_SINCE", getRelativeDay(-40));
  cloud.setSecret(WITNESS, "AUDIT_RETENTION_DAYS", "365");
  scripts[API].subdomain.enabled = false;
  const expectedAccount = structuredClone(cloud.account);

  const other = { WITNESS_ALERT_URL: `${cloud.url}/hooks/other` };
  const secondRun = await cloud.recordWrites(() => cloud.runCli(["deploy", "--start", "--origin", "other"], other));
  expect(secondRun.code).toBe(0);
  expect(cloud.account).toEqual(expectedAccount);
  expect(
    secondRun.writes.filter((call) => !/versions|deployments|script-settings|subdomain|schedules|assets/.test(call)),
  ).toEqual([]);
  expect([parsePublicKey(secondRun.stdout), parseOwnerToken(secondRun.stdout)]).toEqual([undefined, undefined]);
  expect(secondRun.stderr).toContain("WITNESS_ALERT_URL is already set, and is kept");

  const weakened = { ...LOCK, prefix: "runs/" };
  buckets[BUCKET].rules = [weakened];
  Object.assign(scripts[WITNESS], { crons: [], code: `${scripts[WITNESS].code}// An older release.` });
  await cloud.runSuccessfully(["deploy"], NO_URLS);
  expect(scripts).toEqual(expectedAccount.scripts);
  expect(buckets[BUCKET].rules).toEqual([
    weakened,
    { ...expectedAccount.buckets[BUCKET].rules[0], id: "signpost-audit-2" },
  ]);

  cloud.setSecret(API, "OWNER_TOKEN", null);
  expect(parseOwnerToken(await cloud.runSuccessfully(["deploy"]))).toBe(cloud.getSecrets(API).OWNER_TOKEN);
  expect(scripts[API].subdomain.enabled).toBe(false);
});

test("a second installation has its own names and rate limits, and finds its database past the first page", async () => {
  const cloud = await createAccount();
  for (let n = 0; n < 60; n++) cloud.addDatabase(`app-${n}`);
  await cloud.runSuccessfully(["deploy", "--name", "staging", "--database", "app-59", "--no-alerts"], NO_URLS);
  const expectedAccount = structuredClone(cloud.account);
  await cloud.runSuccessfully(["deploy", "--name", "staging"], NO_URLS);
  expect(cloud.account).toEqual(expectedAccount);
  expect(Object.keys({ ...expectedAccount.scripts, ...expectedAccount.buckets })).toEqual([
    "staging-witness",
    "staging",
    "staging-sink",
    "staging-copies",
  ]);
  expect(expectedAccount.databases).toHaveLength(60);
  expect(await cloud.runSql("app-59", "SELECT name FROM audit_migrations")).toContainEqual({ name: "0001_audit.sql" });

  await cloud.runSuccessfully(["deploy"]);
  const namespaces = Object.values(cloud.account.scripts).flatMap(({ bindings }) =>
    bindings.flatMap(({ namespace_id }) => namespace_id ?? []),
  );
  expect([...new Set(namespaces)]).toEqual(Array(4).fill(expect.stringMatching(/^[1-9]\d{0,8}$/)));
});

test("--dry-run prints the plan and bundles both Workers, with an account or without one", async () => {
  const cloud = await createAccount();
  cloud.account.buckets[BUCKET] = { rules: [LOCK] };
  const planned = await cloud.recordWrites(() => cloud.runCli(["deploy", "--dry-run"]));
  expect(planned).toMatchObject({ code: 0, writes: [] });
  expect(planned.stdout).toMatch(
    /^to do +Create the database.*^done +Lock every object.*^to do +Generate the signing key/ms,
  );
  expect(planned.stdout).toMatch(/witness bundles to [\d.]+ KiB.*API Worker bundles to [\d.]+ KiB/s);

  const signedOut = await cloud.recordWrites(() =>
    cloud.runCli(["deploy", "--dry-run"], { CLOUDFLARE_API_TOKEN: undefined }),
  );
  expect(signedOut.stdout).toMatch(/^Not signed in.*^to do +Lock every object.*API Worker bundles to \d/ms);
  expect([signedOut.code, cloud.calls, cloud.posts]).toEqual([0, [], []]);
});

test("wrangler's own login works without a token", async () => {
  const cloud = await createAccount();
  const configDirectory = join(cloud.directory, ".wrangler/config");
  mkdirSync(configDirectory, { recursive: true });
  const login = `oauth_token = "${cloud.env.CLOUDFLARE_API_TOKEN}"\nexpiration_time = "2999-01-01T00:00:00Z"\n`;
  writeFileSync(join(configDirectory, "default.toml"), login);
  const output = await cloud.runSuccessfully(["deploy"], { CLOUDFLARE_API_TOKEN: undefined });
  expect((await cloud.owner.witness()).keys.current).toBe(parsePublicKey(output));
});

test("at a terminal it asks for the URLs until one accepts a test post, and whether there is history", async () => {
  const cloud = await createAccount();
  const dialogue = [
    ["URL to post alerts to", "not a url"],
    ["not an http or https URL", `${cloud.url}/hooks/gone`],
    ["returned HTTP 410", `${cloud.url}/hooks/alert`],
    ["heartbeat monitor", ""],
    ["history to import", "y"],
  ];
  const { code, output } = await cloud.runInTerminal("deploy", dialogue, NO_URLS);
  expect(code, output).toBe(0);
  expect(output).toContain("The witness is not started");
  expect(cloud.getSecrets(WITNESS)).toEqual({
    WITNESS_KEY: expect.any(String),
    WITNESS_ALERT_URL: `${cloud.url}/hooks/alert`,
    WITNESS_TIMESTAMP_URL: cloud.authority.url,
  });

  const declined = await cloud.runInTerminal("witness start --remote", [["Start the witness?", "n"]], cloud.ownerEnv);
  expect(declined.code).toBe(2);
  await cloud.runSuccessfully(["deploy"]);
  expect(cloud.getSecrets(WITNESS).WITNESS_SINCE).toBeUndefined();
});

const assignSettings = (changes) => (account) => Object.assign(account, changes);
const foreignWorker = { code: "export default {}", crons: [], bindings: [], subdomain: { enabled: true } };

test.each([
  ["no alert URL", { env: NO_URLS }, /no alert or heartbeat URL.*--no-alerts/],
  ["an invalid URL", { env: { WITNESS_ALERT_URL: "not a url" } }, /WITNESS_ALERT_URL must contain one http/],
  ["a webhook that rejects the test post", { hook: "gone" }, /WITNESS_ALERT_URL returned HTTP 410/],
  ["a webhook that redirects", { hook: "moved" }, /WITNESS_ALERT_URL returned HTTP 302/],
  ["an absent URL file", { args: ["--alert-url-file", "absent.txt"] }, /ENOENT.*absent\.txt/],
  ["no login", { env: { CLOUDFLARE_API_TOKEN: undefined } }, /Not signed in.*wrangler login/],
  ["a wrong token", { env: { CLOUDFLARE_API_TOKEN: "wrong" } }, /HTTP 403.*token must be valid/s],
  [
    "no workers.dev subdomain",
    { change: assignSettings({ subdomain: null }) },
    /no workers.dev subdomain.*workers\/onboarding/,
  ],
  ["no R2", { change: assignSettings({ hasR2: false }) }, /10042]\nR2 is not enabled[^\n]*\n$/],
  ...["Workers Scripts: Edit", "D1: Edit", "Workers R2 Storage: Edit", "Account Settings: Read"].map((permission) => [
    `a token without ${permission}`,
    { change: ({ permissions }) => permissions.splice(permissions.indexOf(permission), 1) },
    new RegExp(`needs ${permission}`),
  ]),
  ["an unknown jurisdiction", { args: ["--jurisdiction", "uk"] }, /Allowed choices are eu, us/],
  [
    "a bucket outside the jurisdiction",
    { args: ["--jurisdiction", "eu"], change: ({ buckets }) => Object.assign(buckets, { [BUCKET]: { rules: [] } }) },
    /signpost-audit-sink exists outside the jurisdiction eu/,
  ],
  [
    "a database outside the jurisdiction",
    {
      args: ["--jurisdiction", "eu"],
      change: ({ databases }) => databases.push({ uuid: crypto.randomUUID(), name: API }),
    },
    /signpost-audit exists outside the jurisdiction eu/,
  ],
  [
    "a bucket in another jurisdiction",
    {
      args: ["--jurisdiction", "us"],
      change: ({ buckets }) => Object.assign(buckets, { [`eu.${BUCKET}`]: { rules: [] } }),
    },
    /signpost-audit-sink exists outside the jurisdiction us/,
  ],
  ["an invalid name", { args: ["--name", "My Log"] }, /--name must be/],
  ["an invalid origin", { args: ["--origin", "my log"] }, /--origin cannot be used/],
  ["an invalid previous key", { args: ["--previous-key", "abc"] }, /--previous-key cannot be used/],
  ["an unknown database", { args: ["--database", "ap"] }, /no D1 database "ap"/],
  [
    "several accounts",
    { change: ({ memberships }) => memberships.push({ id: "b", name: "Other" }) },
    /--account.*Other/s,
  ],
  [
    "an unrelated Worker",
    { change: ({ scripts }) => Object.assign(scripts, { [API]: foreignWorker }) },
    /not signpost-audit's/,
  ],
])("it changes nothing given %s", async (_, { args = [], env = {}, hook = "alert", change }, message) => {
  const cloud = await createAccount();
  change?.(cloud.account);
  const alert = { WITNESS_ALERT_URL: `${cloud.url}/hooks/${hook}` };
  const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy", ...args], { ...alert, ...env }));
  expect(rejected).toMatchObject({ code: 2, writes: [], stderr: expect.stringMatching(message) });
  expect(rejected.stderr).not.toContain("/hooks/");
});
