import { IttyRouter, withParams } from "itty-router";
import { getBucketId } from "./runtime.ts";

// The part of Cloudflare's API that wrangler and the command use, following its public reference.

export class ApiError extends Error {
  constructor(status, code, message) {
    super(message);
    Object.assign(this, { status, code });
  }
}

const throwApiError = (...args) => {
  throw new ApiError(...args);
};

const createSuccess = (result = {}) => Response.json({ success: true, errors: [], messages: [], result });

function createPage(items, { page = 1, per_page = 20 }) {
  return createSuccess(items.slice((page - 1) * per_page, page * per_page));
}

/** What a token needs, by the part of the path that follows the account. */
const PERMISSIONS = {
  workers: "Workers Scripts: Edit",
  d1: "D1: Edit",
  r2: "Workers R2 Storage: Edit",
  subscriptions: "Billing: Read",
};

/** Cloudflare deprecates the Worker routes under these prefixes, except a script's schedules and deployments. */
export const isDeprecatedRoute = (path) =>
  /\/workers\/(scripts|services)\b/.test(path) && !/\/workers\/scripts\/[^/]+\/(schedules|deployments)\b/.test(path);

export function createApiRouter(account, runtime) {
  const router = IttyRouter({ base: "/client/v4" }).all("*", withParams);
  const hasPermission = (permission) => account.permissions.includes(permission);
  router.get("/accounts", ({ query }) =>
    createPage(hasPermission("Account Settings: Read") ? account.memberships : [], query),
  );
  router.get("/memberships", () => createSuccess(account.memberships.map((member) => ({ account: member }))));
  router.all("/accounts/:id/*", ({ id, url }) => {
    if (id !== account.id) throwApiError(403, 9109, "Unauthorized to access requested resource");
    const product = new URL(url).pathname.split("/")[5];
    if (!hasPermission(PERMISSIONS[product])) throwApiError(403, 10000, "Authentication error");
    if (product === "r2" && !account.hasR2)
      throwApiError(403, 10042, "Please enable R2 through the Cloudflare Dashboard.");
  });
  router.get("/accounts/:id/subscriptions", () => createSuccess(account.plans.map((id) => ({ rate_plan: { id } }))));
  addDatabaseRoutes(router, account, runtime);
  addBucketRoutes(router, account, runtime);
  addScriptRoutes(router, account);
  return router;
}

function addDatabaseRoutes(router, { databases }, runtime) {
  const find = (key) =>
    databases.find(({ uuid, name }) => [uuid, name].includes(key)) ?? throwApiError(404, 7404, "Database not found");
  router
    .get("/accounts/:id/d1/database", ({ query }) => createPage(databases, query))
    .post("/accounts/:id/d1/database", async (request) => {
      const { name, jurisdiction = null } = await request.json();
      if (databases.some((database) => database.name === name)) throwApiError(400, 7502, "Database already exists");
      databases.push({ uuid: crypto.randomUUID(), name, jurisdiction });
      return createSuccess(databases.at(-1));
    })
    .get("/accounts/:id/d1/database/:key", ({ key }) => createSuccess(find(key)))
    .post("/accounts/:id/d1/database/:key/query", async (request) => {
      const { sql } = await request.json();
      const results = await runtime
        .runSql(find(request.key).uuid, sql)
        .catch((error) => throwApiError(400, 7500, error.message));
      return createSuccess([{ success: true, results, meta: { duration: 1 } }]);
    });
}

