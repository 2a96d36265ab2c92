import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { AuditClient } from "../../workers/client/client.ts";
import { Authority } from "../harness/authority.ts";
import { CLI, getCleanEnv, runCli } from "../harness/cli.ts";
import { addDays } from "../harness/days.ts";
import { COMPILE_CACHE } from "../local/running.ts";
import { ApiError, createApiRouter, isDeprecatedRoute } from "./api-routes.ts";
import { Runtime } from "./runtime.ts";
import { WranglerProcess } from "./wrangler-process.ts";

export const [API, WITNESS, BUCKET] = ["signpost-audit", "signpost-audit-witness", "signpost-audit-sink"];
export const COPIES = "signpost-audit-copies";
const ACCOUNT_ID = "0123456789abcdef0123456789abcdef";
const TOKEN = "token-for-the-stand-in";

const createEmptyAccount = () => ({
  id: ACCOUNT_ID,
  memberships: [{ id: ACCOUNT_ID, name: "Example" }],
  subdomain: "example",
  hasR2: true,
  plans: ["workers_paid", "r2_paid"],
  // The token has what the manual asks for, and no more.
  permissions: [...readFileSync("docs/deploy.md", "utf8").matchAll(/^\| ([\w ]+: (?:Edit|Read)) \|/gm)].map(
    ([, name]) => name,
  ),
  databases: [],
  buckets: {},
  scripts: {},
});

/** A Cloudflare account on loopback: its API, its Workers at /served/<name>, webhooks at /hooks/<name>, an authority. */
export class StandIn {
  account = createEmptyAccount();
  /** Each call of the API: `{name, isWrite}`. */
  calls = [];
  /** What was posted to the webhooks: `{hook, body}`. */
  posts = [];
  /** Called per API call. Returns "lost", "stored" (applied, but reported as failed) or nothing. It may throw an `ApiError`. */
  injectFault = () => {};
  #unknownCalls = [];
  /** Calls of deprecated routes by any client but wrangler, which still uses some. */
  #deprecatedCalls = [];

