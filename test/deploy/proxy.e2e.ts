import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { startProxy } from "./proxy-server.ts";
import { API, createAccount } from "./stand-in.ts";

test("deploy and doctor use the environment's proxy, except for a loopback URL with the owner's token", async () => {
  const cloud = await createAccount();
  using proxy = await startProxy(cloud.server.address().port);
  // These hosts are reachable only through the proxy.
  const env = {
    ...proxy.env,
    CLOUDFLARE_API_BASE_URL: "http://api.test/client/v4",
    WITNESS_ALERT_URL: "http://webhook.test/hooks/alert",
  };
  await cloud.runSuccessfully(["deploy"], env);
  expect(new Set(proxy.hosts)).toEqual(new Set(["api.test:80", "webhook.test:80"]));
  expect(cloud.posts.map(({ hook }) => hook)).toEqual(["alert", "heartbeat"]);

  await using secondServer = createServer((...args) => cloud.server.emit("request", ...args));
  await once(secondServer.listen(0, "127.0.0.2"), "listening");
  for (const origin of [cloud.url, `http://127.0.0.2:${secondServer.address().port}`]) {
    proxy.hosts.length = 0;
    await cloud.runSuccessfully(["doctor", "--url", `${origin}/served/${API}`], { ...env, ...cloud.ownerEnv });
    expect(new Set(proxy.hosts)).toEqual(new Set(["api.test:80"]));
  }
});

test("an invalid proxy URL stops deploy, and its password is not printed", async () => {
  const cloud = await createAccount();
  const result = await cloud.runCli(["deploy"], { https_proxy: "http://ada:hunter2@" });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("HTTPS_PROXY") });
  expect(result.stdout + result.stderr).not.toContain("hunter2");
  expect(cloud.calls).toEqual([]);
});
