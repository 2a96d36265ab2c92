import { fitsBytes } from "../../../sink/encoding/line.ts";
import { AuditError } from "../errors.ts";
import type { Detail } from "../events.ts";
import { parseJson, stringifyJson } from "../json.ts";
import { DETAIL_MAX_BYTES } from "../limits.ts";
import { hasListedName, redact } from "../redact.ts";
import { checkNames, type NameLists } from "./names.ts";

// Converts a validated `detail` to its stored text, for both the Worker and the import command.

/**
 * Secrets that every release redacts. A moved row was redacted when it was first stored, and changing it would change
 * its log's digest. It is redacted again only if it matches one of these, which means that plain SQL wrote it. Never
 * extend this list.
 */
const NEVER_STORED = [
  /(?:pass(?:word|wd|phrase)|secret|(?:access|refresh|auth|session)[_-]?token|(?:api|private|access)[_-]?key|authorization|cookie)"\s*:\s*"(?!\[redacted\]"|")/i,
  /"token"\s*:\s*"[\w-]{0,64}\d/,
  /[?&" ](?:password|secret|token|access_token|api_key)=(?!null|true|false|undefined)\w/,
  /[" ]Bearer [\w-]{0,64}\d|spa_[\w-]{43}|[" ]eyJ[\w-]{8,}\.[\w-]{2,}\.|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----/,
  /:\/\/[\w.-]{1,64}:[A-Za-z][\w.-]{0,64}@/,
];

/** In JSON text, line breaks occur only between tokens. */
const LINE_BREAKS = /[\r\n][\r\n\t ]*/g;

export interface CleanDetail {
  value: Record<string, unknown>;
  text: string;
  wasRedacted: boolean;
}

export function cleanDetail(detail: Detail, options: NameLists, field = "detail"): CleanDetail {
  const { text, movedAs } = detail;
  const input = detail.value ?? (parseJson(text) as Record<string, unknown>);
  const alwaysKeep = [...checkNames(options.alwaysKeep ?? [], "alwaysKeep"), ...(detail.alwaysKeep ?? [])];
  const names = { alwaysRedact: options.alwaysRedact, alwaysKeep };
  const isExempt =
    movedAs === "own row" ||
    (movedAs === "event" && !NEVER_STORED.some((pattern) => pattern.test(text)) && !hasListedName(input, names));
  const value = isExempt ? input : redact(input, names);
  if (value === input) {
    // `wrangler d1 export` corrupts a value that has both a literal and an escaped line break. Line breaks are kept
    // only to preserve a moved row's digest, and only if `text` has no escaped one.
    const keepsLineBreaks = movedAs !== undefined && !/\\[nr]/.test(text);
    return { value, text: keepsLineBreaks ? text : text.replace(LINE_BREAKS, ""), wasRedacted: false };
  }
  const redactedText = stringifyJson(value);
  if (fitsBytes(redactedText, DETAIL_MAX_BYTES)) return { value, text: redactedText, wasRedacted: true };
  const message = `${field} must be at most ${DETAIL_MAX_BYTES} bytes once its secrets are redacted.`;
  throw new AuditError("invalid_field", message, { field });
}
