import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { findDetailProblem, hasDuplicateKey, isJsonObject, parseJson, stringifyJson } from "./json.ts";
import { readPlaceholders, redactParameters, redactPrintedQueries } from "./redact/bound-parameters.ts";
import {
  createNameClassifier,
  isLabelled,
  type NameClassifier,
  type NameInfo,
  type NameKind,
  type NameLists,
} from "./redact/names.ts";
import { endsInSecret, findBracketEnd, getTrailingName, redactPlainText, redactUrlEncoded } from "./redact/text.ts";
import { isSecret, REDACTED } from "./redact/values.ts";

// Redacts the secrets in a row's `detail`. It receives no other column, so it cannot change `actor`. This file
// traverses the structure, and the rule tables are in redact/.

export { REDACTED };

/** Fields whose list items are independent, so that no item is the value of the previous one. */
const PLAIN_LIST = /^(?:readers|members|users|roles|scopes|tags|labels)$/i;
/** The `field` that is passed for a list's items. */
const LIST_ITEM_FIELD = "[]";
/** The private members of a JSON Web Key. */
const JWK_SECRET = /^(?:[dpqk]|dp|dq|qi)$/;
/** The members of a Kubernetes Secret that hold its values. */
const KUBERNETES_SECRET = /^(?:data|stringData)$/;
/** The members beside which `secret_id` is Vault's credential, and not the name of a stored secret. */
const VAULT_SIBLING = /^(?:role_?id|secret_?id_?(?:accessor|ttl))$/i;
/** The members that hold a SQL statement or a Redis command, and those that hold its arguments. */
const STATEMENT = /(?:query|sql|statement)(?:_?text)?$|^(?:text|command|cmd|name)$/i;
const ARGUMENTS = /(?:param(?:eter)?s|args|arguments|values|bind(?:ing)?s|replacements)$/i;
/** Fields of objects in which every member is a secret, regardless of its key. */
const SECRET_MAP_FIELD = /(?:cookies|secrets|^data|^stringData)$/i;
/** Matches alternating letters and digits, which no field name has, except in a blockchain address or a token id. */
const RANDOM_KEY = /^(?!0x|tok_)(?=.{10}).{0,64}[a-z]\d{1,9}[a-z]{1,9}\d/i;
/** Maximum nesting of encoded text inside strings. Deeper text is redacted as plain text. */
const MAX_DECODE_DEPTH = 4;
const MAX_PASSES = 4;

interface RedactionContext {
  classifyName: NameClassifier;
  /** The number of times that the value has been decoded from a string. */
  depth: number;
}

type Member = { field: string; value: unknown; name: NameInfo };
type Label = { field: string; name: NameInfo; kind: NameKind };

/** Returns `detail` itself if it contains no secret. The caller must have limited its nesting depth. */
export function redact(detail: Record<string, unknown>, names: NameLists = {}): Record<string, unknown> {
  const context = { classifyName: createNameClassifier(names), depth: 0 };
  let current = detail;
  // Redacting one value can change how its context is read, so repeat until a pass changes nothing.
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const redacted = redactValue(current, "plain", context) as Record<string, unknown>;
    if (redacted === current) break;
    current = redacted;
  }
  return current;
}

/** Returns whether `detail` contains a name in `names.alwaysRedact`. */
export function hasListedName(detail: Record<string, unknown>, names: NameLists): boolean {
  if (!names.alwaysRedact?.length) return false;
  const classify = createNameClassifier(names);
  let isFound = false;
  const classifyName: NameClassifier = (name) => {
    isFound ||= classify(name).kind === "always";
    return classify(name);
  };
  redactValue(detail, "plain", { classifyName, depth: 0 });
  return isFound;
}

/** `kind` classifies the value's name. Null and booleans are kept: they show only whether a secret was set. */
function redactValue(value: unknown, kind: NameKind, context: RedactionContext, field = ""): unknown {
  if (typeof value === "string")
    return isSecret(kind, value) && !isJsonWithoutSecrets(value, kind, context) ? REDACTED : redactText(value, context);
  if (typeof value === "number" || typeof value === "bigint" || JSON.isRawJSON(value))
    return kind !== "plain" && isSecret(kind, stringifyJson(value)) ? REDACTED : value;
  if (typeof value !== "object" || value === null) return value;
  if (kind === "always") return REDACTED;
  const serialized: unknown = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
  if (serialized !== value) {
    const output = redactValue(serialized, kind, context);
    return output === serialized ? value : output;
  }
  if (Array.isArray(value)) return redactList(value, kind, context, field);
  // In `apiKeys: {"<a key>": "ada"}`, the object's keys are the secrets.
  const isKeyedBySecrets = isSecretKind(kind) && Object.keys(value).some((key) => RANDOM_KEY.test(key));
  return isKeyedBySecrets ? REDACTED : redactObject(value, kind, context, field);
}

