import { readFileSync } from "node:fs";
import { Agent, setGlobalDispatcher } from "undici";
import { createManifest, LocalWorkers } from "../../cli/local/miniflare.ts";
import { applyMigrations } from "../../cli/migrations.ts";
import { readWranglerConfig } from "../../cli/wrangler-config.ts";
import { CRONS } from "../../sink/documents/schedule.ts";
import { generateKey } from "../../sink/encoding/keys.ts";
import { AuditClient } from "../../workers/client/client.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import { addDays } from "./days.ts";

// After five busy seconds workerd closes a kept-alive connection, even with a request in flight.
setGlobalDispatcher(new Agent({ pipelining: 0 }));

export const ORIGIN = "audit.example.test";

const readManifest = (script, directory) =>
  createManifest({ [script]: readFileSync(`${directory}/${script}`, "utf8") });

/** The JSON line of a seal or a report, unchecked. */
export const parseNoteBody = (note) => JSON.parse(note.toString().split("\n")[0]);

/** Both real Workers on workerd, with direct access to their stores. Cloudflare's Paid limits are always imposed. */
export class TestLog {
  ownerToken = generateToken();
  /** Every line that the Workers have logged. */
  logLines = [];
  #hook = null;
  #env = { api: {}, witness: {} };

  /** Options: `assets` serves the console; `api` and `shared` override Miniflare's options. */
  async start(options = {}) {
    this.key = await generateKey(ORIGIN);
    const settings = {
      apiSecrets: { OWNER_TOKEN: this.ownerToken, API_SECRET: generateToken() },
      witnessSecrets: { WITNESS_KEY: this.key.privateKey },
      onLog: (message) => this.logLines.push(message),
      onCall: async (call) => (await this.#hook?.(call)) ?? null,
    };
    this.workers = await this.startWorkers(settings, options);
    this.url = this.workers.url;
    this.owner = this.createClient(this.ownerToken);
    await applyMigrations(this);
    return this;
  }

  /** This and `sendControl` are the transport, which MemoryLog overrides. */
  startWorkers(
    { onLog, onCall, ...secrets },
    { assets = false, api = {}, shared = {}, stateDir = undefined, bundles = "node_modules/.cache/signpost-audit" },
  ) {
    const witnessName = readWranglerConfig().env.witness.name;
    const TEST_HOOK = {
      type: "fetcher",
      handler: async (request) => Response.json(await onCall(await request.json())),
    };
    return LocalWorkers.start({
      stateDir,
      ...secrets,
      onLog: (_level, message) => onLog(message),
      overrides: {
        shared,
        api: {
          manifest: readManifest("api.js", bundles),
          ...(!assets && { assets: undefined }),
          ...api,
          env: { TEST_WITNESS: { type: "worker", worker: witnessName }, TEST_HOOK, ...api.env },
        },
        witness: { manifest: readManifest("witness.js", bundles), env: { TEST_HOOK } },
      },
    });
  }

  async sendControl(name, input) {
    const response = await fetch(`${this.url}/__test/${name}`, { method: "POST", body: JSON.stringify(input) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  stop() {
    return this.workers.stop();
  }

  /** Resets to a new installation whose witness is not started. */
  async reset() {
    this.#hook = null;
    this.#env = { api: {}, witness: {} };
    this.logLines.length = 0;
    await this.#injectInBoth({ env: {}, limits: {}, isIntercepting: false, clockSkewMs: 0, resetUsage: true });
    const tables = await this.runSql(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*'",
    );
    await this.runSql(
      [...tables.map(({ name }) => `DROP TABLE "${name}"`), "PRAGMA ignore_check_constraints = OFF"].join(";"),
    );
    const emptied = [this.sink, this.copies].map(async (bucket) => bucket.delete(...(await bucket.list())));
    await Promise.all([applyMigrations(this), ...emptied]);
  }

  createClient(token, options = {}) {
    return new AuditClient({ url: this.url, token, retries: 0, ...options });
  }

  /** A raw request, as the owner unless `token` says otherwise; null sends none. `json` is stringified as the body. */
  sendRequest(path, { token = this.ownerToken, json = undefined, headers = {}, ...init } = {}) {
    return fetch(`${this.url}${path}`, {
      ...(json !== undefined && { method: "POST", body: JSON.stringify(json) }),
      headers: { ...(token !== null && { authorization: `Bearer ${token}` }), ...headers },
      ...init,
    });
  }

  async issueToken(subject, role) {
    return (await this.owner.createToken({ subject, role })).token;
  }

  /** Every page of GET /api/verify, joined. */
  async verifyWindow(window = {}) {
    const pages = [];
    for await (const page of this.owner.verify(window)) pages.push(page);
    const days = pages.flatMap((page) => page.days);
    return { ok: pages.at(-1).ok, days, findings: days.flatMap(({ findings }) => findings), pages: pages.length };
  }

  /** Runs SQL directly on D1. Returns the last statement's rows. */
  runSql(sql, ...values) {
    return this.sendControl("sql", { sql, values });
  }

  /** Stores rows by SQL. Each needs only its `at`. */
  async seedRows(...rows) {
    const full = rows.map((row) => ({ id: `aud_${crypto.randomUUID()}`, actor: "ada", action: "note.update", ...row }));
    await this.runSql(
      `INSERT INTO audit_log SELECT value ->> 'id', value ->> 'at', value ->> 'actor', value ->> 'action', value ->> 'folder',
         value ->> 'target', value ->> 'occurredAt', value ->> 'via', value ->> 'detail' FROM json_each(?)`,
      JSON.stringify(full),
    );
    return full;
  }

  /** Fills `days` days from `date` with `count` rows each, two to a millisecond, with ids `<day>-<7 digits>` in key order. */
  seedDays(date, count, { days = 1, detailBytes = 24 } = {}) {
    return this.runSql(
      `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${count * days})
       INSERT INTO audit_log
       SELECT printf('%s-%07d', date(?1, (i / ${count}) || ' days'), i % ${count}),
         strftime('%Y-%m-%dT%H:%M:%fZ', ?1, (i / ${count}) || ' days', (i % ${count} / 2 * ${Math.floor(86_399_000 / Math.ceil(count / 2))} / 1000.0) || ' seconds'),
         'user-' || (i % 5), 'note.update', 'team-' || (i % 3), 'note-' || i, NULL, NULL, printf('{"text":"%.*c"}', ${detailBytes - 11}, 'x')
       FROM n`,
      date,
    );
  }

  /** Sets the witness's secrets and bindings; null removes one. */
  configureWitness(settings) {
    return this.sendControl("inject-witness", { env: Object.assign(this.#env.witness, settings) });
  }

  /** Sets the witness's clock ahead of D1's, or behind it if `clockSkewMs` is negative. */
  skewWitnessClock(clockSkewMs) {
    return this.sendControl("inject-witness", { clockSkewMs });
  }

  configureApi(settings) {
    return this.sendControl("inject-api", { env: Object.assign(this.#env.api, settings) });
  }

  /** Runs the real scheduled handler as of `time` on the morning after `date`. Returns what it threw, or null. */
  runDailyAfter(date, time = "03:00:00") {
    return this.fireCron("daily", `${addDays(date)}T${time}Z`);
  }

  /** Fires one of the crons as of `time`, which is anything that Date takes. Returns what it threw, or null. */
  fireCron(kind, time = Date.now()) {
    return this.sendControl("run", { cron: CRONS[kind], scheduledTime: new Date(time).getTime() });
  }

  /** Starts the witness on `date` and runs it the next morning, which seals all the history up to that day. */
  async sealThrough(date) {
    await this.configureWitness({ WITNESS_SINCE: date });
    const error = await this.runDailyAfter(date);
    if (error !== null) throw new Error(`The run failed: ${error}`);
  }

  /** Per invocation: `queries`, `subrequests`, `latencyMs`, `listLength` (short R2 pages), `isLocked` (a bucket lock). */
  imposeLimits(limits) {
    return this.#injectInBoth({ limits });
  }

  /**
   * Calls `hook({worker, store, bucket, op, key, sql, params})` before each D1 and R2 call, and delays that call until it
   * returns. `{error}` fails the call; `{error, stored: true}` performs it and then reports failure.
   * `worker` is api, witness (the cron) or reader (SinkReader). Null stops intercepting.
   */
  interceptCalls(hook) {
    this.#hook = hook;
    return this.#injectInBoth({ isIntercepting: hook !== null });
  }

  /** Returns the cost of `work`: `{queries, rowsRead, rowsWritten, r2Calls, r2PutsAndLists, witnessCalls}`. */
  async measureUsage(work) {
    await this.#injectInBoth({ resetUsage: true });
    await work();
    const [api, witness] = await this.#injectInBoth({ resetUsage: true });
    return Object.fromEntries(Object.keys(api).map((name) => [name, api[name] + witness[name]]));
  }

  /** Direct access to the buckets, which bypasses any lock. */
  sink = this.#createBucketAccess("SINK");
  copies = this.#createBucketAccess("COPIES");

  #createBucketAccess(bucket) {
    return {
      list: (prefix = "") => this.sendControl("list", { bucket, prefix }),
      get: (key) =>
        this.sendControl("get", { bucket, key }).then((base64) =>
          base64 === null ? null : Buffer.from(base64, "base64"),
        ),
      put: (key, bytes) => this.sendControl("put", { bucket, key, base64: Buffer.from(bytes).toString("base64") }),
      delete: (...keys) => this.sendControl("delete", { bucket, keys }),
    };
  }

  async readSeal(date) {
    return parseNoteBody(await this.sink.get(`seals/${date}.note`));
  }

  async readReport() {
    return parseNoteBody(await this.sink.get((await this.sink.list("runs/"))[0]));
  }

  #injectInBoth(changes) {
    return Promise.all([this.sendControl("inject-api", changes), this.sendControl("inject-witness", changes)]);
  }
}
