import sql, { type Sql } from "sql-template-tag";
import { createRowName } from "../../../sink/documents/fingerprints.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import { ID_PATTERN, type KeyRange, type RowKey } from "../../../sink/encoding/line.ts";
import { splitIntoJsonLists } from "../json-lists.ts";
import { bindKeyText, buildRangeConditions, joinConditions } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";
import type { Change } from "./commit-service.ts";
import { insertErasedIds } from "./erased-ids.ts";

// The witness's only DELETEs. Each stays within one sealed part.

const deleteWhere = (conditions: Sql[]): Sql => sql`DELETE FROM audit_log WHERE ${joinConditions(conditions)}`;

const hasNoRowWhere = (scope: ReadScope, conditions: Sql[]): Sql =>
  sql`NOT EXISTS (SELECT 1 FROM ${fromVisibleRows(scope, conditions)})`;

/** Deletes all rows of a part, for retention. */
export const removePart = (scope: ReadScope, range: KeyRange, event: Change["event"]): Change => ({
  statement: deleteWhere(buildRangeConditions(range)),
  event,
  postcondition: hasNoRowWhere(scope, buildRangeConditions(range)),
});

/** Deletes the rows of a part that have `keys`, and records their ids as erased. */
export function removeErasedRows(
  scope: ReadScope,
  { day, range }: { day: Day; range: KeyRange },
  keys: RowKey[],
  event: Change["event"],
): Change[] {
  const { valid = [], malformed = [] } = Object.groupBy(keys, ([, id]) =>
    ID_PATTERN.test(id) ? "valid" : "malformed",
  );
  const groups = [
    ...splitIntoJsonLists(valid).map(({ items, json }) => ({
      groupKeys: items,
      hasId: sql`id IN (SELECT value ->> 1 FROM json_each(${json}))`,
    })),
    // JSON cannot represent an id that is not valid UTF-8.
    ...malformed.map((key) => ({ groupKeys: [key], hasId: sql`id = ${bindKeyText(key[1])}` })),
  ];
  return groups.map(({ groupKeys, hasId }) => ({
    statement: deleteWhere([hasId, ...buildRangeConditions(range)]),
    relatedStatements: insertErasedIds(
      day,
      groupKeys.map(([at, id]) => createRowName(id, at)),
    ),
    event,
    postcondition: hasNoRowWhere(scope, [hasId, ...buildRangeConditions(range)]),
  }));
}
