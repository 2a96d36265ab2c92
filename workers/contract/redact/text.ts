import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { isLabelled, type NameClassifier, type NameInfo, type NameKind } from "./names.ts";
import { redactShapes } from "./shapes.ts";
import { isSecret, isStatusWord, mayBeSecret, REDACTED } from "./values.ts";

// Redacts name-value pairs in text that is not JSON. Each rule runs in linear time.

/** The characters of a name, in any script. */
const LETTER = String.raw`\w\u00c0-\u1fff\u3040-\ud7ff`;
const NAME_CHARACTER = String.raw`[${LETTER}.%[\]-]`;
const SPACED_NAME = "(?:API|[Aa]pi|[Aa]ccess|[Ss]ecret) [Kk]ey|[Mm]ot de passe|كلمة المرور";
/** `://` ends a URL scheme and is no separator, unless it follows `password` or a quote. */
const SEPARATOR = /=>|->|:=|=(?!=)|：|:(?!\/\/(?<!(?:word|["']):\/\/))/.source;

/** The syntaxes of a name-value pair. Each match ends where the value starts. */
const PAIR_PREFIXES = {
  /** `a=1`, `a: 1`, `"a" => 1` and `user[a]=1`, as in URLs, forms, headers, YAML and printed objects. */
  separator: new RegExp(
    String.raw`(?<!${NAME_CHARACTER})(${SPACED_NAME}|${NAME_CHARACTER}{2,})(?:\\{0,7}["'\x60]\]?)?[ \t]{0,40}(?:${SEPARATOR})[ \t]{0,40}`,
  ),
  option: /(?<!\S)--?([\w-]{2,64}) (?!-)/,
  xml: new RegExp(String.raw`<(?:\w{1,30}:)?([${LETTER}.-]{2,64})(?: [^<>]{0,200}[^/<>])?>(?:<!\[CDATA\[)?`),
  multipart: /\bname="([^"\r\n]{1,128})"\r?\n\r?\n/,
};
const PAIR_PREFIX = new RegExp(
  [PAIR_PREFIXES.multipart, PAIR_PREFIXES.separator, PAIR_PREFIXES.option, PAIR_PREFIXES.xml]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** An opening quote, which may be escaped, or follow a prefix such as `b` or `crypt(`. */
const OPENING_QUOTE = /(?:[bENu]|\w{1,20}\()?(\\{0,7}["'`])/y;
const INSIDE_QUOTES: Record<string, RegExp> = {
  '"': /(?:[^"\\]|\\[\s\S]?)*/y,
  "'": /(?:[^'\\]|''|\\[\s\S]?)*/y,
  "`": /[^`]*/y,
};
const INSIDE_ESCAPED_QUOTES = /(?:[^\\]|\\(?!\\{0,6}["'`](?!\w)))*/y;
/** Trailing quotes and brackets belong to the enclosing text, not to the value. */
const NOT_AFTER_CLOSING = String.raw`(?<!["'>)}\]]|["')][./])`;
/** A separator ends an unquoted value unless the word continues after it, as a password may. */
const UNQUOTED = new RegExp(
  String.raw`(?:[^\s&;,<，；。]|<(?!/[\w:]{1,64}>)|[&;,]["'<>)}&;,]{0,3}(?=[\w!@#$%^*])(?!${NAME_CHARACTER}{1,128} ?[=:]))*${NOT_AFTER_CLOSING}`,
  "y",
);
const ARGUMENT = new RegExp(String.raw`\S*(?<![;,])${NOT_AFTER_CLOSING}`, "y");
/** In `a('b')c`, the quotes are part of one word. */
const QUOTE_IN_WORD = /["'`]\)?\w/y;
const REST_OF_LINE = /[^\r\n]*/y;
const XML_TEXT = /(?:(?!\]\]>|<\/|<\w{1,64}[ >])[\s\S])*/y;

function matchAt(sticky: RegExp, text: string, index: number): RegExpExecArray | null {
  sticky.lastIndex = index;
  return sticky.exec(text);
}

const readAt = (sticky: RegExp, text: string, index: number): string => matchAt(sticky, text, index)?.[0] ?? "";

/** A complete string or a bracket. */
const JSON_TOKEN = /"[^"\\]*(?:\\[\s\S][^"\\]*)*(?:"|\\?$)|[[\]{}]/g;

/** Returns the offset after the bracket that closes the one at `start`, or `text.length` if there is none. */
export function findBracketEnd(text: string, start: number): number {
  let depth = 0;
  for (let token = matchAt(JSON_TOKEN, text, start); token; token = JSON_TOKEN.exec(text)) {
    if (token[0][0] !== '"') depth += "[{".includes(token[0]) ? 1 : -1;
    if (depth === 0) return JSON_TOKEN.lastIndex;
  }
  return text.length;
}

interface Value {
  start: number;
  text: string;
  isQuoted?: boolean;
}

const INDENT = /(?<=(?:^|\n)([ \t-]{0,40})["']?)/y;
/** What YAML allows between a colon and the end of its line: a block scalar indicator and a comment. */
const BEFORE_BLOCK = /(?<=:[ \t]{0,40})((?:[!&]\S{1,40} )?[|>][\d+-]{0,2})?[ \t]{0,40}(?:# .{0,200})?(?=\r?\n)/y;
const NEXT_LINE = /\s*\n([ \t]*)(- )?(\S.*)/y;
const MEMBER = /^["']?[\w.-]{1,128}["']?:(?!\S)/;

/**
 * Reads a YAML value from the lines below its name. Returns null for a mapping, whose members are classified
 * separately.
 */
function readBlockValue(text: string, nameStart: number, afterColon: number, name: NameInfo): Value | null {
  const head = matchAt(BEFORE_BLOCK, text, afterColon);
  if (!head) return null;
  const indent = matchAt(INDENT, text, nameStart)?.[1];
  if (indent === undefined && !head[1] && !name.isUnambiguous) return null;
  let [start, end] = [0, afterColon + head[0].length];
  for (let line = matchAt(NEXT_LINE, text, end); line; line = matchAt(NEXT_LINE, text, end)) {
    const [matchedLine, spaces = "", dash, content = ""] = line;
    // A sequence's dashes may have the same indentation as its name.
    if (spaces.length + (dash ? 1 : 0) <= (indent?.length ?? 0) || (!head[1] && MEMBER.test(content))) break;
    end += matchedLine.length;
    start ||= end - content.length;
  }
  return start ? { start, text: text.slice(start, end), isQuoted: true } : null;
}

/** Reads the value that follows a match of `PAIR_PREFIX`. */
function readPairValue(text: string, match: RegExpExecArray, name: NameInfo): Value {
  const { 0: prefix, 1: multipart, 3: option, 4: xml, index } = match;
  const start = index + prefix.length;
  if (xml ?? multipart) return { start, text: readAt(xml ? XML_TEXT : REST_OF_LINE, text, start), isQuoted: true };
  const blockValue = readBlockValue(text, index, start, name);
  if (blockValue) return blockValue;
  let end = /^(?:\[|\$?\{)/.test(text.slice(start, start + 2)) ? findBracketEnd(text, start) : start;
  const [opening, quote = ""] = matchAt(OPENING_QUOTE, text, start) ?? [];
  if (opening) {
    const inside = start + opening.length;
    const quoted = readAt(INSIDE_QUOTES[quote] ?? INSIDE_ESCAPED_QUOTES, text, inside);
    end = inside + quoted.length;
    if (!matchAt(QUOTE_IN_WORD, text, end)) return { start: inside, text: quoted, isQuoted: true };
  }
  return { start, text: text.slice(start, end) + readAt(option ? ARGUMENT : UNQUOTED, text, end) };
}

const IN_RESOURCE_ID = /(?<=\b[au]rn:\S{0,200})/y;
const IN_SENTENCE = /(?<=[a-z] )/iy;
const OPENS_CLAUSE = /^(?:the|an?|this|that|it|its|we|you|your|please|user|account|email|link|request|see|try|use)$/i;
const AFTER_FAILURE =
  /(?<=(?:could not|couldn't|cannot|can't|failed to|unable to|error) (?:[a-z]{1,20} ){1,3})(?<!(?:with|using|and) )/iy;
/** These words introduce a password's value, as in "your new password: …". */
const AFTER_INTRODUCTION = /(?<=\b(?:with|using|and|new|temp|temporary|initial|default|my|your|admin|root) )/iy;
/** A participle, or a word and a modal verb, followed by more words. */
const CLAUSE = /(?:[a-z]{3,}ed|sent|[a-z]+ (?:must|should|may|can|cannot|will)) [a-z]+ [a-z]+\b/iy;
/** Three plain words, unless the second makes the first a value, as in "letmein for ada". */
const PHRASE = /[a-z]+ (?!(?:for|from|on|at|in|to|by|via|and|is|was) )[a-z]+ [a-z]+\b/iy;
const MORE_WORDS = / +(?![\w-]{1,64}[:=])\w/y;

/**
 * Returns the secret after a bare colon, or "" if there is none. A colon also occurs in prose ("could not change
 * password: too short") and in ids ("arn:…:secret:db").
 */
function findSecretAfterColon(text: string, index: number, name: NameInfo, value: Value): string {
  const word = value.text;
  if (text[index - 1] === ":" && text[value.start - 1] === ":" && matchAt(IN_RESOURCE_ID, text, index)) return "";
  if (matchAt(AFTER_FAILURE, text, index) && /^(?:[a-z'.!]{1,16}|[a-z]+_[a-z_]+|\d{3})$/i.test(word)) return "";
  if (!name.isUnambiguous) return mayBeSecret(word) ? word : "";
  if (!/^[A-Za-z][a-z']*$/.test(word) || !matchAt(MORE_WORDS, text, value.start + word.length)) return word;
  if (isStatusWord(word) || (OPENS_CLAUSE.test(word) && matchAt(IN_SENTENCE, text, index))) return "";
  const isInSentence = matchAt(IN_SENTENCE, text, index) && !matchAt(AFTER_INTRODUCTION, text, index);
  // A single line that starts with the name may be a sentence too, but a line among others is YAML.
  if ((isInSentence || (index === 0 && !text.includes("\n"))) && matchAt(CLAUSE, text, value.start)) return "";
  if (isInSentence && matchAt(PHRASE, text, value.start)) return "";
  // Several words are a passphrase if the name starts its line, as in YAML.
  return matchAt(INDENT, text, index) ? readAt(REST_OF_LINE, text, value.start) : word;
}

const PRINTED_OBJECT = /\{\s{0,200}(?:\\{0,7}["':]?[\w-]{1,64}\\{0,7}["']? ?[:=]|\}(?!\w))/y;
/**
 * A plain value is rescanned for pairs. Text that needs more than this many rescans of its length is redacted entirely.
 */
const MAX_RESCANS = 8;

/** Maximum characters between a label such as `name: DB_PASSWORD` and its value. */
const LABEL_MAX_DISTANCE = 200;
const LABEL_TEXT = /\\{0,7}["']?([\w./-]{1,128})/y;

function redactPairs(text: string, classifyName: NameClassifier): string {
  let output = "";
  let consumed = 0;
  let rescannedLength = 0;
  let label = null as { name: NameInfo; kind: NameKind; end: number } | null;
  for (let match = matchAt(PAIR_PREFIX, text, 0), next = 0; match; match = matchAt(PAIR_PREFIX, text, next)) {
    const name = classifyName(match[1] ?? match[2] ?? match[3] ?? match[4] ?? "");
    // An element's attributes are pairs too.
    next = match.index + (match[4] ? match[4].length : match[0].length);
    if (label && (match.index - label.end > LABEL_MAX_DISTANCE || text.slice(label.end, match.index).includes("}")))
      label = null;
    const isValue = label !== null && name.kind === "plain" && isLabelled(name, label.name);
    const kind: NameKind = label && isValue ? label.kind : name.kind;
    if (kind === "plain") {
      if (!name.asLabel) continue;
      const labelKind = classifyName(matchAt(LABEL_TEXT, text, next)?.[1] ?? "").kind;
      if (labelKind !== "plain" || label?.name === name) label = { name, kind: labelKind, end: next };
      continue;
    }
    // The members of a printed `auth` object are classified separately by later iterations.
    if (kind !== "secret" && kind !== "countable" && kind !== "always" && matchAt(PRINTED_OBJECT, text, next)) continue;
    const value = readPairValue(text, match, name);
    const mayBeProse = !value.isQuoted && !isValue && kind !== "always" && /[\w\]] *:[ \t]*$/.test(match[0]);
    const secret =
      mayBeProse && !/^[[{]/.test(value.text) ? findSecretAfterColon(text, match.index, name, value) : value.text;
    if (!isSecret(kind, secret.trim()) || /^(?:\[\]|\{\})$/.test(secret)) {
      rescannedLength += value.text.length;
      if (rescannedLength > MAX_RESCANS * text.length) return REDACTED;
      continue;
    }
    next = value.start + secret.length;
    output += text.slice(consumed, value.start) + REDACTED;
    consumed = next;
  }
  return output + text.slice(consumed);
}

const INSERT = /(\(([\w\s,"`[\]]{1,2000})\)\s{0,40}VALUES\b)((?:'(?:[^'\\]|''|\\[\s\S]?)*'?|[^';])*)/gi;
const IN_VALUES = /'(?:[^'\\]|''|\\[\s\S]?)*'?|[(),]/g;

/** In `INSERT INTO users (name, password) VALUES (…)`, a value's index determines its column. */
const redactInserts = (text: string, classifyName: NameClassifier): string =>
  text.replace(INSERT, (_match, head: string, columns: string, values: string) => {
    const kinds = columns.split(",").map((column) => classifyName(column.trim()).kind);
    let [depth, column] = [0, 0];
    const redactToken = (token: string): string => {
      if (token === "(" && depth++ === 0) column = 0;
      else if (token === ")") depth--;
      else if (token === "," && depth === 1) column++;
      const isString = token[0] === "'" && depth > 0;
      return isString && isSecret(kinds[column] ?? "plain", token.replace(/^'|'$/g, "")) ? `'${REDACTED}'` : token;
    };
    return head + values.replace(IN_VALUES, redactToken);
  });

function redactOnce(text: string, classifyName: NameClassifier): string {
  const output = redactShapes(text);
  if (!/[=:：>(-]/.test(output)) return output;
  return redactPairs(/values/i.test(output) ? redactInserts(output, classifyName) : output, classifyName);
}

export function redactPlainText(text: string, classifyName: NameClassifier): string {
  const output = redactOnce(text, classifyName);
  // Redacting one secret can expose another, so text that is not a fixed point after one pass is redacted entirely.
  return output === text || redactOnce(output, classifyName) === output ? output : REDACTED;
}

/** Applies `redactDecoded` to each URL-encoded word of `text`, which may be another URL, a form or JSON. */
export function redactUrlEncoded(text: string, redactDecoded: (decoded: string) => string): string {
  if (!/%[23]/.test(text)) return text;
  return text.replace(/[\w.~+%-]+/g, (word) => {
    const decoded = /%(?:3[ad]|2f)/i.test(word) ? tryOrNull(() => decodeURIComponent(word)) : null;
    const redacted = decoded && redactDecoded(decoded);
    if (redacted === null || redacted === decoded) return word;
    return encodeURIComponent(redacted.toWellFormed()).replaceAll(encodeURIComponent(REDACTED), REDACTED);
  });
}

/** Returns whether text appended to `text` would be part of a secret, as inside a Cookie header. */
export const endsInSecret = (text: string, classifyName: NameClassifier): boolean =>
  !redactOnce(`${text}Probe0123456789`, classifyName).endsWith("Probe0123456789");

const TRAILING_NAME = new RegExp(`([${LETTER}.-]{2,64})["']? ?(?:=>|[=:]) ?$`);

/** Returns the name that `text` ends with, as in `credentials: `, or "". */
export const getTrailingName = (text: string): string => TRAILING_NAME.exec(text.slice(-70))?.[1] ?? "";
