import { CliError } from "../errors.ts";
import { CloudflareApi, describeRequiredPermission, ERROR_CODES } from "./cloudflare-api.ts";
import { enableEnvironmentProxy } from "./environment-proxy.ts";
import type { Bucket } from "./installation.ts";
import type { LockRule } from "./locks.ts";
import { getAuthHeaders } from "./wrangler.ts";

export interface Binding {
  name: string;
  type: string;
  database_id?: string;
  /** The API's deprecated name for `database_id`. */
  id?: string;
  bucket_name?: string;
  jurisdiction?: string;
  service?: string;
}

export interface WorkerVersion {
  id: string;
  /** Secrets are included, by name. */
  bindings: Binding[];
}

export interface WorkerState {
  isOnWorkersDev: boolean;
  /** The versions that serve traffic, largest share first: none, one, or two in a gradual deployment. */
  deployedVersions: WorkerVersion[];
  /** The last upload, whose secrets the next upload inherits. Null if the Worker has no versions. */
  latestVersion: WorkerVersion | null;
}

interface VersionResponse {
  id: string;
  bindings?: Binding[];
}

interface Deployment {
  versions: { version_id: string; percentage: number }[];
}

const parseVersion = ({ id, bindings = [] }: VersionResponse): WorkerVersion => ({ id, bindings });

/**
 * Read-only access to an account, with wrangler's credentials. Wrangler's own output omits cron triggers and does not
 * distinguish "absent" from "request failed". Confusing those two would replace the signing key.
 */
export class Account {
  readonly id: string;
  readonly #api: CloudflareApi;
  readonly #path: string;

  private constructor(api: CloudflareApi, id: string) {
    this.id = id;
    this.#api = api;
    this.#path = `/accounts/${encodeURIComponent(id)}`;
  }

  /** Opens account `id`, or else the only one that the credentials can access. Enables the proxy for the process. */
  static async open(id = process.env.CLOUDFLARE_ACCOUNT_ID): Promise<Account> {
    enableEnvironmentProxy();
    const api = new CloudflareApi(await getAuthHeaders());
    if (id) return new Account(api, id);
    const accounts = await api.list<{ id: string; name: string }>("/accounts");
    if (accounts[0] && accounts.length === 1) return new Account(api, accounts[0].id);
    // Cloudflare returns an empty list, not an error, if the token lacks the permission.
    if (accounts.length === 0)
      throw new CliError(`Cloudflare lists no account. ${describeRequiredPermission("/accounts?")}`);
    const choices = accounts.map((account) => `\n  ${account.id}  ${account.name}`).join("");
    throw new CliError(`Select a Cloudflare account with --account or CLOUDFLARE_ACCOUNT_ID.${choices}`);
  }

  /** Returns null if there is no Worker `name`. */
  async getWorker(name: string): Promise<WorkerState | null> {
    const deployedIds = await this.#getDeployedVersionIds(name);
    // A deployment proves that the Worker and its versions exist, so "not found" is then never a result.
    const readResource = <T>(path: string, notFoundCodes: number[]): Promise<T | null> =>
      deployedIds.length > 0 ? this.#api.getWithRetry<T>(path) : this.#api.find<T>(path, notFoundCodes);
    const path = `${this.#path}/workers/workers/${name}`;
    const worker = await readResource<{ subdomain: { enabled?: boolean } }>(path, ERROR_CODES.workerNotFound);
    if (!worker) return null;
    const latest = await readResource<VersionResponse>(`${path}/versions/latest`, ERROR_CODES.workerHasNoVersions);
    const deployed = await Promise.all(
      deployedIds.map((id) =>
        id === latest?.id ? latest : this.#api.getWithRetry<VersionResponse>(`${path}/versions/${id}`),
      ),
    );
    return {
      isOnWorkersDev: worker.subdomain.enabled ?? false,
      deployedVersions: deployed.map(parseVersion),
      latestVersion: latest && parseVersion(latest),
    };
  }

  async #getDeployedVersionIds(name: string): Promise<string[]> {
    const path = `${this.#path}/workers/scripts/${name}/deployments`;
    // The first deployment is the active one.
    const active = (await this.#api.find<{ deployments: Deployment[] }>(path, ERROR_CODES.workerNotFound))
      ?.deployments[0];
    return (active?.versions ?? [])
      .filter(({ percentage }) => percentage > 0)
      .toSorted((a, b) => b.percentage - a.percentage)
      .map(({ version_id }) => version_id);
  }

  async listCrons(worker: string): Promise<string[]> {
    const path = `${this.#path}/workers/scripts/${worker}/schedules`;
    return (await this.#api.get<{ schedules: { cron: string }[] }>(path)).schedules.map(({ cron }) => cron);
  }

  async hasSubdomain(): Promise<boolean> {
    const path = `${this.#path}/workers/subdomain`;
    return Boolean((await this.#api.find<{ subdomain?: string }>(path, ERROR_CODES.subdomainNotFound))?.subdomain);
  }

  /** Also false if the plan is unknown: only a token with Billing: Read may list subscriptions. */
  async isOnWorkersFree(): Promise<boolean> {
    const path = `${this.#path}/subscriptions`;
    const subscriptions = await this.#api.get<{ rate_plan?: { id?: string } }[]>(path).catch(() => null);
    const isPaid = (plan = ""): boolean => /workers|enterprise/i.test(plan) && !/free/i.test(plan);
    return subscriptions?.every(({ rate_plan }) => !isPaid(rate_plan?.id)) ?? false;
  }

  async listDatabases(): Promise<{ id: string; name: string }[]> {
    const databases = await this.#api.list<{ uuid: string; name: string }>(`${this.#path}/d1/database`);
    return databases.map(({ uuid, name }) => ({ id: uuid, name }));
  }

  async getDatabaseJurisdiction(id: string): Promise<string | undefined> {
    const database = await this.#api.get<{ jurisdiction?: string | null }>(`${this.#path}/d1/database/${id}`);
    return database.jurisdiction ?? undefined;
  }

  async selectRows<Row>(databaseId: string, sql: string): Promise<Row[]> {
    const results = await this.#api.get<[{ results: Row[] }]>(`${this.#path}/d1/database/${databaseId}/query`, {
      body: { sql },
    });
    return results[0].results;
  }

  /** Returns null if the bucket does not exist. */
  async getLockRules({ name, jurisdiction }: Bucket): Promise<LockRule[] | null> {
    const path = `${this.#path}/r2/buckets/${name}`;
    if ((await this.#api.find(path, ERROR_CODES.bucketNotFound, { jurisdiction })) === null) return null;
    return (await this.#api.get<{ rules?: LockRule[] }>(`${path}/lock`, { jurisdiction })).rules ?? [];
  }

  async getObject({ name, jurisdiction }: Bucket, key: string): Promise<Uint8Array | null> {
    const path = `${this.#path}/r2/buckets/${name}/objects/${key}`;
    return this.#api.findBytes(path, { jurisdiction });
  }
}
