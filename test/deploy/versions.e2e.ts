import { resolve } from "node:path";
import { expect, test } from "vitest";
import { ApiError } from "./api-routes.ts";
import { useDeployedAccount } from "./deployed-account.ts";
import { API, createAccount, parsePublicKey, StandIn, WITNESS } from "./stand-in.ts";

const cloud = useDeployedAccount();

/** Adds an undeployed copy of the deployed version of the Worker `name`, and returns the copy. */
function uploadVersion(name) {
  const { crons, subdomain, ...version } = structuredClone(cloud.account.scripts[name]);
  cloud.account.scripts[name].latest = version;
  return version;
}

function removeBinding(version, bindingName) {
  version.bindings = version.bindings.filter(({ name }) => name !== bindingName);
}

const getShortTimersEnv = () => ({
  NODE_OPTIONS: `${cloud.env.NODE_OPTIONS} --require ${JSON.stringify(resolve("test/deploy/short-timers.cjs"))}`,
});

async function listFailedChecks() {
  const { checks } = JSON.parse((await cloud.runCli(["doctor", "--json"], cloud.ownerEnv)).stdout);
  return checks.filter(({ result }) => result === "failed").map(({ name }) => name);
}

test("after a rollback to a version without the key, doctor fails and deploy keeps the latest version's key", async () => {
  const expectedSecrets = cloud.getSecrets(WITNESS);
  uploadVersion(WITNESS);
  cloud.setSecret(WITNESS, "WITNESS_KEY", null);
  expect(await listFailedChecks()).toEqual(["Secrets set"]);

  const { code, stdout, stderr } = await cloud.runCli(["deploy"]);
  expect([code, parsePublicKey(stdout), cloud.getSecrets(WITNESS)], stderr).toEqual([0, undefined, expectedSecrets]);
  expect(stderr).toContain(`The latest version of ${WITNESS} is`);
  expect(await listFailedChecks()).toEqual([]);
});

test.each([
  [WITNESS, "WITNESS_KEY"],
  [API, "OWNER_TOKEN"],
])("if an undeployed version of %s lacks %s, doctor passes and deploy changes nothing", async (name, secretName) => {
  removeBinding(uploadVersion(name), secretName);
  const doctorResult = await cloud.runCli(["doctor"], cloud.ownerEnv);
  expect(doctorResult).toMatchObject({ code: 0, stderr: expect.stringContaining(`The latest version of ${name} is`) });
  const deployResult = await cloud.recordWrites(() => cloud.runCli(["deploy"]));
  expect(deployResult).toMatchObject({ code: 2, writes: [], stderr: expect.stringContaining(`lacks ${secretName}`) });
});

test("doctor checks both versions of a gradual deployment, and deploy replaces both", async () => {
  const expectedAccount = structuredClone(cloud.account);
  removeBinding(uploadVersion(WITNESS), "COPIES");
  expect(await listFailedChecks()).toEqual([]);
  for (const percentage of [10, 90]) {
    cloud.account.scripts[WITNESS].latestPercentage = percentage;
    expect(await listFailedChecks()).toEqual(["Workers wired"]);
  }
  await cloud.runSuccessfully(["deploy"]);
  expect(cloud.account).toEqual(expectedAccount);
});

test("a Worker with no versions fails doctor, and deploy uploads its first version", async () => {
  cloud.account.scripts[API] = { crons: [], subdomain: { enabled: false } };
  const { code, stdout } = await cloud.runCli(["doctor"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining(`${API} is not deployed`)]);
  await cloud.runSuccessfully(["deploy"]);
  await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);
});

test.each([
  [`GET workers/workers/${WITNESS}`, 10007],
  [`GET workers/workers/${WITNESS}/versions/latest`, 100146],
  [`GET workers/workers/${WITNESS}/versions/latest`, 10222],
])("%s is retried after error %i if the Worker has a deployment", async (callName, errorCode) => {
  let callCount = 0;
  cloud.injectFault = ({ name }) => {
    if (name === callName && ++callCount <= 2) throw new ApiError(404, errorCode, "Not found.");
  };
  const env = { ...cloud.ownerEnv, ...getShortTimersEnv() };
  expect(await cloud.runSuccessfully(["doctor"], env)).toMatch(/^ok +Secrets set/m);
  expect(callCount).toBe(3);
});

test("deploy changes nothing if a deployed Worker is still not found after the last retry", async () => {
  cloud.injectFault = ({ name }) => {
    if (name === `GET workers/workers/${WITNESS}`) throw new ApiError(404, 10007, "Not found.");
  };
  const result = await cloud.recordWrites(() => cloud.runCli(["deploy"], getShortTimersEnv()));
  expect(result).toMatchObject({ code: 2, writes: [], stderr: expect.stringContaining("[code: 10007]") });
});

test("deploy sets no key on a Worker that Cloudflare reports as absent after the upload", async () => {
  const emptyCloud = await createAccount();
  let isUploaded = false;
  emptyCloud.injectFault = ({ name }) => {
    if (isUploaded && /^GET workers\/(workers|scripts)\//.test(name)) throw new ApiError(404, 10007, "Not found.");
    isUploaded ||= name.includes("/query CREATE TABLE");
  };
  const { code, stderr } = await emptyCloud.runCli(["deploy"]);
  expect([code, emptyCloud.getSecrets(WITNESS)]).toEqual([2, {}]);
  expect(stderr).toContain(`does not list the bindings of ${WITNESS}`);
});

test("the stand-in fails a test in which a client other than wrangler calls a deprecated route", async () => {
  const standIn = await new StandIn().start();
  const { CLOUDFLARE_API_BASE_URL, CLOUDFLARE_API_TOKEN } = standIn.env;
  await fetch(`${CLOUDFLARE_API_BASE_URL}/accounts/${standIn.account.id}/workers/scripts/${API}/settings`, {
    headers: { authorization: `Bearer ${CLOUDFLARE_API_TOKEN}` },
  });
  await expect(standIn.stop()).rejects.toMatchObject({
    actual: { deprecatedCalls: [`GET workers/scripts/${API}/settings`] },
  });
});