  async start() {
    this.directory = mkdtempSync(join(tmpdir(), "signpost-audit-stand-in-"));
    writeFileSync(join(this.directory, "stray"), "");
    this.runtime = new Runtime(this.account, join(this.directory, "stores"));
    this.projectDirectory = join(this.directory, "project");
    this.wrangler = await new WranglerProcess().start(this.projectDirectory);
    this.authority = await new Authority().start();
    this.routes = createApiRouter(this.account, this.runtime);
    this.server = createServer(async (incoming, outgoing) => {
      const body = await buffer(incoming);
      const init = { method: incoming.method, headers: incoming.headers, body: body.length > 0 ? body : null };
      const response = await this.#handleRequest(incoming.url, init).catch(({ status = 500, code = 0, message }) =>
        Response.json({ success: false, errors: [{ code, message }], messages: [], result: null }, { status }),
      );
      const bytes = Buffer.from(await response.arrayBuffer());
      const headers = [...response.headers].filter(([name]) => ["content-type", "location"].includes(name));
      outgoing.writeHead(response.status, Object.fromEntries(headers)).end(bytes);
    });
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    return this;
  }

  async stop() {
    this.server.close().closeAllConnections();
    this.authority.stop();
    await Promise.all([this.runtime.stop(), this.wrangler.stop()]);
    const stray = readFileSync(join(this.directory, "stray"), "utf8");
    rmSync(this.directory, { recursive: true });
    expect({ stray, unknownCalls: this.#unknownCalls, deprecatedCalls: this.#deprecatedCalls }).toEqual({
      stray: "",
      unknownCalls: [],
      deprecatedCalls: [],
    });
  }

  /** Points wrangler and the command at this account only, with a home directory that has no login. */
  get env() {
    return {
      ...this.wrangler.env,
      NODE_COMPILE_CACHE: COMPILE_CACHE,
      CLOUDFLARE_API_BASE_URL: `${this.url}/client/v4`,
      CLOUDFLARE_API_TOKEN: TOKEN,
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_SEND_ERROR_REPORTS: "false",
      // The banner brings the update check. After a crash it runs regardless, and asks this registry.
      WRANGLER_HIDE_BANNER: "true",
      npm_registry: `${this.url}/registry/`,
      NO_PROXY: "*",
      no_proxy: "*",
      HOME: this.directory,
      XDG_CONFIG_HOME: this.directory,
      TMPDIR: this.directory,
      NODE_OPTIONS: `--require ${JSON.stringify(resolve("test/deploy/loopback-only.cjs"))}`,
      STRAY_CONNECTIONS: join(this.directory, "stray"),
      WITNESS_ALERT_URL: `${this.url}/hooks/alert`,
      WITNESS_HEARTBEAT_URL: `${this.url}/hooks/heartbeat`,
      WITNESS_TIMESTAMP_URL: this.authority.url,
    };
  }

  /** For a project with its own packages, whose compile cache entries are of no use to another test. */
  get hostProjectEnv() {
    return { ...this.env, NODE_COMPILE_CACHE: join(this.directory, "compile-cache") };
  }

  /** What an operator sets after a deploy. */
  get ownerEnv() {
    return { SIGNPOST_AUDIT_URL: `${this.url}/served/${API}`, SIGNPOST_AUDIT_TOKEN: this.getSecrets(API).OWNER_TOKEN };
  }

  get owner() {
    const { SIGNPOST_AUDIT_URL: url, SIGNPOST_AUDIT_TOKEN: token } = this.ownerEnv;
    return new AuditClient({ url, token, retries: 0 });
  }

  /** Returns the HTTP status with which the deployed API Worker responds to `token`. */
  async getTokenStatus(token) {
    return (await fetch(`${this.url}/served/${API}/api/me`, { headers: { authorization: `Bearer ${token}` } })).status;
  }

  runCli(args, env = {}) {
    return runCli(args, { env: { ...this.env, ...env }, cwd: this.projectDirectory });
  }

  /** Runs a command that must succeed, and returns its standard output. */
  async runSuccessfully(args, env = {}) {
    const { code, stdout, stderr } = await this.runCli(args, env);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  /** Runs a command at a terminal, typing each `[prompt, response]` of `dialogue` once its prompt is printed. */
  async runInTerminal(command, dialogue, env = {}) {
    const child = spawn("script", ["-qec", `"${process.execPath}" "${CLI}" ${command}`, "/dev/null"], {
      cwd: this.projectDirectory,
      env: { ...getCleanEnv(), ...this.env, ...env },
    });
    const pendingExchanges = [...dialogue];
    let [output, consumedLength] = ["", 0];
    child.stdout.setEncoding("utf8").on("data", (text) => {
      output += text;
      const newOutput = stripVTControlCharacters(output.slice(consumedLength));
      if (!pendingExchanges[0] || !newOutput.includes(pendingExchanges[0][0]) || !/(none\):|\[y\/n]) $/.test(newOutput))
        return;
      consumedLength = output.length;
      child.stdin.write(`${pendingExchanges.shift()[1]}\r`);
    });
    onTestFinished(() => void child.kill());
    const [code] = await once(child, "close");
    expect(pendingExchanges).toEqual([]);
    return { code, output };
  }

  /** Returns the result of `work`, with the names of the write calls that it attempted as `writes`. */
  async recordWrites(work) {
    this.calls = [];
    const result = await work();
    return { ...result, writes: this.calls.filter(({ isWrite }) => isWrite).map(({ name }) => name) };
  }

  getSecrets(script) {
    const secrets = this.account.scripts[script]?.bindings.filter(({ type }) => type === "secret_text") ?? [];
    return Object.fromEntries(secrets.map(({ name, text }) => [name, text]));
  }

  /** A null `text` removes the secret. */
  setSecret(script, name, text) {
    const worker = this.account.scripts[script];
    worker.bindings = worker.bindings.filter((binding) => binding.name !== name);
    if (text !== null) worker.bindings.push({ type: "secret_text", name, text });
  }

  addDatabase(name) {
    this.account.databases.push({ uuid: crypto.randomUUID(), name });
  }

  runSql(database, statements) {
    return this.runtime.runSql(this.account.databases.find(({ name }) => name === database).uuid, statements);
  }

  /** Fires the deployed witness's cron as of the morning after `date`, and returns the outcome. */
  async runDailyAfter(date) {
    const scheduledTime = new Date(`${addDays(date)}T03:00:00Z`);
    return (await (await this.runtime.getWorker(WITNESS)).scheduled({ cron: "0 3 * * *", scheduledTime })).outcome;
  }

  /** Returns a function that restores the account's current settings. Rows and objects are not restored. */
  saveAccount() {
    const savedAccount = structuredClone(this.account);
    return () => {
      this.injectFault = () => {};
      this.replaceAccount(structuredClone(savedAccount));
    };
  }

  /** Mutates the collections in place, because the routes and the tests hold references to them. */
  replaceAccount({ databases, buckets, scripts, ...settings }) {
    Object.assign(this.account, settings);
    this.account.databases.splice(0, Infinity, ...databases);
    for (const [name, entries] of Object.entries({ buckets, scripts })) {
      for (const key of Object.keys(this.account[name])) delete this.account[name][key];
      Object.assign(this.account[name], entries);
    }
  }

  async #handleRequest(path, init) {
    const [, area, name, rest] = /^\/(\w+)\/([^/?]*)(.*)/.exec(path);
    if (area === "served") return (await this.runtime.getWorker(name)).fetch(`http://127.0.0.1${rest}`, init);
    if (area === "registry") throw new ApiError(503, 0, "There are no updates here.");
    if (area === "hooks") {
      this.posts.push({ hook: name, body: JSON.parse(init.body) });
      if (name === "moved") return Response.redirect(`${this.url}/hooks/alert`, 302);
      return new Response(null, { status: name === "gone" ? 410 : 200 });
    }
    if (init.headers.authorization !== `Bearer ${TOKEN}`) throw new ApiError(403, 9109, "Invalid access token");
    const call = describeCall(path, init);
    this.calls.push(call);
    if (isDeprecatedRoute(path) && !init.headers["user-agent"]?.startsWith("wrangler/"))
      this.#deprecatedCalls.push(call.name);
    const fault = this.injectFault(call);
    const response = fault === "lost" || (await this.routes.fetch(new Request(`${this.url}${path}`, init)));
    if (fault) throw new ApiError(400, 10013, "An injected failure.");
    if (!response) this.#unknownCalls.push(call.name);
    return response ?? new Response(null, { status: 501 });
  }
}

