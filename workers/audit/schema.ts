import sql from "sql-template-tag";
import { type Database, isD1Error, select } from "./database.ts";

type Definition = [name: string, sql: string];

const FIRST_MIGRATION: Definition[] = [
  [
    "audit_log",
    `CREATE TABLE audit_log (id TEXT NOT NULL UNIQUE, at TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
     folder TEXT, target TEXT, occurred_at TEXT, via TEXT, detail TEXT, PRIMARY KEY (at, id)) STRICT, WITHOUT ROWID`,
  ],
  ["audit_log_by_actor", "CREATE INDEX audit_log_by_actor ON audit_log (actor, folder)"],
  [
    "audit_tokens",
    `CREATE TABLE audit_tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, subject TEXT NOT NULL,
     role TEXT NOT NULL CHECK (role IN ('owner', 'auditor', 'member', 'writer')), created_at TEXT NOT NULL,
     expires_at TEXT, revoked_at TEXT) STRICT, WITHOUT ROWID`,
  ],
  [
    "audit_folders",
    `CREATE TABLE audit_folders (path TEXT PRIMARY KEY,
     posture TEXT NOT NULL CHECK (posture IN ('open', 'sealed', 'private')), readers TEXT NOT NULL DEFAULT '[]',
     nonce TEXT NOT NULL DEFAULT (lower(hex(randomblob(12))))) STRICT, WITHOUT ROWID`,
  ],
];

/** The sqlite_master entry that each later migration creates. Add an entry for each new migration. */
const LATER_MIGRATIONS: Record<string, Definition> = {
  "0002_index_folders.sql": ["audit_log_by_folder", "CREATE INDEX audit_log_by_folder ON audit_log (folder, actor)"],
  "0003_index_actors.sql": ["audit_log_by_actor", "CREATE INDEX audit_log_by_actor ON audit_log (actor)"],
  "0004_index_targets.sql": [
    "audit_log_by_target",
    "CREATE INDEX audit_log_by_target ON audit_log (target) WHERE target IS NOT NULL",
  ],
  "0005_erased_ids.sql": [
    "audit_erased",
    "CREATE TABLE audit_erased (id TEXT PRIMARY KEY, at TEXT NOT NULL, day TEXT NOT NULL) STRICT, WITHOUT ROWID",
  ],
  "0006_token_macs.sql": [
    "audit_tokens",
    `CREATE TABLE audit_tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, subject TEXT NOT NULL,
     role TEXT NOT NULL CHECK (role IN ('owner', 'auditor', 'member', 'writer')), created_at TEXT NOT NULL,
     expires_at TEXT, revoked_at TEXT, mac TEXT) STRICT, WITHOUT ROWID`,
  ],
};

const ALL_DEFINITIONS = [...FIRST_MIGRATION, ...Object.values(LATER_MIGRATIONS)];

export interface SchemaChange {
  type: string;
  name: string;
  change: "added" | "changed" | "removed";
  definition: string;
}

/** Removes white space and quotes, which an export and import of the database may change. */
const normalizeDefinition = (definition: string): string => definition.replace(/IF NOT EXISTS|[\s"]/g, "");

const AUDIT_TABLE_PATTERN = /\baudit_(log|tokens|folders|erased|migrations)\b/i;

type SchemaObject = Omit<SchemaChange, "change">;

const isLog = ({ name }: SchemaObject): boolean => name === "audit_log";

/**
 * Compares the audit_ tables and the log's indexes with the migrations, and reports every trigger, on any table, that
 * references an audit_ table. It reads no row of the log. The code may be deployed before its migrations, so an object
 * counts as removed only if its migration has been applied.
 */
export async function findSchemaChanges(db: Database): Promise<SchemaChange[]> {
  const [allObjects, applied] = await readSchema(db);
  const objects = allObjects.filter(
    ({ type, definition }) => type !== "trigger" || AUDIT_TABLE_PATTERN.test(definition),
  );
  const changes = objects.flatMap(compareWithMigrations);
  // A dropped or recreated table loses all its indexes, which are then not reported separately.
  const isLogValid = objects.some(isLog) && !changes.some(isLog);
  const appliedNames = isLogValid ? applied.map(({ name }) => name) : [];
  return [...changes, ...findRemovedObjects(objects, appliedNames)];
}

function compareWithMigrations(object: SchemaObject): SchemaChange[] {
  const expected = ALL_DEFINITIONS.flatMap(([name, definition]) =>
    name === object.name ? normalizeDefinition(definition) : [],
  );
  if (expected.includes(normalizeDefinition(object.definition))) return [];
  return [{ ...object, change: expected.length === 0 ? "added" : "changed" }];
}

function findRemovedObjects(objects: SchemaObject[], appliedNames: string[]): SchemaChange[] {
  const later = Object.entries(LATER_MIGRATIONS).filter(([fileName]) => appliedNames.includes(fileName));
  return [...new Map([...FIRST_MIGRATION, ...later.map(([, definition]) => definition)])]
    .filter(([name]) => !objects.some((object) => object.name === name))
    .map(([name, definition]) => {
      const type = definition.startsWith("CREATE TABLE") ? "table" : "index";
      return { type, name, change: "removed", definition };
    });
}

/** A database that was created manually, or restored from a dump, may have no `audit_migrations` table. */
async function readSchema(db: Database): Promise<[objects: SchemaObject[], applied: { name: string }[]]> {
  const objects = sql`SELECT type, name, sql AS definition FROM sqlite_master WHERE sql IS NOT NULL
    AND (type = 'trigger' OR lower(tbl_name) = 'audit_log' OR lower(name) IN ('audit_tokens', 'audit_folders', 'audit_erased')) ORDER BY name`;
  try {
    return await select<[SchemaObject, { name: string }]>(db, objects, sql`SELECT name FROM audit_migrations`);
  } catch (error) {
    if (!isD1Error(error, /no such (table|column)/)) throw error;
    return [(await select<[SchemaObject]>(db, objects))[0], []];
  }
}