function addBucketRoutes(router, { buckets }, runtime) {
  const find = (name) => buckets[name] ?? throwApiError(404, 10006, "The specified bucket does not exist.");
  const getRequestedBucketId = ({ headers }, name) => getBucketId(name, headers.get("cf-r2-jurisdiction"));
  router
    .all("/accounts/:id/r2/buckets/:name/*", (request) => {
      request.bucket = getRequestedBucketId(request, request.name);
    })
    .post("/accounts/:id/r2/buckets", async (request) => {
      const name = getRequestedBucketId(request, (await request.json()).name);
      if (buckets[name]) throwApiError(409, 10004, "The bucket you tried to create already exists, and you own it.");
      buckets[name] = { rules: [] };
      return createSuccess({ name });
    })
    .get("/accounts/:id/r2/buckets/:name", ({ bucket }) => find(bucket) && createSuccess({ name: bucket }))
    .get("/accounts/:id/r2/buckets/:name/lock", ({ bucket }) => createSuccess(find(bucket)))
    .put("/accounts/:id/r2/buckets/:name/lock", async (request) => {
      const { rules } = await request.json();
      if (new Set(rules.map(({ id }) => id)).size < rules.length) throwApiError(400, 10001, "Rule ids must be unique.");
      find(request.bucket).rules = rules;
      return createSuccess();
    })
    .get("/accounts/:id/r2/buckets/:name/objects/:key+", async ({ bucket, key }) => {
      const object = find(bucket) && (await (await runtime.getBucket(bucket)).get(key));
      return object ? new Response(await object.arrayBuffer()) : throwApiError(404, 10007, "The key does not exist.");
    })
    .put("/accounts/:id/r2/buckets/:name/objects/:key+", async (request) => {
      await (await getWritableBucket(request)).put(request.key, await request.arrayBuffer());
      return createSuccess();
    })
    .delete("/accounts/:id/r2/buckets/:name/objects/:key+", async (request) => {
      await (await getWritableBucket(request)).delete(request.key);
      return createSuccess();
    });

  async function getWritableBucket({ bucket, key }) {
    const objects = await runtime.getBucket(bucket);
    const isLocked =
      find(bucket).rules.some(({ enabled, prefix }) => enabled && key.startsWith(prefix ?? "")) &&
      (await objects.head(key)) !== null;
    return isLocked ? throwApiError(403, 10069, "The object is locked by the bucket policy.") : objects;
  }
}

/**
 * An entry of `account.scripts` holds a Worker's settings and its deployed version, unless `code` is undefined.
 * `latest` is a newer uploaded version, which serves `latestPercentage` of the traffic, by default none.
 */
export const VERSION_IDS = {
  deployed: "00000000-0000-4000-8000-000000000001",
  latest: "00000000-0000-4000-8000-000000000002",
};

const getLatestVersion = (script) => script?.latest ?? (script?.code ? script : null);

function listDeployments({ code, latestPercentage = 0 }) {
  const versions = [{ version_id: VERSION_IDS.deployed, percentage: 100 - latestPercentage }];
  if (latestPercentage > 0) versions.push({ version_id: VERSION_IDS.latest, percentage: latestPercentage });
  return code ? [{ id: "active", created_on: "2026-01-01T00:00:00Z", versions }] : [];
}

function getVersion(script, requestedId) {
  if (!getLatestVersion(script)) throwApiError(404, 10222, "This Worker has no versions.");
  const id = requestedId === "latest" ? VERSION_IDS[script.latest ? "latest" : "deployed"] : requestedId;
  const version = { [VERSION_IDS.deployed]: script, [VERSION_IDS.latest]: script.latest }[id];
  if (!version) throwApiError(404, 100146, "The Worker version was not found.");
  return { id, bindings: version.bindings.map(({ text, ...publicFields }) => publicFields) };
}

function deployVersion(script, version) {
  delete script.latest;
  delete script.latestPercentage;
  Object.assign(script, version);
}

/** `secrets` is a merge patch by name, in which null deletes. */
function patchSecrets(script, secrets) {
  if (script.latest) throwApiError(400, 10215, "The latest version of your Worker isn't currently deployed.");
  const unchanged = script.bindings.filter(({ name }) => !Object.hasOwn(secrets, name));
  script.bindings = [...unchanged, ...Object.values(secrets).filter(Boolean)];
}

