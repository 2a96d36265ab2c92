import { sha256Hex } from "../../sink/encoding/hash.ts";
import { CliError } from "../errors.ts";
import { resolvePackagePath } from "../package-root.ts";
import { readWranglerConfig } from "../wrangler-config.ts";

export const WORKER_KINDS = ["witness", "api"] as const;
export type WorkerKind = (typeof WORKER_KINDS)[number];

export type BucketKind = "sink" | "copies";

/** The witness's binding for each bucket. */
export const BUCKET_BINDINGS = { sink: "SINK", copies: "COPIES" } as const;
export const BUCKET_KINDS = Object.keys(BUCKET_BINDINGS) as BucketKind[];

export interface Bucket {
  name: string;
  /** Such as "eu". Unset if the location is unrestricted. */
  jurisdiction?: string | undefined;
}

export interface Database {
  name: string;
  /** Null until it is created. */
  id: string | null;
  jurisdiction?: string | undefined;
}

/** The names of one installation's resources. */
export interface Installation {
  workers: Record<WorkerKind, string>;
  database: Database;
  buckets: Record<BucketKind, Bucket>;
  /** False once the operator has disabled the API Worker's workers.dev route. */
  isOnWorkersDev: boolean;
}

/** The name must still be a valid DNS label with `-witness` appended. */
const NAME_PATTERN = /^[a-z0-9]([a-z0-9-]{0,53}[a-z0-9])?$/;

/** Returns the names in wrangler.toml, with the API Worker's name replaced by `name` in each. */
export function createInstallation({ name, jurisdiction }: { name?: string; jurisdiction?: string }): Installation {
  const config = readWranglerConfig();
  if (name !== undefined && !NAME_PATTERN.test(name))
    throw new CliError("--name must be 1 to 55 lower-case letters, digits and dashes, with no dash at either end.");
  const applyName = (text: string): string => text.replace(config.name, name ?? config.name);
  const { witness } = config.env;
  const [sink, copies] = witness.r2_buckets;
  return {
    workers: { api: applyName(config.name), witness: applyName(witness.name) },
    database: { name: applyName(config.d1_databases[0].database_name), id: null, jurisdiction },
    buckets: {
      sink: { name: applyName(sink.bucket_name), jurisdiction },
      copies: { name: applyName(copies.bucket_name), jurisdiction },
    },
    isOnWorkersDev: true,
  };
}

/** Returns one Worker's section of wrangler.toml, with the installation's names and absolute paths. */
export function createWorkerConfig(
  kind: WorkerKind,
  { workers, database, buckets, isOnWorkersDev }: Installation,
): object {
  const { env, assets, services, ratelimits, ...shared } = readWranglerConfig();
  const [d1] = shared.d1_databases;
  const overrides = {
    name: workers[kind],
    main: resolvePackagePath("dist/workers", `${kind}.js`),
    // Preserves plain variables that were set in the dashboard.
    keep_vars: true,
    d1_databases: [
      {
        ...d1,
        database_name: database.name,
        database_id: database.id ?? undefined,
        migrations_dir: resolvePackagePath(d1.migrations_dir),
      },
    ],
  };
  if (kind === "witness") {
    const r2_buckets = BUCKET_KINDS.map((bucket) => ({
      binding: BUCKET_BINDINGS[bucket],
      bucket_name: buckets[bucket].name,
      jurisdiction: buckets[bucket].jurisdiction,
    }));
    return { ...shared, ...env.witness, ...overrides, assets: undefined, r2_buckets };
  }
  return {
    ...shared,
    ...overrides,
    workers_dev: isOnWorkersDev,
    assets: { ...assets, directory: resolvePackagePath(assets.directory) },
    services: [{ ...services[0], service: workers.witness }],
    ratelimits: ratelimits.map((rateLimit) => ({
      ...rateLimit,
      namespace_id:
        workers.api === shared.name ? rateLimit.namespace_id : deriveNamespaceId(workers.api, rateLimit.name),
    })),
  };
}

/** Workers in one account share the counters of a rate limit namespace. Its id must be a positive integer. */
const deriveNamespaceId = (worker: string, rateLimit: string): string =>
  String(1 + Number.parseInt(sha256Hex(`${worker} ${rateLimit}`).slice(0, 7), 16));
