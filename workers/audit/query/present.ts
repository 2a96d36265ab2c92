import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import type { StoredRow } from "../../../sink/encoding/line.ts";
import { findDetailProblem, isJsonObject, parseJsonForResponse } from "../../contract/json.ts";
import type { AuditRow } from "../../contract/reads.ts";

const EAGER_DETAIL_MAX_LENGTH = 1024;

/** Converts a stored row to its form in a response. */
export function presentRow([id, at, actor, action, folder, target, occurredAt, via, detail]: StoredRow): AuditRow {
  return { id, at, actor, action, folder, target, occurredAt, via, detail: presentDetail(detail) };
}

/**
 * `presentRow` for a row of a page. Parsed, a page's details can take ten times their length, which is more than a
 * Worker has. So a long `detail` is parsed when it is first read, and `JSON.stringify` does not retain it.
 */
export function presentRowLazily(storedRow: StoredRow): AuditRow {
  const text = storedRow[8];
  if (text === null || text.length <= EAGER_DETAIL_MAX_LENGTH) return presentRow(storedRow);
  const row = presentRow(storedRow.with(8, null) as StoredRow);
  let retained: { detail: AuditRow["detail"] } | undefined;
  const detailAccessor = {
    get() {
      retained ??= { detail: presentDetail(text) };
      return retained.detail;
    },
    set(detail: AuditRow["detail"]) {
      retained = { detail };
    },
  };
  function toJSON(): object {
    const isUnread = !retained && Object.getOwnPropertyDescriptor(row, "detail")?.get === detailAccessor.get;
    const readField = (name: string): unknown =>
      name === "detail" && isUnread ? presentDetail(text) : row[name as keyof AuditRow];
    return Object.fromEntries(Object.keys(row).map((name) => [name, readField(name)]));
  }
  return Object.defineProperties(row, { detail: detailAccessor, toJSON: { value: toJSON } });
}

/** Returns a `detail` that is not a valid object as text, so that a row from direct SQL cannot break its page. */
function presentDetail(text: string | null): AuditRow["detail"] {
  if (text === null) return null;
  const value = tryOrNull(() => parseJsonForResponse(text));
  return isJsonObject(value) && !findDetailProblem(value) ? value : text;
}
