async function listKeys(bucket, prefix) {
  const keys = [];
  for (let page = { truncated: true, cursor: undefined }; page.truncated;) {
    page = await bucket.list({ prefix, cursor: page.cursor });
    keys.push(...page.objects.map(({ key }) => key));
  }
  return keys;
}

/** Test operations on the witness's unwrapped bindings, on workerd or in memory. Each takes and returns JSON. */
export const STORE_CONTROLS = {
  sql: async (env, { sql, values }) =>
    (
      await env.DB.prepare(sql)
        .bind(...values)
        .all()
    ).results,
  list: (env, { bucket, prefix }) => listKeys(env[bucket], prefix),
  async get(env, { bucket, key }) {
    const object = await env[bucket].get(key);
    return object && new Uint8Array(await object.arrayBuffer()).toBase64();
  },
  put: async (env, { bucket, key, base64 }) => Boolean(await env[bucket].put(key, Uint8Array.fromBase64(base64))),
  async delete(env, { bucket, keys }) {
    for (let start = 0; start < keys.length; start += 1000) await env[bucket].delete(keys.slice(start, start + 1000));
    return null;
  },
};

/** Calls the scheduled handler of `worker`. Returns the message of the error that it threw, or null. */
export const runScheduled = (worker, controller, env) =>
  worker.scheduled(controller, env).then(
    () => null,
    (error) => error.message,
  );
