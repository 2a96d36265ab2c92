import { fetch, Log, LogLevel, Miniflare, Response } from "miniflare";
import { createManifest } from "../../cli/local/miniflare.ts";

/** A bucket's key in the account. Each jurisdiction has names of its own. */
export const getBucketId = (name, jurisdiction) => (jurisdiction ? `${jurisdiction}.${name}` : name);

/** Converts a binding as Cloudflare's API stores it to an entry of Miniflare's `env`. */
function convertBinding(binding, scripts) {
  switch (binding.type) {
    case "secret_text":
      return { type: "text", value: binding.text };
    case "d1":
      return { type: "d1", id: binding.database_id };
    case "r2_bucket":
      return { type: "r2", name: getBucketId(binding.bucket_name, binding.jurisdiction) };
    case "service":
      return scripts[binding.service]?.code
        ? { type: "worker", worker: binding.service, exportName: binding.entrypoint }
        : { type: "worker", worker: "stores" };
    case "ratelimit":
      return { type: "rate-limit", namespace: binding.namespace_id, simple: binding.simple };
    default:
      throw new Error(`The stand-in does not support the binding type ${binding.type}.`);
  }
}

const STORES_ONLY = { isStoresOnly: true };

/** Runs an account's uploaded Workers on workerd, with their bindings. */
export class Runtime {
  #miniflare = null;
  #runningConfigs = [];
  #ready = Promise.resolve();

  constructor(account, directory) {
    this.account = account;
    this.directory = directory;
  }

  async runSql(databaseId, statements, ...values) {
    const db = await (await this.#getMiniflare(STORES_ONLY)).getD1Database(databaseId, "stores");
    return (
      await db
        .prepare(statements)
        .bind(...values)
        .all()
    ).results;
  }

  async getBucket(name) {
    return (await this.#getMiniflare(STORES_ONLY)).getR2Bucket(name, "stores");
  }

  async getWorker(name) {
    return (await this.#getMiniflare()).getWorker(name);
  }

  stop() {
    return this.#miniflare?.dispose();
  }

  /** A Worker's `fetch` reaches loopback and the account's own workers.dev, and nothing else. */
  async #fetchOutbound(request, flags = []) {
    const { hostname } = new URL(request.url);
    const headers = [...request.headers].filter(([name]) => /^(content-type|authorization)$/.test(name));
    const init = { method: request.method, headers, body: await request.arrayBuffer(), redirect: "manual" };
    if (hostname === "127.0.0.1") return fetch(request.url, init);
    if (!hostname.endsWith(`.${this.account.subdomain}.workers.dev`)) return new Response(null, { status: 530 });
    if (!flags.includes("global_fetch_strictly_public")) return new Response("error code: 1042", { status: 404 });
    return (await this.getWorker(hostname.split(".")[0])).fetch("http://127.0.0.1/", init);
  }

  /** Restarts workerd if the account has changed. With `isStoresOnly`, changes to its Workers are ignored. */
  #getMiniflare({ isStoresOnly = false } = {}) {
    this.#ready = this.#ready.then(async () => {
      const options = this.#createOptions();
      const configs = options.workers.map((worker) => JSON.stringify(worker));
      const isCurrent = isStoresOnly
        ? configs[0] === this.#runningConfigs[0]
        : configs.join() === this.#runningConfigs.join();
      if (isCurrent) return this.#miniflare;
      if (this.#miniflare) await this.#miniflare.setOptions(options);
      else this.#miniflare = new Miniflare(options);
      this.#runningConfigs = configs;
      return this.#miniflare;
    });
    return this.#ready;
  }

  #createOptions() {
    const { databases, buckets, scripts } = this.account;
    const stores = {
      config: {
        name: "stores",
        compatibilityDate: "2026-04-01",
        manifest: createManifest({ "index.js": "export default {}" }),
        env: Object.fromEntries([
          ...databases.map(({ uuid }) => [uuid, { type: "d1", id: uuid }]),
          ...Object.keys(buckets).map((name) => [name, { type: "r2", name }]),
        ]),
      },
    };
    const workers = Object.entries(scripts)
      .filter(([, { code }]) => code)
      .map(([name, { code, compatibilityDate = "2026-04-01", compatibilityFlags, bindings }]) => ({
        config: {
          name,
          compatibilityDate,
          compatibilityFlags,
          manifest: createManifest({ "index.js": code }),
          env: Object.fromEntries(bindings.map((binding) => [binding.name, convertBinding(binding, scripts)])),
        },
        dev: {
          outboundService: { type: "fetcher", handler: (request) => this.#fetchOutbound(request, compatibilityFlags) },
        },
      }));
    return {
      host: "127.0.0.1",
      cf: false,
      enableDevRegistry: false,
      log: new Log(LogLevel.NONE),
      handleStructuredLogs() {},
      resourcePersistencePath: this.directory,
      workers: [stores, ...workers],
    };
  }
}
