import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { applyMigrations } from "../../cli/migrations.ts";

// Helpers for the tests of the frozen logs. test/fixtures/README.md describes each day.

export const getMarchDay = (date) => `2025-03-${String(date).padStart(2, "0")}`;
export const getMarchTime = (date, time) => `${getMarchDay(date)}T${time}.000Z`;

/** Returns a Map from each file's relative path to its bytes. */
export function readBucketDirectory(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => join(entry.parentPath, entry.name));
  return new Map(paths.map((path) => [relative(directory, path), readFileSync(path)]));
}

/** Replaces the empty log with the fixture in `directory`, and applies the newer migrations. */
export async function loadFixture(log, directory, secrets) {
  const tables = await log.runSql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'audit_*'");
  await log.runSql(tables.map(({ name }) => `DROP TABLE ${name}`).join(";"));
  await log.runSql(readFileSync(`${directory}/database.sql`, "utf8").trim());
  await applyMigrations(log);
  for (const bucket of readdirSync(directory).filter((name) => name === "sink" || name === "copies"))
    await Promise.all(
      [...readBucketDirectory(join(directory, bucket))].map(([key, bytes]) => log[bucket].put(key, bytes)),
    );
  await log.configureWitness({ WITNESS_SINCE: getMarchDay(2), ...secrets });
}
