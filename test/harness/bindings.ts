// Runs beside the Workers, on workerd or in memory. It wraps their bindings to count calls, and to inject faults, latency and limits.

const createEmptyUsage = () => ({
  queries: 0,
  rowsRead: 0,
  rowsWritten: 0,
  r2Calls: 0,
  r2PutsAndLists: 0,
  witnessCalls: 0,
});

/** One Worker's settings and usage, which the test changes with `setInjected`. */
export const createInjectionState = () => ({
  env: {},
  limits: {},
  isIntercepting: false,
  clockSkewMs: 0,
  usage: createEmptyUsage(),
});

/** On workerd each Worker has its own instance of this module, and so of this state. */
export const injected = createInjectionState();

export const SINK_READER_METHODS = ["describe", "list", "read", "open", "check"];

export function setInjected(changes, state = injected) {
  const { usage } = state;
  Object.assign(state, changes, { usage: changes.resetUsage ? createEmptyUsage() : usage });
  return usage;
}

const LOCKED_MESSAGE = "put: The object is locked by the bucket policy. (10069)";

/** The env for one invocation, which is what Cloudflare's limits apply to. A null setting removes a binding. */
export function wrapEnv(realEnv, worker, state = injected) {
  const callCounts = { queries: 0, subrequests: 0, witnessCalls: 0 };
  const { limits } = state;
  const withConnection = createLimiter(6);

  async function callBinding(description, perform) {
    if (++callCounts.subrequests > (limits.subrequests ?? 10_000)) throw new Error("Too many subrequests.");
    if (limits.latencyMs) await withConnection(() => scheduler.wait(limits.latencyMs));
    if (!state.isIntercepting) return perform();
    const response = await realEnv.TEST_HOOK.fetch("http://hook/", {
      method: "POST",
      body: JSON.stringify({ worker, ...description }),
    });
    const fault = await response.json();
    if (!fault) return perform();
    if (fault.stored) await perform();
    throw new Error(fault.error);
  }

  const env = { ...realEnv };
  env.DB = {
    prepare: (sql) => realEnv.DB.prepare(sql),
    async batch(statements) {
      if (++callCounts.queries > (limits.queries ?? 1000))
        throw new Error("Too many API requests by single worker invocation.");
      state.usage.queries++;
      const sql = statements.map(({ statement }) => statement);
      const params = statements.map(({ params }) => params);
      const results = await callBinding({ store: "d1", op: "batch", sql, params }, () => realEnv.DB.batch(statements));
      for (const { meta } of results) {
        state.usage.rowsRead += meta.rows_read;
        state.usage.rowsWritten += meta.rows_written;
      }
      return results;
    },
  };
  for (const [binding, bucket] of Object.entries(realEnv.SINK ? { SINK: "sink", COPIES: "copies" } : {})) {
    const realBucket = realEnv[binding];
    const callR2 = (op, key, perform) => {
      state.usage.r2Calls++;
      state.usage.r2PutsAndLists += Number(op === "put" || op === "list");
      return callBinding({ store: "r2", bucket, op, key }, perform);
    };
    env[binding] = {
      get: (key, options) => callR2("get", key, () => realBucket.get(key, options)),
      list: (options) =>
        callR2("list", options.prefix, () =>
          realBucket.list({ ...options, limit: Math.min(options.limit, limits.listLength ?? 1000) }),
        ),
      put: (key, body, options) =>
        callR2("put", key, async () => {
          const object = await realBucket.put(key, body, options);
          if (!object && limits.isLocked) throw new Error(LOCKED_MESSAGE);
          return object;
        }),
      delete: (keys) =>
        callR2("delete", keys[0], () => {
          if (limits.isLocked && keys.some((key) => bucket === "sink" || key.startsWith("checkpoints/")))
            throw new Error(LOCKED_MESSAGE);
          return realBucket.delete(keys);
        }),
    };
  }
  if (realEnv.SINK_READER) {
    const countCalls =
      (method) =>
      (...args) => {
        if (++callCounts.witnessCalls >= 32) throw new Error("Subrequest depth limit exceeded.");
        state.usage.witnessCalls++;
        return realEnv.SINK_READER[method](...args);
      };
    env.SINK_READER = Object.fromEntries(SINK_READER_METHODS.map((method) => [method, countCalls(method)]));
  }
  for (const [name, value] of Object.entries(state.env)) env[name] = value ?? undefined;
  return env;
}

/** Returns a function that runs at most `size` tasks at once, as a Worker waits on only six connections. */
function createLimiter(size) {
  const waiting = [];
  let free = size;
  return async (task) => {
    if (free > 0) free--;
    else await new Promise((resolve) => waiting.push(resolve));
    await task();
    const next = waiting.shift();
    if (next) next();
    else free++;
  };
}
