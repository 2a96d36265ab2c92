import { readdirSync, readFileSync } from "node:fs";
import { CliError } from "./errors.ts";
import { resolvePackagePath } from "./package-root.ts";
import { readWranglerConfig } from "./wrangler-config.ts";

interface Database {
  runSql<Row>(statements: string, ...values: unknown[]): Promise<Row[]>;
}

/** What the cutover renames an application's own `audit_log` to. */
const OLD_LOG_TABLE = "audit_log_old";

export interface SchemaState {
  /** The migrations that are not applied yet, oldest first. */
  pending: string[];
  /** Names that a pending migration would create, and that already exist. */
  conflicting: string[];
  /** Names that an applied migration created, and that no longer exist. */
  missing: string[];
  hasOldLog: boolean;
}

const getDatabaseConfig = () => readWranglerConfig().d1_databases[0];

/** The package's migrations, oldest first. */
export const listMigrationNames = (): string[] =>
  readdirSync(resolvePackagePath(getDatabaseConfig().migrations_dir))
    .filter((name) => name.endsWith(".sql"))
    .sort();

const readMigration = (name: string): string =>
  readFileSync(resolvePackagePath(getDatabaseConfig().migrations_dir, name), "utf8");

/** Returns the tables and indexes that migration `name` creates, except indexes that it drops and recreates. */
function listCreatedNames(name: string): string[] {
  const text = readMigration(name);
  const dropped: string[] = text.match(/(?<=^DROP INDEX IF EXISTS )\w+/gm) ?? [];
  return (text.match(/(?<=^CREATE (?:TABLE|INDEX) )\w+/gm) ?? []).filter((created) => !dropped.includes(created));
}

/** Compares a local or deployed database with the migrations, without writing to it. */
export async function readSchemaState(db: Database): Promise<SchemaState> {
  const selectNames = async (query: string): Promise<string[]> =>
    (await db.runSql<{ name: string }>(query)).map(({ name }) => name);
  const { migrations_table } = getDatabaseConfig();
  const objects = await selectNames("SELECT lower(name) AS name FROM sqlite_master WHERE name LIKE 'audit%'");
  const applied = objects.includes(migrations_table) ? await selectNames(`SELECT name FROM ${migrations_table}`) : [];
  const pending = listMigrationNames().filter((name) => !applied.includes(name));
  const completed = listMigrationNames().filter((name) => applied.includes(name));
  return {
    pending,
    conflicting: pending.flatMap(listCreatedNames).filter((name) => objects.includes(name)),
    missing: completed.flatMap(listCreatedNames).filter((name) => !objects.includes(name)),
    hasOldLog: objects.includes(OLD_LOG_TABLE),
  };
}

export function assertNoNameConflicts({ conflicting }: SchemaState, database: string): void {
  if (conflicting.length === 0) return;
  throw new CliError(
    `${database} already has ${conflicting.join(" and ")}, which signpost-audit did not create, so nothing was migrated.\n` +
      `The rename, import and cutover are under "Taking over an audit_log" in ${resolvePackagePath("docs/deploy.md")}.`,
  );
}

/** Applies the pending migrations, and records each in wrangler's migrations table. */
export async function applyMigrations(db: Database): Promise<void> {
  const { migrations_table } = getDatabaseConfig();
  const schema = await readSchemaState(db);
  assertNoNameConflicts(schema, "The local database");
  const createTableSql = `CREATE TABLE IF NOT EXISTS ${migrations_table} (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL);`;
  for (const name of schema.pending)
    await db.runSql(
      `${createTableSql}\n${readMigration(name)}\nINSERT INTO ${migrations_table} (name) VALUES (?)`,
      name,
    );
}
