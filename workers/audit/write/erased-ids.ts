import sql, { type Sql } from "sql-template-tag";
import type { RowName } from "../../../sink/documents/finding.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import { type Database, select } from "../database.ts";
import { splitIntoJsonLists } from "../json-lists.ts";

// `audit_erased` indexes the ids in the signed erasure amendments, so that a replayed request does not store an erased
// row again. SQL can edit it, so it never justifies a deletion or suppresses a finding.

export const insertErasedIds = (day: Day, rows: RowName[]): Sql[] =>
  splitIntoJsonLists(rows.map(({ id, at }) => [id, at])).map(
    ({ json }) => sql`INSERT OR IGNORE INTO audit_erased (id, at, day)
                      SELECT value ->> 0, value ->> 1, ${day} FROM json_each(${json})`,
  );

/** A scalar subquery: the `at` that the erased row `id` had, or NULL if no such row was erased. */
export const selectErasedTime = (id: Sql): Sql =>
  sql`(SELECT erased.at FROM audit_erased AS erased WHERE erased.id = ${id})`;

/** Returns those of `ids` that belong to erased rows. */
export async function findErasedIds(db: Database, ids: string[]): Promise<Set<string>> {
  const queries = splitIntoJsonLists(ids).map(
    ({ json }) => sql`SELECT id FROM audit_erased WHERE id IN (SELECT value FROM json_each(${json}))`,
  );
  const results = queries.length > 0 ? await select<{ id: string }[]>(db, ...queries) : [];
  return new Set(results.flat().map(({ id }) => id));
}

export async function countErasedIdsByDay(db: Database): Promise<Map<Day, number>> {
  const [counts] = await select<[{ day: Day; idCount: number }]>(
    db,
    sql`SELECT day, count(*) AS idCount FROM audit_erased GROUP BY day`,
  );
  return new Map(counts.map(({ day, idCount }) => [day, idCount]));
}
