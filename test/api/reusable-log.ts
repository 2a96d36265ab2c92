import { beforeEach, test } from "vitest";
import { TestLog } from "../harness/log.ts";

/** Methods whose effects are not limited to table rows. */
const STATEFUL_METHODS = ["configureApi", "configureWitness", "fireCron", "imposeLimits", "skewWitnessClock"];
const SCHEMA_STATEMENT = /\b(?:CREATE|DROP|ALTER|PRAGMA)\b/;
const SELECT_DATA_TABLES = `SELECT name FROM sqlite_master
  WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*' AND name <> 'audit_migrations'`;

/**
 * A `TestLog` that tracks what a test changed. If that is only table rows, `clear` takes one request, which is about
 * a fifteenth of the cost of `reset`.
 */
export class ReusableLog extends TestLog {
  #hostSchema;
  #deleteAllRows = null;
  #needsReset = false;
  #isIntercepting = false;

  /** `hostSchema` is the SQL that creates a host Worker's tables. */
  constructor(hostSchema = null) {
    super();
    this.#hostSchema = hostSchema;
    const trackCalls = (object, name) => {
      const method = object[name].bind(object);
      object[name] = (...parameters) => {
        this.#needsReset = true;
        return method(...parameters);
      };
    };
    for (const name of STATEFUL_METHODS) trackCalls(this, name);
    for (const bucket of [this.sink, this.copies]) trackCalls(bucket, "put");
  }

  async start(options) {
    await super.start(options);
    await this.#finishSetup();
    return this;
  }

  async reset() {
    await super.reset();
    await this.#finishSetup();
  }

  /** Returns to the state of a new installation. */
  async clear() {
    if (this.#needsReset) return this.reset();
    if (this.#isIntercepting) await this.interceptCalls(null);
    this.logLines.length = 0;
    await this.runSql(this.#deleteAllRows);
  }

  runSql(sql, ...values) {
    this.#needsReset ||= SCHEMA_STATEMENT.test(sql);
    return super.runSql(sql, ...values);
  }

  interceptCalls(hook) {
    this.#isIntercepting = hook !== null;
    return super.interceptCalls(hook);
  }

  async #finishSetup() {
    if (this.#hostSchema) await this.runSql(this.#hostSchema);
    this.#deleteAllRows ??= (await this.runSql(SELECT_DATA_TABLES)).map(({ name }) => `DELETE FROM ${name}`).join(";");
    this.#needsReset = false;
    this.#isIntercepting = false;
  }
}

const sharedLog = new ReusableLog();

const testWithLog = test.extend({
  startedLog: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's dependencies from this pattern
    async ({}, use) => {
      await use(await sharedLog.start());
      await sharedLog.stop();
    },
    { scope: "worker" },
  ],
});

/**
 * Returns the log that all files of one Vitest process share, which saves a workerd start per file. It is cleared
 * before each test of the enclosing suite, or with `keep` only once before the suite.
 */
export function useSharedLog({ keep = false } = {}) {
  testWithLog.beforeAll(async ({ startedLog }) => void (keep && (await startedLog.clear())));
  if (!keep) beforeEach(() => sharedLog.clear());
  return sharedLog;
}
