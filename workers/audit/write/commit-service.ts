import type { D1Result } from "@cloudflare/workers-types";
import type { Sql } from "sql-template-tag";
import { withRetries } from "../../../sink/storage/retry.ts";
import { AuditError } from "../../contract/errors.ts";
import type { AuditEvent, CheckedEvent, CheckedImportRow, Imported, Recorded } from "../../contract/events.ts";
import { createAuditId } from "../../contract/ids.ts";
import {
  acquireBinding,
  createAssertion,
  type Database,
  isD1Error,
  prepareStatement,
  select,
  translateD1Error,
} from "../database.ts";
import { ceilingForPerson } from "../read-scope.ts";
import {
  createIdConflictError,
  createNewRows,
  insertPayload,
  type NewRow,
  type Payload,
  selectConflict,
  selectTimes,
  splitIntoPayloads,
} from "./bulk-insert.ts";
import { type DetailOptions, UNREDACTED } from "./detail.ts";
import { insertAuditRow } from "./rows.ts";

/** The author of a change, as recorded in its audit row. */
export interface Author {
  actor: string;
  via?: string | null | undefined;
}

/** A write statement and the audit event that records it, which are always committed together. */
export interface Change {
  statement: Sql;
  /** Additional writes that the same audit row records. */
  relatedStatements?: Sql[];
  event: Omit<AuditEvent, "actor">;
  /** The postcondition of the change. It is asserted because a trigger can drop or undo a write without an error. */
  postcondition: Sql;
}

/** Pairs a statement with its audit row, which is unredacted, and is inserted only if the statement changed a row. */
export const withAuditRow = (
  { statement, event }: Omit<Change, "postcondition">,
  { actor, via }: Author,
): [Sql, Sql] => [statement, insertAuditRow({ ...event, actor }, { ...UNREDACTED, via, onlyIfChanged: true })];

const TRIGGER_HINT = "Look for a trigger on the log's table.";
/** Ids are unique across the log, so the lookup of a resent id is not restricted by a scope. */
const WHOLE_LOG = ceilingForPerson("owner");

/** The only code that writes to D1. Each call is one atomic batch. */
export class CommitService {
  readonly #db: Database;
  readonly #author: Author;
  readonly #getDetailOptions: () => DetailOptions;

  /** `getDetailOptions` is called only for events, so that a configuration error cannot block a token's revocation. */
  constructor(db: Database, author: Author, getDetailOptions: () => DetailOptions = () => ({})) {
    this.#getDetailOptions = getDetailOptions;
    this.#db = db;
    this.#author = author;
  }

  /** Commits `changes`, each with its audit row. Returns the number of rows that they changed. */
  async commit(...changes: Change[]): Promise<number> {
    const changesWithIds = changes.map((change) => ({ ...change, event: { ...change.event, id: createAuditId() } }));
    const auditIds = changesWithIds.map(({ event }) => event.id);
    const results = await this.#runBatch([
      ...changesWithIds.flatMap((change) => withAuditRow(change, this.#author)),
      ...changes.flatMap(({ relatedStatements = [] }) => relatedStatements),
      ...changes.map(({ postcondition }) => createAssertion(postcondition)),
      selectTimes(WHOLE_LOG, auditIds),
    ]);
    const times = parseStoredTimes(results.at(-1) as D1Result);
    if (times.some((at, index) => at === null && results[2 * index]?.meta.changes))
      throw new AuditError(
        "internal",
        `The change was made, but the database did not store its audit row. ${TRIGGER_HINT}`,
      );
    return countChangedRows(results.slice(0, 2 * changes.length));
  }

  /** Appends `events`, which need no separate audit row. */
  async append(events: CheckedEvent[]): Promise<Recorded> {
    const { rows } = await this.#insertRows(
      createNewRows(events, this.#author.via ?? null, this.#getDetailOptions()),
      (payload) => [insertPayload(WHOLE_LOG, payload)],
    );
    return { rows };
  }

  /** Stores rows with past timestamps, and an `audit.import` row for each payload. */
  async import(importRows: CheckedImportRow[]): Promise<Imported> {
    const { rows, results } = await this.#insertRows(
      createNewRows(importRows, null, this.#getDetailOptions()),
      (payload) => {
        const times = payload.items.map(([, at]) => at).sort();
        const detail = { rowsSent: times.length, oldest: times[0], newest: times.at(-1) };
        return withAuditRow(
          { statement: insertPayload(WHOLE_LOG, payload), event: { action: "audit.import", detail } },
          this.#author,
        );
      },
    );
    return { rows, added: countChangedRows(results) };
  }

  /** Every row already has its id, so a batch with an unknown outcome is safe to retry. */
  async #insertRows(
    rows: NewRow[],
    buildStatements: (payload: Payload) => Sql[],
  ): Promise<Recorded & { results: D1Result[] }> {
    const payloads = splitIntoPayloads(rows);
    const ids = rows.map(([id]) => id);
    const statements = [...payloads.flatMap(buildStatements), selectTimes(WHOLE_LOG, ids)];
    try {
      const results = await withRetries(() => this.#runBatch(statements));
      return { rows: confirmStoredRows(rows, results.pop() as D1Result), results };
    } catch (error) {
      if (!isD1Error(error, /UNIQUE constraint failed: audit_log\.(id|at)/)) throw error;
      const conflicts = await select<{ id: string }[]>(
        this.#db,
        ...payloads.map((payload) => selectConflict(WHOLE_LOG, payload)),
      );
      throw createIdConflictError(conflicts.flat()[0]?.id);
    }
  }

  async #runBatch(statements: Sql[]): Promise<D1Result[]> {
    const d1 = acquireBinding(this.#db);
    try {
      return await d1.batch(statements.map((statement) => prepareStatement(d1, statement)));
    } catch (error) {
      throw translateD1Error(error);
    }
  }
}

/** `results` alternates between changes and their audit rows, and only the changes are counted. */
const countChangedRows = (results: D1Result[]): number =>
  results.reduce((sum, result, index) => sum + (index % 2 === 0 ? result.meta.changes : 0), 0);

const parseStoredTimes = ({ results }: D1Result): (string | null)[] =>
  JSON.parse((results[0] as { times: string }).times);

/** Returns each row's stored `at`, and throws if one is missing: a trigger can drop an insert without an error. */
function confirmStoredRows(rows: NewRow[], result: D1Result): Recorded["rows"] {
  const stored = parseStoredTimes(result);
  return rows.map(([id], index) => {
    const at = stored[index];
    if (typeof at !== "string")
      throw new AuditError("internal", `The database accepted a row and did not store it. ${TRIGGER_HINT}`);
    return { id, at };
  });
}
