import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";
import { createManifest } from "../../cli/local/miniflare.ts";
import { ReusableLog } from "../api/reusable-log.ts";

const ROUTER_SOURCE = `
  import api from "./api.js";
  import host from "./host.js";
  export default { fetch: (request, env) => (request.headers.has("x-host") ? host : api).fetch(request, env) };`;

/**
 * A host Worker on the same database as the real API and witness. Its imports of "signpost-audit" get
 * the built package, and the bundling fails on any Node-only code. `entry` is a file path, or `{contents}`.
 * `hostSchema` is the SQL that creates its tables, which are emptied before each test.
 */
export async function useHost(entry, hostSchema = null) {
  const input =
    typeof entry === "string" ? { entryPoints: [entry] } : { stdin: { ...entry, resolveDir: "test/example" } };
  const { outputFiles } = await build({ ...WORKER_BUILD, ...input, write: false });
  const manifest = createManifest({
    "router.js": ROUTER_SOURCE,
    "api.js": readFileSync("node_modules/.cache/signpost-audit/api.js", "utf8"),
    "host.js": outputFiles[0].text,
  });
  const log = new ReusableLog(hostSchema);
  beforeAll(async () => void (await log.start({ api: { manifest } })));
  beforeEach(() => log.clear());
  afterAll(() => log.stop());
  return { log, host: (path, init) => log.sendRequest(path, { ...init, headers: { ...init?.headers, "x-host": "" } }) };
}
