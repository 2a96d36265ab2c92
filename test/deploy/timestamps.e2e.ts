import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProxy } from "./proxy-server.ts";
import { createAccount, WITNESS } from "./stand-in.ts";

const PUBLIC_URL = "http://timestamp.digicert.com";
const getTimestampSecret = (cloud) => cloud.getSecrets(WITNESS).WITNESS_TIMESTAMP_URL;

/** Returns an environment with no authority URL, whose proxy sends every external request to the test's authority. */
async function startAuthorityProxy({ authority }) {
  const proxy = await startProxy(authority.server.address().port);
  onTestFinished(() => proxy[Symbol.dispose]());
  return { hosts: proxy.hosts, env: { ...proxy.env, WITNESS_TIMESTAMP_URL: "" } };
}

test("a first deploy sets and tests the public authority, and a failure of that test only warns", async () => {
  const cloud = await createAccount();
  const { hosts, env } = await startAuthorityProxy(cloud);
  expect(await cloud.runSuccessfully(["deploy", "--dry-run"], env)).toMatch(/^to do +Turn on outside timestamps/m);
  expect(hosts).toEqual([]);

  expect(await cloud.runSuccessfully(["deploy"], env)).toMatch(/timestamped by http.*RootG4.*Got a test timestamp/s);
  expect([getTimestampSecret(cloud), hosts]).toEqual([PUBLIC_URL, ["timestamp.digicert.com:80"]]);
  expect(await cloud.runSuccessfully(["doctor"], cloud.ownerEnv)).toContain("Outside timestamps are on.");

  cloud.setSecret(WITNESS, "WITNESS_TIMESTAMP_URL", null);
  cloud.authority.lie = "fails";
  const { code, stdout, stderr } = await cloud.runCli(["deploy", "--timestamps"], env);
  expect([code, getTimestampSecret(cloud), stdout.includes("Got a test")]).toEqual([0, PUBLIC_URL, false]);
  expect(stderr).toMatch(/test from this machine failed.*HTTP 503/);
});

test("--no-timestamps leaves them off, which doctor shows, and an upgrade at a terminal offers them", async () => {
  const cloud = await createAccount();
  await cloud.runSuccessfully(["deploy", "--no-timestamps"]);
  expect([getTimestampSecret(cloud), cloud.authority.requests]).toEqual([undefined, []]);
  expect(JSON.parse(await cloud.runSuccessfully(["doctor", "--json"], cloud.ownerEnv))).toMatchObject({
    timestamps: false,
  });

  const { env } = await startAuthorityProxy(cloud);
  for (const [response, secret] of Object.entries({ n: undefined, y: PUBLIC_URL })) {
    const { code, output } = await cloud.runInTerminal("deploy", [["timestamp each seal", response]], env);
    expect([code, getTimestampSecret(cloud)], output).toEqual([0, secret]);
  }
});

test("an authority of the operator's own that fails its test stops the deploy, and is not named", async () => {
  const cloud = await createAccount();
  writeFileSync(join(cloud.projectDirectory, "url.txt"), `\ufeff${cloud.authority.url}/secret\r\n`);
  cloud.authority.lie = "otherHash";
  const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy", "--timestamp-url-file", "url.txt"]));
  expect(rejected).toMatchObject({
    code: 2,
    writes: [],
    stderr: expect.stringMatching(/failed its test.*another hash/),
  });
  expect(cloud.authority.requests).toMatchObject([{ path: "/tsr/secret" }]);
  expect(rejected.stdout + rejected.stderr).not.toContain("/secret");
});
