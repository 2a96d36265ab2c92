import { setGlobalProxyFromEnv } from "node:http";
import { CliError } from "../errors.ts";

const LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"];

/** Routes every later `fetch` through the environment's proxy, except to loopback, `NO_PROXY` and `directHosts`. */
export function enableEnvironmentProxy(directHosts: string[] = []): void {
  const noProxy = process.env.no_proxy || process.env.NO_PROXY || "";
  const no_proxy = noProxy === "*" ? noProxy : [noProxy, ...LOOPBACK_HOSTS, ...directHosts].join();
  try {
    setGlobalProxyFromEnv({ ...process.env, no_proxy });
  } catch {
    // The original error is dropped because the proxy URL can contain a password.
    throw new CliError(
      "HTTPS_PROXY and HTTP_PROXY must each be unset or a URL, such as http://proxy.example.com:3128.",
    );
  }
}