/** Names a call so that it has the same name in every run, and two that do different things differ. */
function describeCall(path, { method, body }) {
  const resource = path.replace(`/client/v4/accounts/${ACCOUNT_ID}/`, "").replace(/[0-9a-f-]{36}\/|\?.*/g, "");
  const sql = resource.endsWith("/query") ? JSON.parse(body).sql : "";
  const secrets = method === "PATCH" ? `${body}`.match(/\w+(?=","text")/g) : null;
  const bucket = resource === "r2/buckets" ? JSON.parse(body).name : null;
  const subject =
    bucket ??
    secrets?.join(" ") ??
    /UPDATE \w+|(CREATE (TABLE|INDEX)|SELECT)[^(]*/.exec(sql)?.[0].replace(/\s+/g, " ") ??
    "";
  return {
    name: `${method} ${resource} ${subject}`.trim(),
    isWrite: method !== "GET" && !subject.startsWith("SELECT"),
  };
}

/** Returns an empty account for one test. */
export async function createAccount() {
  const cloud = await new StandIn().start();
  onTestFinished(() => cloud.stop());
  return cloud;
}

export const parsePublicKey = (output) => output.match(/\S+\+[0-9a-f]{8}\+\S{44}/g)?.at(-1);
export const parseOwnerToken = (output) => [...output.matchAll(/only this once:\n {2}(\S+)/g)].at(-1)?.[1];
