import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { CliError } from "../errors.ts";
import { findWranglerDirectory } from "../wrangler-package.ts";
import { type Bucket, createWorkerConfig, type Installation, type WorkerKind } from "./installation.ts";
import type { Lock } from "./locks.ts";

// The only code that calls wrangler. Every change to an account is made here.

const LOCK_RULE_ID = "signpost-audit";

/** Our own variables, which may be secret, and those that would rename a Worker or change wrangler's output. */
const EXCLUDED_ENV_PATTERN = /^(SIGNPOST_AUDIT_|WITNESS_|WRANGLER_(CI_|LOG|OUTPUT_)|CLOUDFLARE_ENV$|FORCE_COLOR$)/;

export class NotSignedInError extends CliError {}

/** Returns the authentication headers that wrangler itself would send. */
export async function getAuthHeaders(): Promise<Record<string, string>> {
  const { CLOUDFLARE_API_TOKEN, CLOUDFLARE_API_KEY } = process.env;
  if (CLOUDFLARE_API_TOKEN && !CLOUDFLARE_API_KEY) return { authorization: `Bearer ${CLOUDFLARE_API_TOKEN}` };
  const output = await runWrangler(["auth", "token", "--json"], {}).catch((error: Error) => {
    if (!error.message.includes("Not logged in")) throw error;
    throw new NotSignedInError("Not signed in to Cloudflare. Run `npx wrangler login`, or set CLOUDFLARE_API_TOKEN.");
  });
  const { token, key, email } = JSON.parse(output.slice(output.indexOf("{")));
  return token ? { authorization: `Bearer ${token}` } : { "x-auth-key": key, "x-auth-email": email };
}

/** Runs wrangler for one installation. Without `accountId`, only `bundle` works. */
export class Wrangler {
  readonly #installation: Installation;
  readonly #accountId: string | undefined;

  constructor(installation: Installation, accountId?: string) {
    this.#installation = installation;
    this.#accountId = accountId;
  }

  async createDatabase(): Promise<void> {
    await this.#run("witness", ["d1", "create", ...formatStoreArgs(this.#installation.database)]);
  }

  async migrate(): Promise<void> {
    await this.#run("witness", ["d1", "migrations", "apply", this.#installation.database.name, "--remote"]);
  }

  async executeSql(statements: string): Promise<void> {
    const { name } = this.#installation.database;
    await this.#run("witness", ["d1", "execute", name, "--remote", `--command=${statements}`]);
  }

  async createBucket(bucket: Bucket): Promise<void> {
    await this.#run("witness", ["r2", "bucket", "create", ...formatStoreArgs(bucket)]);
  }

  /** A rule with no prefix needs `--force`: without it an unattended wrangler cancels, and exits with 0. */
  async lockBucket(bucket: Bucket, { prefix, days }: Lock, existingIds: string[]): Promise<void> {
    let id = LOCK_RULE_ID;
    for (let suffix = 2; existingIds.includes(id); suffix++) id = `${LOCK_RULE_ID}-${suffix}`;
    const retention = days === null ? "--retention-indefinite" : `--retention-days=${days}`;
    const rule = [...formatStoreArgs(bucket), id, ...(prefix ? [prefix] : []), retention, "--force"];
    await this.#run("witness", ["r2", "bucket", "lock", "add", ...rule]);
  }

  /** Uploads the code and `secrets` as one version. Returns the Worker's workers.dev address, if it has one. */
  async deploy(kind: WorkerKind, secrets: Record<string, string> = {}): Promise<string | null> {
    // `wrangler deploy` reads secrets only from a file. The directory has mode 0700.
    using directory = mkdtempDisposableSync(join(tmpdir(), "signpost-audit-secrets-"));
    const secretsPath = join(directory.path, "secrets.json");
    writeFileSync(secretsPath, JSON.stringify(secrets), { mode: 0o600 });
    const args = Object.keys(secrets).length > 0 ? ["deploy", "--secrets-file", secretsPath] : ["deploy"];
    return /https:\/\/\S+\.workers\.dev/.exec(await this.#run(kind, args))?.[0] ?? null;
  }

  /** Returns the bundle's size as wrangler prints it. */
  async bundle(kind: WorkerKind): Promise<string> {
    return /Total Upload: (.*)/.exec(await this.#run(kind, ["deploy", "--dry-run"]))?.[1] ?? "";
  }

  /** Sets `secrets` atomically. They are passed on standard input, which other users cannot read. */
  async setSecrets(kind: WorkerKind, secrets: Record<string, string>): Promise<void> {
    await this.#run(kind, ["secret", "bulk"], JSON.stringify(secrets));
  }

  #run(kind: WorkerKind, args: string[], input?: string): Promise<string> {
    return runWrangler(args, { ...createWorkerConfig(kind, this.#installation), account_id: this.#accountId }, input);
  }
}

const formatStoreArgs = ({ name, jurisdiction }: Bucket): string[] =>
  jurisdiction ? [name, `--jurisdiction=${jurisdiction}`] : [name];

/**
 * Returns wrangler's standard output. It runs in a temporary directory, which also holds its log and cache, so it
 * neither reads the enclosing project's configuration nor writes to this package.
 */
async function runWrangler(args: string[], config: object, input = ""): Promise<string> {
  using directory = mkdtempDisposableSync(join(tmpdir(), "signpost-audit-wrangler-"));
  writeFileSync(join(directory.path, "wrangler.json"), JSON.stringify(config));
  const command = [join(findWranglerDirectory(), "bin/wrangler.js"), ...args, "--config", "wrangler.json"];
  const child = spawn(process.execPath, command, { cwd: directory.path, env: createEnv(directory.path) });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (code === 0) return stripVTControlCharacters(stdout);
  const lines = stripVTControlCharacters(stderr || stdout).split("\n");
  const errorLines = lines.filter((line) => line.trim() !== "" && !line.includes("Logs were written"));
  const shownArgs = args.map((arg) => arg.replace(/(?<=^--command=).*/s, "…"));
  throw new CliError(`\`wrangler ${shownArgs.join(" ")}\` failed:\n${errorLines.join("\n")}`);
}

const createEnv = (directory: string): NodeJS.ProcessEnv => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !EXCLUDED_ENV_PATTERN.test(name))),
  WRANGLER_LOG_PATH: directory,
  WRANGLER_CACHE_DIR: directory,
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
});
