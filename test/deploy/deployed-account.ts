import { afterAll, afterEach, beforeAll } from "vitest";
import { applyMigrations } from "../../cli/migrations.ts";
import { createAccount, StandIn } from "./stand-in.ts";

let deploymentTemplate = null;

async function recordDeployment() {
  await using cleanup = new AsyncDisposableStack();
  const cloud = cleanup.adopt(await new StandIn().start(), (standIn) => standIn.stop());
  await cloud.runSuccessfully(["deploy"]);
  return { accountJson: JSON.stringify(cloud.account), url: cloud.url, authorityUrl: cloud.authority.url };
}

/** Gives `cloud` the result of a first `deploy` with default options, which runs once per process. */
async function loadDeployment(cloud) {
  deploymentTemplate ??= recordDeployment();
  const { accountJson, url, authorityUrl } = await deploymentTemplate;
  const replaceUrl = (_key, value) => {
    if (value === authorityUrl) return cloud.authority.url;
    return typeof value === "string" && value.startsWith(`${url}/`) ? value.replace(url, cloud.url) : value;
  };
  cloud.replaceAccount(JSON.parse(accountJson, replaceUrl));
  await applyMigrations({ runSql: (...query) => cloud.runtime.runSql(cloud.account.databases[0].uuid, ...query) });
  return cloud;
}

/** Returns an account with a complete installation, for one test. */
export const createDeployedAccount = async () => loadDeployment(await createAccount());

/** Returns a deployed account for all of a file's tests. Its settings are restored after each, but not its data. */
export function useDeployedAccount() {
  const cloud = new StandIn();
  let restoreAccount = () => {};
  beforeAll(async () => {
    await loadDeployment(await cloud.start());
    restoreAccount = cloud.saveAccount();
  });
  afterEach(() => restoreAccount());
  afterAll(() => cloud.stop());
  return cloud;
}
