import { DatabaseSync } from "node:sqlite";
import { setImmediate } from "node:timers/promises";

/** D1's documented limits. `length` is the size of one value or row, in bytes, where workerd allows more. */
const D1_LIMITS = {
  length: 2_000_000,
  sqlLength: 100_000,
  column: 100,
  exprDepth: 100,
  compoundSelect: 5,
  likePatternLength: 50,
  variableNumber: 100,
};

const RESULT_CODES = { 1: "ERROR", 13: "FULL", 18: "TOOBIG", 19: "CONSTRAINT", 20: "MISMATCH" };
const CONSTRAINT_CODES = { 1: "CHECK", 5: "NOTNULL", 6: "PRIMARYKEY", 7: "TRIGGER", 8: "UNIQUE", 12: "DATATYPE" };

function toD1Error(error) {
  if (error.errcode === undefined) return error;
  const code = `SQLITE_${RESULT_CODES[error.errcode & 0xff] ?? error.errcode}`;
  const constraint = code === "SQLITE_CONSTRAINT" && CONSTRAINT_CODES[error.errcode >> 8];
  const message = `${error.message}: ${code}${constraint ? ` (extended: ${code}_${constraint})` : ""}`;
  return new Error(`D1_ERROR: ${message}`, { cause: new Error(message) });
}

function toParameter(value) {
  if (typeof value === "boolean") return Number(value);
  if (value === null || typeof value === "number" || typeof value === "string" || ArrayBuffer.isView(value))
    return value;
  throw new Error(`D1_TYPE_ERROR: Type '${typeof value}' not supported for value '${value}'`);
}

/** D1 returns a plain object, with each blob as an array of numbers. */
function toD1Row(sqliteRow) {
  const row = { ...sqliteRow };
  for (const column in row) if (row[column] instanceof Uint8Array) row[column] = [...row[column]];
  return row;
}

/**
 * The subset of D1Database that the product uses, on node:sqlite. stores.test.ts compares it with workerd's.
 * `meta` has no `rows_read`, and its `rows_written` excludes index entries.
 */
export class SqliteDatabase {
  #sqlite = new DatabaseSync(":memory:", { limits: D1_LIMITS });

  prepare(statement, params = []) {
    const prepared = {
      statement,
      params,
      bind: (...values) => this.prepare(statement, values.map(toParameter)),
      all: async () => (await this.batch([prepared]))[0],
    };
    return prepared;
  }

  /** Runs `statements` in one transaction. */
  async batch(statements) {
    // A real call yields to the event loop, so concurrent invocations interleave.
    await setImmediate();
    this.#sqlite.exec("BEGIN");
    try {
      const results = statements.map((statement) => this.#execute(statement));
      this.#sqlite.exec("COMMIT");
      return results;
    } catch (error) {
      if (this.#sqlite.isTransaction) this.#sqlite.exec("ROLLBACK");
      throw toD1Error(error);
    }
  }

  close() {
    this.#sqlite.close();
  }

  /** As in D1, the text may contain several statements. The last one takes `params` and gives the results. */
  #execute({ statement, params }) {
    const initialChanges = this.#getTotalChanges();
    for (let remainingSql = statement; ;) {
      using compiled = this.#sqlite.prepare(remainingSql);
      remainingSql = remainingSql.slice(compiled.sourceSQL.length);
      if (remainingSql.trim() !== "") {
        compiled.all();
        continue;
      }
      const results = compiled.all(...params).map(toD1Row);
      const changes = this.#getTotalChanges() - initialChanges;
      return { success: true, results, meta: { changes, rows_written: changes } };
    }
  }

  #getTotalChanges() {
    using compiled = this.#sqlite.prepare("SELECT total_changes() AS count");
    return compiled.get().count;
  }
}
