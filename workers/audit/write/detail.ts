import type { Detail } from "../../contract/events.ts";
import { cleanDetail } from "../../contract/redact/clean-detail.ts";
import type { NameLists } from "../../contract/redact/names.ts";
import { redactTarget, type TargetRow } from "../../contract/redact/target.ts";

/** The host's names to always redact and always keep. */
export interface DetailOptions extends NameLists {}

const VERBATIM = Symbol("verbatim");

/** For the log's own rows, which the witness reads back. The library does not export it. */
export const UNREDACTED: DetailOptions & { [VERBATIM]: true } = { [VERBATIM]: true };

/** Returns the `target` to store, with its unambiguous secrets redacted. */
export const getStoredTarget = (row: TargetRow, options: DetailOptions): string | null =>
  VERBATIM in options ? (row.target ?? null) : redactTarget(row, options);

/** Returns the `detail` text to store, with its secrets redacted. */
export function serializeDetail(
  detail: Detail | null | undefined,
  options: DetailOptions = {},
  field = "detail",
): string | null {
  if (!detail) return null;
  return VERBATIM in options ? detail.text : cleanDetail(detail, options, field).text;
}
