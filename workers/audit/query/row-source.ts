import sql from "sql-template-tag";
import { toUtf8 } from "../../../sink/encoding/bytes.ts";
import { addSlack, type RowSource } from "../../../sink/segments/row-source.ts";
import type { Segment } from "../../../sink/segments/segment.ts";
import { type Database, isD1Error, select } from "../database.ts";
import { ASCENDING, buildRangeConditions } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";
import { countAudit } from "./counts.ts";
import { RESULT_TOO_LARGE, readPages, selectLines } from "./pages.ts";
import { readRowsByIds } from "./probes.ts";

/** Returns the live log as a source of rows to verify. */
export function createDatabaseSource(db: Database, scope: ReadScope): RowSource {
  const selectIfSmall = ({ range, size }: Segment) => {
    const { rows, bytes } = addSlack(size);
    return sql`SELECT CASE WHEN lines IS NULL THEN '' WHEN count <= ${rows} AND octet_length(lines) <= ${bytes} THEN lines END AS lines
        FROM (${selectLines(sql`${fromVisibleRows(scope, buildRangeConditions(range))} ${ASCENDING}`, rows + 1)})`;
  };
  return {
    kind: "live",
    concurrency: 4,
    getAvailability: async () => "available",
    findRows: (ids) => readRowsByIds(db, scope, ids),
    countRowsByDay: () => countAudit(db, scope, { by: "day" }),
    async *readSegment({ range, size }) {
      for await (const page of readPages(db, scope, range, { expected: size })) yield* page.chunks;
    },
    async readBatch(segments) {
      try {
        const results = await select<{ lines: string | null }[]>(db, ...segments.map(selectIfSmall));
        return results.flat().map(({ lines }) => (lines === null ? null : toUtf8(lines)));
      } catch (error) {
        if (isD1Error(error, RESULT_TOO_LARGE)) return segments.map(() => null);
        throw error;
      }
    },
  };
}
