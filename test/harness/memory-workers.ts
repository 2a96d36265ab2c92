import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { scheduler } from "node:timers/promises";
import { format } from "node:util";
import api from "../../workers/api/index.ts";
import witness, { SinkReader } from "../../workers/witness/index.ts";
import { createInjectionState, SINK_READER_METHODS, setInjected, wrapEnv } from "./bindings.ts";
import { runScheduled, STORE_CONTROLS } from "./controls.ts";
import { MemoryBucket } from "./memory-bucket.ts";
import { SqliteDatabase } from "./sqlite-database.ts";

/** Both Workers in this process, called only through their entry points. There are no assets and no rate limiters. */
export class MemoryWorkers {
  #injected = { api: createInjectionState(), witness: createInjectionState() };
  /** The injection state of the Worker whose code is running. It is undefined in a test's own code. */
  #currentWorker = new AsyncLocalStorage();
  #cleanup = new DisposableStack();
  #apiEnv;
  #witnessEnv;

  /** `onLog(message)` receives the Workers' console output, and `onCall(call)` returns the fault to inject, or null. */
  async start({ apiSecrets, witnessSecrets, onLog, onCall }) {
    const DB = this.#cleanup.adopt(new SqliteDatabase(), (database) => database.close());
    const TEST_HOOK = {
      fetch: async (_url, { body }) => Response.json(await this.#currentWorker.exit(onCall, JSON.parse(body))),
    };
    const SINK_READER = Object.fromEntries(
      SINK_READER_METHODS.map((method) => [method, (...args) => this.#callSinkReader(method, args)]),
    );
    this.#apiEnv = { ...apiSecrets, DB, SINK_READER, TEST_HOOK };
    this.#witnessEnv = { ...witnessSecrets, DB, SINK: new MemoryBucket(), COPIES: new MemoryBucket(), TEST_HOOK };
    this.#patchGlobals(onLog);

    const server = createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#cleanup.defer(() => server.close().closeAllConnections());
    this.url = `http://127.0.0.1:${server.address().port}`;
    return this;
  }

  async stop() {
    this.#cleanup.dispose();
  }

  /** The equivalent of the control routes in api-worker.ts and witness-worker.ts. */
  async sendControl(name, input) {
    if (name.startsWith("inject-"))
      return setInjected(JSON.parse(JSON.stringify(input)), this.#injected[name.slice("inject-".length)]);
    if (name === "run") return this.#invoke("witness", (env) => runScheduled(witness, input, env));
    return STORE_CONTROLS[name](this.#witnessEnv, input);
  }

  /** Runs one invocation. `worker` is api, witness or reader. */
  #invoke(worker, handler) {
    const [env, injected] =
      worker === "api" ? [this.#apiEnv, this.#injected.api] : [this.#witnessEnv, this.#injected.witness];
    return this.#currentWorker.run(injected, handler, wrapEnv(env, worker, injected));
  }

  /** As in RPC, values are copied, a stream is passed on, and an error keeps its properties but not its class. */
  async #callSinkReader(method, args) {
    try {
      const result = await this.#invoke("reader", (env) => new SinkReader({}, env)[method](...structuredClone(args)));
      return result?.body instanceof ReadableStream ? result : structuredClone(result);
    } catch (error) {
      throw Object.assign(new Error(error.message), { ...error, name: error.name, remote: true });
    }
  }

  #handleRequest(request) {
    return this.#invoke("api", (env) => api.fetch(request, env));
  }

  async #serve(incoming, outgoing) {
    const { method, headers } = incoming;
    const body = method === "GET" || method === "HEAD" ? null : Readable.toWeb(incoming);
    const request = new Request(`${this.url}${incoming.url}`, { method, headers, body, duplex: "half" });
    const response = await this.#handleRequest(request);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(response.body ?? [], outgoing);
  }

  /** Until `stop`, gives the Workers' code `scheduler`, its own clock and its own console, and short-circuits `fetch`. */
  #patchGlobals(onLog) {
    const patch = (target, name, createReplacement) => {
      const original = target[name];
      target[name] = createReplacement(original);
      this.#cleanup.defer(() => {
        target[name] = original;
      });
    };
    // A request from this process skips HTTP, which costs more than most requests. It inherits no caller's context.
    const runDetached = AsyncLocalStorage.snapshot();
    patch(globalThis, "fetch", (fetchOverHttp) => async (input, init) => {
      if (!String(input).startsWith(`${this.url}/`)) return fetchOverHttp(input, init);
      init?.signal?.throwIfAborted();
      return runDetached(() => this.#handleRequest(new Request(input, init)));
    });
    patch(globalThis, "scheduler", () => scheduler);
    patch(Date, "now", (readClockMs) => () => readClockMs() + (this.#currentWorker.getStore()?.clockSkewMs ?? 0));
    for (const level of ["debug", "info", "log", "warn", "error"]) {
      patch(
        console,
        level,
        (write) =>
          (...args) =>
            this.#currentWorker.getStore() ? onLog(format(...args)) : write(...args),
      );
    }
  }
}
