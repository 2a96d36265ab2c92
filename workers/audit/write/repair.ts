import sql, { type Sql } from "sql-template-tag";
import { createRowName } from "../../../sink/documents/fingerprints.ts";
import {
  COLUMN_NAMES,
  DETAIL_MAX_BYTES,
  fitsBytes,
  type KeyRange,
  type StoredRow,
  toRowContent,
} from "../../../sink/encoding/line.ts";
import { createAuditId } from "../../contract/ids.ts";
import { type Database, select } from "../database.ts";
import { splitIntoJsonLists } from "../json-lists.ts";
import { buildRangeConditions } from "../range.ts";
import { fromVisibleRows, type ReadScope } from "../read-scope.ts";
import { insertJsonRows, type NewRow } from "./bulk-insert.ts";
import type { Author, Change } from "./commit-service.ts";
import { findErasedIds } from "./erased-ids.ts";

const ACTION = "audit.repair";
/** This many characters of JSON fit in a detail, even when escaped as a JSON string. */
const CHUNK_LENGTH = 5000;

/** The repair of one id: insert the `witnessed` row, delete the `found` row, or both. */
export interface RowRepair {
  witnessed: StoredRow | null;
  found: StoredRow | null;
  /** The key range that contains `found`. */
  range: KeyRange;
  /** `found` is an erased row that reappeared, as after a restore, so its values must not be recorded. */
  wasErased?: boolean;
}

/** Returns the changes for `repairs`, to be committed together. The values of each deleted row are recorded. */
export async function buildRepairChanges(
  db: Database,
  scope: ReadScope,
  author: Author,
  repairs: RowRepair[],
): Promise<Change[]> {
  const restoredRows = repairs.flatMap(({ witnessed }) => (witnessed ? [witnessed] : []));
  const evidenceRows = (await markErasedRows(db, repairs)).flatMap((repair) => createEvidenceRows(repair, author));
  const foundIds = await readExactIds(db, scope, repairs);
  const restoredIds = new Set(restoredRows.map(([id]) => id));
  return [
    ...buildDeletions(scope, foundIds, restoredIds),
    ...buildInsertions(scope, [...restoredRows, ...evidenceRows]),
  ];
}

/** Returns the row's id as a finding or an amendment lists it. */
const getListedId = ([id]: StoredRow): string => createRowName(id, "").id;

/** Sets `wasErased` from `audit_erased`, since an erased row may reappear on a day whose amendments omit it. */
async function markErasedRows(db: Database, repairs: RowRepair[]): Promise<RowRepair[]> {
  const insertedIds = repairs.flatMap(({ witnessed, found }) => (found && !witnessed ? getListedId(found) : []));
  const erasedIds = await findErasedIds(db, insertedIds);
  return repairs.map((repair) =>
    repair.found && erasedIds.has(getListedId(repair.found)) ? { ...repair, wasErased: true } : repair,
  );
}

function buildDeletions(scope: ReadScope, ids: ExactId[], restoredIds: Set<string | null>): Change[] {
  const hasIdIn = (json: string): Sql =>
    sql`id IN (SELECT ifnull(value ->> 0, CAST(unhex(value ->> 1) AS TEXT)) FROM json_each(${json}))`;
  return splitIntoJsonLists(ids).map(({ json, items }) => {
    // The insertion's postcondition covers the ids of restored rows.
    const absentIds = items.filter(([id]) => !restoredIds.has(id));
    return {
      statement: sql`DELETE FROM audit_log WHERE ${hasIdIn(json)}`,
      event: { action: ACTION, detail: { falseRowsRemoved: items.length } },
      postcondition: sql`NOT EXISTS (SELECT 1 FROM ${fromVisibleRows(scope, [hasIdIn(JSON.stringify(absentIds))])})`,
    };
  });
}

function buildInsertions(scope: ReadScope, rows: NewRow[]): Change[] {
  const storedRow = fromVisibleRows(scope, [
    sql`id = value ->> 0 AND at = ifnull(value ->> 1, at) AND actor = value ->> 2 AND action = value ->> 3 AND folder IS value ->> 4
        AND target IS value ->> 5 AND occurred_at IS value ->> 6 AND via IS value ->> 7 AND detail IS value ->> 8`,
  ]);
  return splitIntoJsonLists(rows).map(({ json, items }) => ({
    statement: insertJsonRows(json),
    event: { action: ACTION, detail: summarizeRestoredRows(items) },
    postcondition: sql`NOT EXISTS (SELECT 1 FROM json_each(${json}) WHERE NOT EXISTS (SELECT 1 FROM ${storedRow}))`,
  }));
}

function summarizeRestoredRows(rows: NewRow[]): Record<string, unknown> {
  const times = rows.flatMap(([, at]) => (at ? createRowName("", at).at.toWellFormed() : [])).sort();
  return { rowsPutBack: times.length, ...(times.length > 0 && { oldest: times[0], newest: times.at(-1) }) };
}

/** Returns the audit rows that record `found`: every column of an inserted row, or else the changed columns. */
function createEvidenceRows({ witnessed, found, wasErased }: RowRepair, { actor, via = null }: Author): NewRow[] {
  if (!found) return [];
  const [expected, actual] = [witnessed && toRowContent(witnessed), toRowContent(found)];
  const falseValues = Object.fromEntries(
    COLUMN_NAMES.flatMap((column) => (expected?.[column] === actual[column] ? [] : [[column, actual[column]]])),
  );
  const change = !expected ? "inserted" : expected.at === actual.at ? "altered" : "moved";
  const details = splitDetail(JSON.stringify(wasErased ? { change, wasErased } : { change, falseValues }));
  const target = getListedId(found).toWellFormed();
  return details.map((detail) => [createAuditId(), null, actor, ACTION, null, target, null, via, detail]);
}

/** Returns `json` if it fits in one detail, or else numbered details that each contain a chunk of it. */
function splitDetail(json: string): string[] {
  if (fitsBytes(json, DETAIL_MAX_BYTES)) return [json];
  const chunkCount = Math.ceil(json.length / CHUNK_LENGTH);
  return Array.from({ length: chunkCount }, (_, index) => {
    const text = json.slice(index * CHUNK_LENGTH, (index + 1) * CHUNK_LENGTH);
    return JSON.stringify({ piece: index + 1, pieces: chunkCount, text });
  });
}

type ExactId = [text: string] | [text: null, hex: string];

/** Returns the ids of the `found` rows. D1 returns invalid UTF-8 as U+FFFD, so such an id is read again as bytes. */
async function readExactIds(db: Database, scope: ReadScope, repairs: RowRepair[]): Promise<ExactId[]> {
  const ids = repairs.flatMap(({ found, range }) => (found ? { id: found[0], at: found[1], range } : []));
  const ambiguousRows = ids.filter(({ id }) => id.includes("\ufffd"));
  const exactIds = ids.flatMap(({ id }): ExactId[] => (id.includes("\ufffd") ? [] : [[id]]));
  for (const range of new Set(ambiguousRows.map((row) => row.range))) {
    const [rows] = await select<[{ id: string; at: string; hex: string }]>(
      db,
      sql`SELECT id, at, hex(id) AS hex FROM ${fromVisibleRows(scope, [...buildRangeConditions(range), sql`id GLOB '*[^ -~]*'`])} LIMIT 10000`,
    );
    for (const { id, at, hex } of rows)
      if (ambiguousRows.some((row) => row.id === id && row.at === at)) exactIds.push([null, hex]);
  }
  return exactIds;
}
