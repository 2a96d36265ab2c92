import { tryOrNull } from "../../../sink/encoding/bytes.ts";

// The form in which `search` and `mentions` compare text.

/** Maximum levels of encoding that are removed, such as JSON in a URL in a JSON string. */
const MAX_DEPTH = 6;
const JSON_START = /\{\s*"|\[[\s\d,.]*["{[]|^\s*"/;
/** A string where JSON allows one. It may be unterminated, since hosts truncate long payloads. */
const STRING_LITERAL = /"(?<=(?:^|[{[,:])\s*")([^"\\]*(?:\\.[^"\\]*)*)(?:"|\\?$)/s;
const JSON_ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
/** Outside JSON, only these are decoded: the `\n` in `C:\new` is no escape. */
const UNAMBIGUOUS_ESCAPE = /\\(?:u[\da-fA-F]{4}|\/)/g;
/** One character in percent-encoded UTF-8. */
const PERCENT_ESCAPE = /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}/gi;

const parseEscape = (escapeSequence: string): string => JSON.parse(`"${escapeSequence}"`);

/** Returns `text` in NFC with letter case removed. The round trip through upper case maps `ß` to `ss`. */
export function foldCase(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  const lowerCase = text.normalize().toLowerCase().toUpperCase().toLowerCase();
  // Lower-casing gives a final sigma at a word's end, and `i` with a combining dot for `İ`.
  return lowerCase.replaceAll("ς", "σ").replaceAll("i\u0307", "i").normalize();
}

/** Applies `decodeString` to the unescaped content of each string in `json`, and `decodeOther` to the text between. */
export function mapJsonStrings(
  json: string,
  decodeString: (value: string) => string = (value) => value,
  decodeOther: (text: string) => string = (text) => text,
): string {
  return json
    .split(STRING_LITERAL)
    .map((part, index) =>
      index % 2 === 0 ? decodeOther(part) : `"${decodeString(part.replace(JSON_ESCAPE, parseEscape))}"`,
    )
    .join("");
}

/** Returns `text` with the escapes of any JSON in it decoded, at every level, and optionally its percent-encoding. */
export function decodeText(text: string, decodesPercent: boolean, depth = 0): string {
  if (depth > MAX_DEPTH || !(text.includes("\\") || (decodesPercent && text.includes("%")))) return text;
  const decodeInner = (inner: string): string => decodeText(inner, decodesPercent, depth + 1);
  const decodePlainText = (plain: string): string => {
    const unescaped = plain.replace(UNAMBIGUOUS_ESCAPE, parseEscape);
    const decoded = decodesPercent
      ? decodeFormSpaces(unescaped).replace(PERCENT_ESCAPE, decodePercentEscape)
      : unescaped;
    return decoded === plain ? plain : decodeInner(decoded);
  };
  const jsonStart = text.search(JSON_START);
  if (jsonStart < 0) return decodePlainText(text);
  return (
    decodePlainText(text.slice(0, jsonStart)) + mapJsonStrings(text.slice(jsonStart), decodeInner, decodePlainText)
  );
}

/** In a percent-encoded parameter value a plus is a space, because the encoder writes a real one as `%2B`. */
const decodeFormSpaces = (text: string): string =>
  text.replace(/=[^\s&=]+/g, (value) => (value.search(PERCENT_ESCAPE) < 0 ? value : value.replaceAll("+", " ")));

const decodePercentEscape = (escapeSequence: string): string =>
  tryOrNull(() => decodeURIComponent(escapeSequence)) ?? escapeSequence;
