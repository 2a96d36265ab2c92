export { DETAIL_MAX_BYTES, FIELD_MAX_BYTES } from "../../sink/encoding/line.ts";

export const BODY_MAX_BYTES = 10 * 1024 * 1024;
export const POST_MAX_ROWS = 1000;
export const DETAIL_MAX_DEPTH = 32;
export const PAGE_DEFAULT_ROWS = 100;
export const PAGE_MAX_ROWS = 1000;
export const FILTER_MAX_VALUES = 100;
export const FILTER_MAX_DETAILS = 10;
export const COUNTS_MAX_VALUES = 10_000;
export const READERS_MAX = 100;
/** A rule's readers are listed in the `detail` of its audit row. */
export const READERS_MAX_BYTES = 16_000;
export const OWNER_TOKEN_MIN_LENGTH = 32;
export const API_SECRET_MIN_LENGTH = 32;
export const ADOPTION_MAX_TOKENS = 100;

/** The response header with a filtered export's row count. */
export const EXPORT_ROWS_HEADER = "audit-rows";
/** Appended to an export that fails after its first row. It has no newline, and is invalid in every format. */
export const EXPORT_FAILED = 'EXPORT FAILED: this file is "incomplete';
