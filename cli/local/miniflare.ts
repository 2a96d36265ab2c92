import { lstatSync, mkdirSync, readFileSync, renameSync, symlinkSync, unlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type { Miniflare, MiniflareOptions } from "miniflare";
import { CRONS, type RunKind } from "../../sink/documents/schedule.ts";
import { CliError } from "../errors.ts";
import { resolvePackagePath } from "../package-root.ts";
import { readWranglerConfig } from "../wrangler-config.ts";
import { findWranglerDirectory } from "../wrangler-package.ts";

// The only code that calls Miniflare, whose options change between its major versions.

type WorkerConfig = MiniflareOptions["workers"][number]["config"];
type Bindings = NonNullable<WorkerConfig["env"]>;

export interface WorkersOptions {
  /** Where D1 and R2 are kept, laid out as wrangler's `--persist-to` expects. Without it they are temporary. */
  stateDir?: string;
  /** A D1 database that is kept elsewhere, in the same layout. It requires `stateDir`. */
  database?: { id: string; stateDir: string };
  /** The default, 0, selects a free port. */
  port?: number;
  apiSecrets: Record<string, string>;
  witnessSecrets: Record<string, string>;
  /** Called once per line that a Worker logs. */
  onLog?: (level: string, message: string) => void;
  /** For the tests and the benchmark. A Worker's `env` is merged with its bindings, and other fields are replaced. */
  overrides?: { api?: Partial<WorkerConfig>; witness?: Partial<WorkerConfig>; shared?: { inspectorPort?: number } };
}

/** Both Workers on workerd, on loopback, wired as wrangler.toml says. */
export class LocalWorkers implements AsyncDisposable {
  readonly url: string;
  readonly #miniflare: Miniflare;
  readonly #options: WorkersOptions;

  private constructor(miniflare: Miniflare, url: URL, options: WorkersOptions) {
    this.#miniflare = miniflare;
    this.url = url.origin;
    this.#options = { ...options, port: Number(url.port) };
  }

  static async start(options: WorkersOptions): Promise<LocalWorkers> {
    const { stateDir, database } = options;
    const miniflareOptions = createMiniflareOptions(options);
    if (stateDir && database) linkDatabaseDirectory(stateDir, database.stateDir);
    const miniflare = new (loadMiniflare().Miniflare)(miniflareOptions);
    try {
      return new LocalWorkers(miniflare, await miniflare.ready, options);
    } catch (error) {
      await miniflare.dispose().catch(() => {});
      // Its message includes workerd's standard error.
      throw error instanceof loadMiniflare().MiniflareCoreError ? new CliError(error.message) : error;
    }
  }

  /** Restarts the Workers on the same port and data. */
  async setWitnessSecrets(witnessSecrets: Record<string, string>): Promise<void> {
    await this.#miniflare.setOptions(createMiniflareOptions({ ...this.#options, witnessSecrets }));
  }

  /** Fires the witness's scheduled handler. False if it threw. */
  async runCron(kind: RunKind, scheduledTime = new Date()): Promise<boolean> {
    const { name } = readWranglerConfig().env.witness;
    const witness = await this.#miniflare.getWorker(name);
    const scheduled = witness as unknown as { scheduled(event: object): Promise<{ outcome: string }> };
    return (await scheduled.scheduled({ cron: CRONS[kind], scheduledTime })).outcome === "ok";
  }

  /** Runs SQL on the local database, as `wrangler d1 execute` runs it. Returns the last statement's rows. */
  async runSql<Row>(statements: string, ...values: unknown[]): Promise<Row[]> {
    const db = await this.#miniflare.getD1Database(readWranglerConfig().d1_databases[0].binding);
    return (
      await db
        .prepare(statements)
        .bind(...values)
        .all()
    ).results as Row[];
  }

  stop(): Promise<void> {
    return this.#miniflare.dispose();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}

/** Returns the `manifest` of a Worker from the source of each ES module by name. The first is the main module. */
export const createManifest = (sources: Record<string, string>): NonNullable<WorkerConfig["manifest"]> => ({
  mainModule: Object.keys(sources)[0] as string,
  modules: Object.fromEntries(Object.entries(sources).map(([name, contents]) => [name, { type: "esm", contents }])),
});

/** Loads wrangler's own copy, so that the state on disk is always in the format of the project's `wrangler dev`. */
const loadMiniflare = (): typeof import("miniflare") =>
  createRequire(join(findWranglerDirectory(), "package.json"))("miniflare");

/** Miniflare has one persistence path for D1 and R2, so the application's D1 directory is linked into `stateDir`. */
function linkDatabaseDirectory(stateDir: string, applicationStateDir: string): void {
  const [linkPath, targetPath] = [resolve(stateDir, "v3/d1"), resolve(applicationStateDir, "v3/d1")];
  if (linkPath === targetPath) return;
  for (const directory of [dirname(linkPath), targetPath]) mkdirSync(directory, { recursive: true });
  const existing = lstatSync(linkPath, { throwIfNoEntry: false });
  // An existing link is stale if the project has moved. A directory comes from wrangler's `--persist-to`.
  if (existing?.isSymbolicLink()) unlinkSync(linkPath);
  else if (existing) renameSync(linkPath, `${linkPath}-unused-${Date.now()}`);
  symlinkSync(targetPath, linkPath, "junction");
}

function createMiniflareOptions(options: WorkersOptions): MiniflareOptions {
  const { stateDir, port = 0, onLog, overrides } = options;
  const { Log, LogLevel } = loadMiniflare();
  const configs = createWorkerConfigs(options);
  return {
    host: "127.0.0.1",
    port,
    // By default Miniflare downloads the `cf` object, and advertises the Workers to every `wrangler dev`.
    cf: false,
    enableDevRegistry: false,
    log: new Log(LogLevel.NONE),
    handleStructuredLogs: ({ level, message }) => void onLog?.(level, message),
    ...(stateDir && { resourcePersistencePath: join(stateDir, "v3") }),
    ...overrides?.shared,
    workers: (["api", "witness"] as const).map((kind) => ({
      config: { ...configs[kind], ...overrides?.[kind], env: { ...configs[kind].env, ...overrides?.[kind]?.env } },
    })),
  };
}

function createWorkerConfigs({
  database,
  apiSecrets,
  witnessSecrets,
}: WorkersOptions): Record<"api" | "witness", WorkerConfig> {
  const config = readWranglerConfig();
  const { witness } = config.env;
  const [service] = config.services;
  const [d1] = config.d1_databases;
  const createWorkerConfig = (name: string, script: string, secrets: Record<string, string>, bindings: Bindings) => ({
    name,
    manifest: createManifest({ [script]: readFileSync(resolvePackagePath("dist/workers", script), "utf8") }),
    compatibilityDate: config.compatibility_date,
    env: {
      ...Object.fromEntries(Object.entries(secrets).map(([name, value]) => [name, { type: "text", value }])),
      [d1.binding]: { type: "d1", id: database?.id ?? d1.binding },
      ...bindings,
    } as Bindings,
  });
  const apiBindings: Bindings = {
    [service.binding]: { type: "worker", worker: service.service, exportName: service.entrypoint },
  };
  for (const { name, namespace_id, simple } of config.ratelimits)
    apiBindings[name] = { type: "rate-limit", namespace: namespace_id, simple };
  const witnessBindings: Bindings = {};
  for (const { binding, bucket_name } of witness.r2_buckets)
    witnessBindings[binding] = { type: "r2", name: bucket_name };
  return {
    api: {
      ...createWorkerConfig(config.name, "api.js", apiSecrets, apiBindings),
      assets: { directory: resolvePackagePath(config.assets.directory), hasUserWorker: true },
    },
    witness: createWorkerConfig(witness.name, "witness.js", witnessSecrets, witnessBindings),
  };
}
