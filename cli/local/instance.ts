import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { resolve } from "node:path";
import pLimit from "p-limit";
import type { RunKind } from "../../sink/documents/schedule.ts";
import { formatDay } from "../../sink/encoding/days.ts";
import { generateKey } from "../../sink/encoding/keys.ts";
import { AuditClient, type Me } from "../../workers/client/client.ts";
import { generateApiSecret } from "../../workers/contract/api-secret.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import { adoptExistingTokens } from "../access/adopt.ts";
import { CliError } from "../errors.ts";
import type { InstanceControls } from "../instance/control.ts";
import { getInstanceFilePath, type InstanceFile } from "../instance/instance-file.ts";
import { getSecretsPath, readSecrets, type Secrets, writePrivateJson } from "../instance/state.ts";
import { applyMigrations } from "../migrations.ts";
import { resolvePackagePath } from "../package-root.ts";
import { getActiveKey } from "../sources/active-key.ts";
import { warn } from "../terminal.ts";
import { LocalWorkers } from "./miniflare.ts";
import { killWorkerdOnExit } from "./orphans.ts";
import { loadSample } from "./sample.ts";

const LOCAL_ORIGIN = "signpost-audit.localhost";

export interface InstanceOptions {
  stateDir: string;
  port: number;
  isEmpty: boolean;
  databaseId: string | undefined;
}

/** Both Workers on a state directory. The caller must hold its lock. */
export class LocalInstance implements InstanceControls {
  readonly owner: AuditClient;
  readonly url: string;
  readonly secrets: Secrets;
  readonly #workers: LocalWorkers;
  readonly #stateDir: string;
  /** Setting secrets restarts the Workers, which would interrupt a run. */
  readonly #serialize = pLimit(1);

  private constructor(workers: LocalWorkers, stateDir: string, secrets: Secrets) {
    this.#workers = workers;
    this.#stateDir = stateDir;
    this.secrets = secrets;
    this.url = workers.url;
    this.owner = new AuditClient({ url: workers.url, token: secrets.ownerToken, retries: 2 });
  }

  static async start({ stateDir, port, isEmpty, databaseId }: InstanceOptions): Promise<LocalInstance> {
    const saved = readSecrets(stateDir);
    if (saved && databaseId !== undefined && databaseId !== saved.databaseId)
      throw new CliError(`${stateDir} belongs to another database. Delete it, or give another --state.`);
    if (isEmpty && saved && saved.sample !== "none")
      throw new CliError(`${stateDir} holds the sample history. For --empty, delete it or give another --state.`);
    await assertPortFree(port);
    killWorkerdOnExit();
    const apiSecret = saved?.apiSecret ?? generateApiSecret();
    const secrets = { ...(saved ?? { ...(await generateSecrets()), databaseId }), apiSecret, hasTokenMacs: true };
    const workers = await LocalWorkers.start({
      stateDir,
      port,
      ...(secrets.databaseId !== undefined && { database: locateApplicationDatabase(secrets.databaseId) }),
      apiSecrets: {
        OWNER_TOKEN: secrets.ownerToken,
        API_SECRET: apiSecret,
        LOCAL_COMMAND: JSON.stringify(getLocalCommand(stateDir)),
      },
      witnessSecrets: secrets.witness,
      onLog: (level, message) => level === "error" && warn(message),
    });
    const instance = new LocalInstance(workers, stateDir, secrets);
    try {
      await applyMigrations(workers);
      // The secrets are saved afterwards, so an interrupted adoption is repeated at the next start.
      if (saved && !saved.hasTokenMacs) await adoptExistingTokens(instance.owner);
      // Sample rows must never be mixed into a log that someone has already filled.
      if (!saved && !isEmpty && (await instance.owner.page({ limit: 1 })).rows.length === 0) secrets.sample = "due";
      await instance.#saveSecrets();
      if (secrets.sample === "due") await instance.#loadSample();
      await instance.#writeInstanceFile();
      return instance;
    } catch (error) {
      await workers.stop();
      throw error;
    }
  }

  get isWitnessStarted(): boolean {
    return Boolean(this.secrets.witness.WITNESS_SINCE);
  }

  runCron(kind: RunKind): Promise<boolean> {
    return this.#serialize(async () => {
      const isOk = await this.#workers.runCron(kind);
      await this.#writeInstanceFile();
      return isOk;
    });
  }

  setSecrets(changes: Record<string, string>): Promise<void> {
    return this.#serialize(async () => {
      // The file may have been edited since the start, and that edit must not be lost.
      this.secrets.witness = { ...readSecrets(this.#stateDir)?.witness, ...changes };
      await this.#saveSecrets();
      await this.#workers.setWitnessSecrets(this.secrets.witness);
      await this.#writeInstanceFile();
    });
  }

  async #loadSample(): Promise<void> {
    this.secrets.sampleTokens = await loadSample(this.owner);
    this.secrets.sample = "loaded";
    await this.setSecrets({ WITNESS_SINCE: formatDay(Date.now()) });
  }

  #saveSecrets(): Promise<void> {
    return writePrivateJson(getSecretsPath(this.#stateDir), this.secrets);
  }

  /** Publishes the URL, the owner's token and the active public key for the other commands. */
  async #writeInstanceFile(): Promise<void> {
    const publicKey = await getActiveKey(this.owner, await this.owner.witness());
    const file: InstanceFile = { url: this.url, ownerToken: this.secrets.ownerToken, publicKey };
    await writePrivateJson(getInstanceFilePath(this.#stateDir), file);
  }
}

/** For the console, whose commands must reach this instance from any directory and with any PATH. */
const getLocalCommand = (stateDir: string): Me["local"] => ({
  program: [process.execPath, resolvePackagePath("dist/cli/main.js")],
  stateDir: resolve(stateDir),
});

/** Throws if `wrangler dev` has no state here, because an empty database would otherwise be created silently. */
function locateApplicationDatabase(id: string): { id: string; stateDir: string } {
  const stateDir = resolve(".wrangler/state");
  if (existsSync(stateDir)) return { id, stateDir };
  throw new CliError(
    `There is no ${stateDir}. Run this in the application's directory, once \`wrangler dev\` has run there.`,
  );
}

async function generateSecrets(): Promise<Secrets> {
  const { privateKey } = await generateKey(LOCAL_ORIGIN);
  return { ownerToken: generateToken(), witness: { WITNESS_KEY: privateKey }, sample: "none", sampleTokens: [] };
}

/** Checked in advance, because workerd reports an unavailable port as a crash. */
async function assertPortFree(port: number): Promise<void> {
  const probe = createServer().listen(port, "127.0.0.1");
  await once(probe, "listening").catch(({ code }: NodeJS.ErrnoException) => {
    const problem = code === "EADDRINUSE" ? "is in use" : `cannot be opened (${code})`;
    throw new CliError(`Port ${port} ${problem}. Give another with --port, or --port 0 for any free one.`);
  });
  await once(probe.close(), "close");
}