/** Whether `text` is a JSON object or array that only describes the secret that `kind` implies. */
function isJsonWithoutSecrets(text: string, kind: NameKind, context: RedactionContext): boolean {
  const value = /^\s*[[{]/.test(text) && context.depth < MAX_DECODE_DEPTH ? parseEmbeddedJson(text) : null;
  return value !== null && redactValue(value, kind, { ...context, depth: context.depth + 1 }) === value;
}

/** Returns null unless `json` is valid, within the depth limit and free of duplicate keys. */
function parseEmbeddedJson(json: string): unknown {
  const value = tryOrNull(() => parseJson(json));
  return value === null || findDetailProblem(value) || hasDuplicateKey(json, value) ? null : value;
}

const isSecretKind = (kind: NameKind): boolean => kind === "secret" || kind === "countable";

function redactList(list: unknown[], kind: NameKind, context: RedactionContext, field: string): unknown[] {
  const mayHoldPairs = kind === "plain" && !PLAIN_LIST.test(field);
  const isPair = field === LIST_ITEM_FIELD && list.length === 2;
  // Each item of `recoveryCodes: [123456]` is a code, not a count.
  const itemKind = kind === "countable" ? "secret" : kind;
  const output = list.map((item, index) =>
    redactValue(
      item,
      mayHoldPairs ? getListItemKind(list, index, context.classifyName, isPair) : itemKind,
      context,
      LIST_ITEM_FIELD,
    ),
  );
  return output.every((item, index) => Object.is(item, list[index])) ? list : output;
}

/**
 * Classifies `list[index]` by the preceding items: a list may alternate names and values, as headers and argv do, or
 * end in a name, an old value and a new value.
 */
function getListItemKind(list: unknown[], index: number, classifyName: NameClassifier, isPair: boolean): NameKind {
  const value = list[index];
  if (typeof value !== "string") return "plain";
  const mayEndChange = index === list.length - 1 && list.length <= 4;
  for (const name of mayEndChange ? [list[index - 1], list[index - 2]] : [list[index - 1]]) {
    if (typeof name !== "string" || !/^[\p{L}\p{M}\w-]+$/u.test(name)) continue;
    // A list of only names, such as the fields that an edit changed, contains no value.
    const isValue = name.startsWith("--")
      ? name === list[index - 1] && !value.startsWith("-")
      : isPair || !/^[A-Za-z_.-]{0,30}$/.test(value);
    const kind = isValue ? classifyName(name).kind : "plain";
    if (kind !== "plain") return kind;
  }
  return "plain";
}

function redactObject(object: object, parentKind: NameKind, context: RedactionContext, parentField: string): object {
  const members = Object.entries(object).map(([field, value]) => ({ field, value, name: context.classifyName(field) }));
  const label = findLabel(members, context.classifyName);
  const { kty, kind: objectKind } = object as Record<string, unknown>;
  const isSecretMap = parentKind === "countable" && SECRET_MAP_FIELD.test(parentField) && !("name" in object);
  const statements = members.some(({ field }) => ARGUMENTS.test(field))
    ? members.flatMap(({ field, value }) => (typeof value === "string" && STATEMENT.test(field) ? value : []))
    : [];
  const statement = statements.reduce((longest, text) => (text.length > longest.length ? text : longest), "");
  const placeholders = readPlaceholders(statement, context.classifyName);
  const isVaultLogin = members.some(({ field }) => VAULT_SIBLING.test(field));
  let isChanged = false;
  const entries = members.map(({ field, value, name }) => {
    let kind =
      isSecretMap && name.kind === "plain"
        ? getSecretMapValueKind(value)
        : getMemberKind({ field, value, name }, parentKind);
    if (kind !== "always" && label && label.field !== field && isLabelled(name, label.name)) kind = label.kind;
    if (kind === "plain" && isVaultLogin && /^secret_?id$/i.test(field)) kind = "ambiguous";
    const isArguments = statement !== "" && ARGUMENTS.test(field);
    // In lower case, `auth` may be another program's subcommand.
    if (kind === "plain" && isArguments && /^auth$/i.test(statement))
      kind = statement === "AUTH" || parentField === "command" ? "secret" : "ambiguous";
    const bound = isArguments ? redactParameters(value, placeholders) : value;
    if (kind === "plain" && kty !== undefined && JWK_SECRET.test(field)) kind = "secret";
    if (kind === "plain" && objectKind === "Secret" && KUBERNETES_SECRET.test(field)) kind = "countable";
    const entry = [redactText(field, context), redactValue(bound, kind, context, field)];
    isChanged ||= entry[0] !== field || !Object.is(entry[1], value);
    return entry;
  });
  return isChanged ? Object.fromEntries(entries) : object;
}

/** In a map of secrets, a number of up to five digits is a count, and a longer one is a code. */
const getSecretMapValueKind = (value: unknown): NameKind =>
  typeof value !== "object" && /^\d{6}/.test(String(value)) ? "secret" : "countable";

/**
 * Returns the member that names its siblings' values, as in `{name: "Authorization", value}` or `{field: "password",
 * old, new}`.
 */
function findLabel(members: Member[], classifyName: NameClassifier): Label | undefined {
  let label: Label | undefined;
  for (const { field, name, value } of members) {
    // A path may be an array of segments.
    const labelText: unknown = name.asLabel && (Array.isArray(value) ? value.at(-1) : value);
    const kind = typeof labelText === "string" ? classifyName(labelText).kind : "plain";
    if (kind === "plain" || label?.name.asLabel === "strong") continue;
    // Several words, as in "Reset password", may be a title, except under `field` or `change`.
    const mayBeTitle = (labelText as string).includes(" ") && !/field|change/i.test(field);
    label = { field, name: mayBeTitle ? { ...name, asLabel: "weak" } : name, kind };
  }
  return label;
}

/** In an `auth` object, only text with an uppercase letter or a long word can be a secret, unlike `allow-admins-v2`. */
const NON_SLUG = /[A-Z]|[a-z\d]{12}/;

/** Classifies a member of an object of `parentKind`. Under a secret's name, metadata members stay plain. */
function getMemberKind({ field, value, name }: Member, parentKind: NameKind): NameKind {
  const isInSecret = isSecretKind(parentKind);
  if (name.kind !== "plain")
    return isInSecret && ["authSuffix", "ambiguous", "card", "pin"].includes(name.kind) ? "secret" : name.kind;
  if (parentKind === "pin" && (name.asValue || name.isPayload || field === "code")) return "pin";
  if (name.asMetadata === "always" || !(isInSecret || parentKind.startsWith("auth"))) return "plain";
  if (name.isPayload) return "secret";
  if (isInSecret) return name.asValue || field === "code" ? "secret" : name.asMetadata ? "ambiguous" : "countable";
  if (isJsonObject(value)) return "auth";
  const isNonSlug = [value].flat().some((item) => typeof item === "string" && NON_SLUG.test(item));
  return isNonSlug && !name.asMetadata ? "ambiguous" : "plain";
}

/** No text rule matches a single short word. */
const SHORT_WORD = /^[\w.]{0,20}$/;
const JSON_START = /\{\s{0,200}"|\[\s{0,200}["[{]|^"(?:[^"\\]|\\.)*"\s*$/g;

/** Redacts JSON substrings structurally, so that they remain valid JSON, and the rest as plain text. */
function redactText(input: string, context: RedactionContext): string {
  if (SHORT_WORD.test(input)) return input;
  // A printed parameter list may contain JSON, so it is redacted before the text is split.
  const text = redactPrintedQueries(input, context.classifyName);
  if (context.depth === MAX_DECODE_DEPTH) return redactPlainText(text, context.classifyName);
  const nestedContext = { ...context, depth: context.depth + 1 };
  let output = "";
  let consumed = 0;
  for (let searchStart = 0; ;) {
    JSON_START.lastIndex = searchStart;
    const start = JSON_START.exec(text)?.index;
    if (start === undefined) return output + redactNonJsonText(text.slice(consumed), nestedContext);
    const prefix = text.slice(searchStart, start);
    searchStart = findBracketEnd(text, start);
    const json = text.slice(start, searchStart);
    const value = parseEmbeddedJson(json);
    if (value === null) continue;
    const { kind } = context.classifyName(getTrailingName(prefix));
    const isCompleteValue = kind !== "plain" && !/\w/.test(text.charAt(searchStart));
    // JSON inside a secret is passed, with the rest of its line, to the text rules.
    if (prefix && endsInSecret(isCompleteValue ? `${prefix}{} ` : prefix, context.classifyName)) {
      searchStart = text.indexOf("\n", searchStart) + 1 || text.length;
      continue;
    }
    const redacted = redactValue(value, kind, nestedContext);
    output +=
      redactNonJsonText(text.slice(consumed, start), nestedContext) +
      (redacted === value ? json : stringifyJson(redacted));
    consumed = searchStart;
  }
}

const redactNonJsonText = (text: string, context: RedactionContext): string =>
  redactUrlEncoded(redactPlainText(text, context.classifyName), (decoded) => redactText(decoded, context));
