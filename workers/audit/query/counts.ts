import sql, { raw } from "sql-template-tag";
import { toUtf8 } from "../../../sink/encoding/bytes.ts";
import { COLUMN_NAMES, FIELD_MAX_BYTES } from "../../../sink/encoding/line.ts";
import { toWindow } from "../../contract/fields.ts";
import { COUNTS_MAX_VALUES } from "../../contract/limits.ts";
import { checkQuery } from "../../contract/query.ts";
import { type Counts, type CountsQuery, CountsQuerySchema } from "../../contract/reads.ts";
import { type Database, select } from "../database.ts";
import type { ReadScope } from "../read-scope.ts";
import { type Candidates, readMatches } from "./matches.ts";
import { splitScanRanges } from "./scan-ranges.ts";

interface Group {
  /** The value in an encoding that has the same sort order in JavaScript as in SQLite. */
  key: string;
  value: string | null;
  rows: number;
}

type CountedBy = CountsQuery["by"];

/** The column to group by, and the length of the prefix that is used. A malformed value can have any length. */
const GROUPED_BY = {
  action: { column: "action", maxLength: FIELD_MAX_BYTES },
  actor: { column: "actor", maxLength: FIELD_MAX_BYTES },
  folder: { column: "folder", maxLength: FIELD_MAX_BYTES },
  day: { column: "at", maxLength: 10 },
} as const;

/**
 * Counts the matching rows per value. It has the parameters and response of `GET /api/audit/counts`. If there are too
 * many values, it returns those that sort first, because only their counts are known to be complete.
 */
export async function countAudit(
  db: Database,
  scope: ReadScope,
  input: CountsQuery | URLSearchParams,
): Promise<Counts> {
  const query = checkQuery(CountsQuerySchema, input);
  let groups: Group[] = [];
  for await (const candidates of splitScanRanges(db, scope, { range: toWindow(query), filters: query })) {
    const batches = candidates.isMatch
      ? groupMatches(db, candidates, query.by)
      : [groupInSql(db, candidates, query.by)];
    for await (const batch of batches) groups = mergeGroups(groups, batch).slice(0, COUNTS_MAX_VALUES + 1);
  }
  const counts = groups.slice(0, COUNTS_MAX_VALUES).map(({ value, rows }) => ({ value, rows }));
  if (query.by !== "day") counts.sort((left, right) => right.rows - left.rows);
  return { counts, complete: groups.length <= COUNTS_MAX_VALUES };
}

async function groupInSql(db: Database, { range, buildFromClause }: Candidates, by: CountedBy): Promise<Group[]> {
  const { column, maxLength } = GROUPED_BY[by];
  // `substr` stops at a NUL, so it is applied only where it is needed.
  const value = raw(`iif(octet_length(${column}) > ${maxLength}, substr(${column}, 1, ${maxLength}), ${column})`);
  const [groups] = await select<[Group]>(
    db,
    sql`SELECT iif(value IS NULL, '', 'x' || lower(hex(value))) AS key, value, count(*) AS rows
        FROM (SELECT ${value} AS value FROM ${buildFromClause(range)})
        GROUP BY value ORDER BY value LIMIT ${COUNTS_MAX_VALUES + 1}`,
  );
  return groups;
}

async function* groupMatches(db: Database, candidates: Candidates, by: CountedBy): AsyncGenerator<Group[]> {
  const { column, maxLength } = GROUPED_BY[by];
  const columnIndex = COLUMN_NAMES.indexOf(column);
  for await (const matches of readMatches(db, candidates)) {
    const byValue = Map.groupBy(
      matches,
      ({ row }) => row[columnIndex]?.toString().slice(0, maxLength).toWellFormed() ?? null,
    );
    yield [...byValue].map(([value, { length }]) => ({
      key: value === null ? "" : `x${toUtf8(value).toHex()}`,
      value,
      rows: length,
    }));
  }
}

function mergeGroups(groups: Group[], newGroups: Group[]): Group[] {
  const byKey = new Map(groups.map((group) => [group.key, group]));
  for (const group of newGroups)
    byKey.set(group.key, { ...group, rows: group.rows + (byKey.get(group.key)?.rows ?? 0) });
  return [...byKey.values()].sort((left, right) => (left.key < right.key ? -1 : 1));
}