function addScriptRoutes(router, account) {
  const { scripts } = account;
  const find = (name) => scripts[name] ?? throwApiError(404, 10007, "This Worker does not exist on your account.");
  const manifests = new Map();
  const readUpload = async (request) => {
    if (!account.subdomain) throwApiError(403, 10063, "You need a workers.dev subdomain in order to proceed.");
    const form = await request.formData();
    const { main_module, compatibility_date, compatibility_flags, bindings, assets } = JSON.parse(form.get("metadata"));
    const previousBindings = getLatestVersion(scripts[request.script])?.bindings ?? [];
    const uploadedBindings = bindings.map((binding) => resolveBinding(binding, previousBindings, account));
    const isSecret = ({ type }) => type === "secret_text";
    const secretsByName = new Map(
      [...previousBindings, ...uploadedBindings].filter(isSecret).map((secret) => [secret.name, secret]),
    );
    return {
      code: await form.get(main_module).text(),
      compatibilityDate: compatibility_date,
      compatibilityFlags: compatibility_flags,
      bindings: [...uploadedBindings.filter((binding) => !isSecret(binding)), ...secretsByName.values()],
      assets: manifests.get(assets?.jwt) ?? [],
    };
  };
  const path = "/accounts/:id/workers/scripts/:script";
  router
    .get("/accounts/:id/workers/subdomain", () =>
      account.subdomain
        ? createSuccess({ subdomain: account.subdomain })
        : throwApiError(404, 10007, "No workers.dev subdomain."),
    )
    .get("/accounts/:id/workers/workers/:script", ({ script }) => {
      const url = `https://${script}.${account.subdomain}.workers.dev`;
      return createSuccess({ id: script, name: script, subdomain: { ...find(script).subdomain, url } });
    })
    .get("/accounts/:id/workers/workers/:script/versions/:version", ({ script, version }) =>
      createSuccess(getVersion(find(script), version)),
    )
    .get("/accounts/:id/workers/services/:script", ({ script }) => {
      const metadata = getLatestVersion(find(script)) && { tag: script, last_deployed_from: "wrangler" };
      return createSuccess({ default_environment: { script: metadata } });
    })
    .post(`${path}/assets-upload-session`, async (request) => {
      const jwt = crypto.randomUUID();
      manifests.set(jwt, Object.keys((await request.json()).manifest).sort());
      return createSuccess({ jwt, buckets: [] });
    })
    .put(path, async (request) => {
      const { script } = request;
      const version = await readUpload(request);
      scripts[script] ??= { crons: [], subdomain: { enabled: false } };
      deployVersion(scripts[script], version);
      return createSuccess({ id: script, deployment_id: crypto.randomUUID() });
    })
    .post(`${path}/versions`, async (request) => {
      find(request.script).latest = await readUpload(request);
      return createSuccess({ id: VERSION_IDS.latest, resources: { script: { etag: "etag" } } });
    })
    .get(`${path}/versions/:version`, ({ script, version }) =>
      createSuccess({ id: getVersion(find(script), version).id, metadata: { created_on: "2026-01-01T00:00:00Z" } }),
    )
    .get(`${path}/deployments`, ({ script }) => createSuccess({ deployments: listDeployments(find(script)) }))
    .post(`${path}/deployments`, async (request) => {
      const [script, { versions }] = [find(request.script), await request.json()];
      if (versions[0].version_id !== VERSION_IDS.latest)
        throwApiError(400, 0, "The stand-in deploys only the latest version.");
      deployVersion(script, script.latest);
      return createSuccess({ id: "active" });
    })
    .patch(`${path}/script-settings`, () => createSuccess())
    .get(`${path}/settings`, ({ script }) => createSuccess({ bindings: getVersion(find(script), "latest").bindings }))
    .get(`${path}/secrets`, ({ script }) =>
      createSuccess(getVersion(find(script), "latest").bindings.filter(({ type }) => type === "secret_text")),
    )
    .put(`${path}/secrets`, async (request) => {
      const secret = await request.json();
      patchSecrets(find(request.script), { [secret.name]: secret });
      return createSuccess({ name: secret.name });
    })
    .patch(`${path}/secrets-bulk`, async (request) => {
      patchSecrets(find(request.script), (await request.json()).secrets);
      return createSuccess();
    })
    .get(`${path}/subdomain`, ({ script }) => createSuccess(find(script).subdomain))
    .post(`${path}/subdomain`, async (request) =>
      createSuccess(Object.assign(find(request.script).subdomain, await request.json())),
    )
    .get(`${path}/schedules`, ({ script }) =>
      createSuccess({ schedules: find(script).crons.map((cron) => ({ cron })) }),
    )
    .put(`${path}/schedules`, async (request) => {
      find(request.script).crons = (await request.json()).map(({ cron }) => cron);
      return createSuccess();
    });
}

/** Returns an uploaded binding as it is stored. Rejects the upload if the bound resource does not exist. */
function resolveBinding(binding, previousBindings, { databases, buckets, scripts }) {
  const { type, name, bucket_name, jurisdiction, service, database_id } = binding;
  if (type === "inherit") return previousBindings.find((old) => old.name === name);
  if (type === "d1" && !databases.some(({ uuid }) => uuid === database_id))
    throwApiError(400, 10181, `No database ${database_id}.`);
  if (type === "r2_bucket" && !buckets[getBucketId(bucket_name, jurisdiction)])
    throwApiError(400, 10085, `No bucket ${bucket_name}.`);
  if (type === "service" && !scripts[service]) throwApiError(400, 10143, `No Worker ${service}.`);
  return binding;
}
