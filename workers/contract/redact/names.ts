import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { AuditError, quoteText } from "../errors.ts";

// Classifies names. A name is matched as lowercase words without digits, so `X-Api-Key`, `x_api_key2` and `xApiKey` are
// all "x api key".

/** `redact/values.ts` defines which values are secret under each kind. */
export type NameKind =
  /** The name implies no secret. */
  | "plain"
  /** The name is in `alwaysRedact`. Its entire value is redacted. */
  | "always"
  /** The value is a secret. If it is an object, so is each member that is not metadata. */
  | "secret"
  /** A plural or a flag: as "secret", except that a number is a count. */
  | "countable"
  /** A string is a credential, and an object describes a sign-in or a decision. */
  | "auth"
  /** A name such as `last_auth`: an object under it is as under "auth", and its text must look like a credential. */
  | "authSuffix"
  /** A string is a secret only if `isSecretLike` accepts it. */
  | "ambiguous"
  /** The value is a secret only if it has at least four digits, unlike a GPIO pin number. */
  | "pin"
  /** The value is a secret only if it is a card number. */
  | "card";

/** Converts comma-separated `entries` to a regex alternation. A space in an entry is optional, to match `apikey`. */
const toAlternation = (entries: string): string =>
  `(?:${entries.trim().split(/,\s*/).join("|").replaceAll(" ", " ?")})`;

/** Suffixes that name a secret even without a word boundary, as in `PGPASSWORD`. */
const SECRET = toAlternation(`
  pass (?:word|wd|phrase|code), pwd, secret, token, cookie, credential, bearer, jwt, jwt assertion, client assertion,
  saml (?:response|assertion), mnemonic, (?:seed|recovery|secret) phrase, (?:security|secret) answer, code verifier,
  (?:recovery|backup|mfa|otp|totp|verification|reset|security|access|device|two factor|auth|authorization|card) code,
  (?:vault|approle) secret id, requirepass, masterauth, session id, secret key base, key material, shared access signature,
  (?:private|priv|secret|api|access|signing|encryption|decryption|witness|master|auth|license|session|shared) key,
  (?:hmac|subscription|functions|client|app|application|account|admin|service role|webhook|recovery|crypto) key,
  (?:stripe|openai|anthropic|sendgrid|mailgun|twilio|aws|jwt|aes) key, card (?:number|num|no), cc (?:number|num)`);

/** Suffixes that name a secret only as a separate word: `REDIS_PASS`, but not `bypass`. */
const SECRET_WORD = toAlternation(`
  (?:db|smtp|user)?pass, pw, cred, psk, t?otp, totp seed, cv[vc], csc, php sess id, connect sid`);

const PIN = toAlternation("^pin, ^pin code, \\b(?:card|atm|sim|user|new|old|current|login) pin");

/** Translations of "password", without accents, and the optional suffixes for "new" or "repeat". */
const LOCALIZED_PASSWORD = new RegExp(
  `${toAlternation(`
    passwort, kennwort, contraseny?a, (?<![dr]e)senha, palavra passe, mot de passe, wachtwoord, has[lł]o, heslo,
    losenord, passord, adgangskode, salasana, jelszo, sifre, lozinka, kata sandi, mat khau, парол[ьа], 密[码碼], 口令,
    パスワード, 暗証番号, 비밀번호, סיסמה, كلمة المرور`)}(?: ?${toAlternation(`
    nova, nueva, ac?tual, actuel, neu, alt, confirmac(?:ao|ion), wiederholen, 確認, 确认, 확인`)})?(?=[ a-z]*$)`,
  "u",
);

/** Suffixes that still name the secret itself, as in `cookieHeader` and `password.old`. */
const REPRESENTATION = toAlternation(`
  value, string, header, plain, text, raw, pem, base, b, hex, json, data, binary, hash, digest, salt, encrypted,
  confirm, confirmation, again, repeat, old, new, first, second, current, before, after`);

/** Names of tokens and keys that grant no access. */
const NON_SECRET = toAlternation(`
  (?:next|page|continuation|pagination|idempotency|request|sync|cancellation|design) token,
  (?:checkout|payment|billing|upload|chat|game|training|debug|trace|external) session id,
  \\b(?:public|publishable|primary|foreign|partition|sort|range|row|cache|object|s|idempotency|project|issue) key,
  \\b(?:kms|feature|flag|config|setting|routing|lookup|message|translation|metric|tag) key,
  \\b(?:shard(?:ing)?|unique|composite|index|dedupe?|group|clustering|dist|join|natural|surrogate|merge|column) key,
  \\b(?:boarding|day|season|first|second|render|tests?|checks?) pass`);

const COUNTING_WORD = toAlternation(`
  has, is, per, num, number of, max, min, total, count, requires?, needs?, uses?, avg, remaining, time to, since`);

/** Endings under which a number is an id or a count, and text is a secret. */
const NUMERIC = toAlternation("session id, (?:input|output|prompt|completion) token");

/** Words before "auth" that make the value a credential, as in `REDIS_AUTH`. */
const AUTH_PREFIX = toAlternation(
  "basic, http, proxy, x, redis, mongo, db, smtp, npm, registry, docker, api, client, headers?",
);

const SECRET_ENDING = `(?:${SECRET}|(?:^| )${SECRET_WORD})`;
const REPRESENTATION_SUFFIX = `(?: ?${REPRESENTATION}){0,3}$`;

/** The first pattern that matches a name's words determines its kind. */
const KIND_RULES: [RegExp, NameKind][] = [
  [new RegExp(`${NON_SECRET}$`), "plain"],
  [
    new RegExp(
      `^(?=(?:.* )?${COUNTING_WORD} ).*${SECRET_ENDING}${REPRESENTATION_SUFFIX}|${SECRET_ENDING}s${REPRESENTATION_SUFFIX}|${NUMERIC}$`,
    ),
    "countable",
  ],
  [new RegExp(`${SECRET_ENDING}${REPRESENTATION_SUFFIX}`), "secret"],
  [new RegExp(`${PIN}s?${REPRESENTATION_SUFFIX}`), "pin"],
  [new RegExp(`(?:(?:^|\\b${AUTH_PREFIX} ?)auth(?:ori[sz]ation)?|^authentication)${REPRESENTATION_SUFFIX}`), "auth"],
  [new RegExp(`(?:authori[sz]ation| auth)${REPRESENTATION_SUFFIX}`), "authSuffix"],
  [/^session$|(?:^| )(?:(?:ssh|tls|ssl|deploy|consumer) ?key|credit ?card|pan)$/, "ambiguous"],
  [/(?:^| )(?:card|cc)$|^number$/, "card"],
];

/** Matches without word boundaries, since the capitals in `SeCrEt` do not mark words. */
const UNSEGMENTED_SECRET = /(?:pass(?:word|wd|phrase)|secret|token|apikey)$/;

/**
 * Any other key is a secret if spelled as an environment variable or header: `MAPS_KEY` or `X-Maps-Key`, not `mapKey`.
 */
const ENV_OR_HEADER_KEY = /[A-Z\d]_(?:KEY|SALT|PAT)$|^[xX]-.*-(?:[kK]ey|KEY)$/;

/** Metadata members of a secret, as in `apiKey: {id, name, scopes}`. */
const DESCRIPTIVE = new RegExp(
  `(?:^| )${toAlternation(`
    id, uuid, arn, name, username, label, title, description, type, kind, scheme, strategy, method, provider, alg,
    algorithm, version, user, login, email, owner, subject, sub, issuer, iss, audience, aud, account, tenant, role,
    scope, permission, policy, decision, reason, status, state, action, resource, by, at, on, in, time, date,
    created, updated, expires, expiry, expiration, exp, iat, ttl, age, count, length, prefix, four, used, kid,
    kty, uid, hint,
    fingerprint, host, port, domain, path, url, uri, region, environment, ip, site, symbol, address, error`)}s?$`,
);
const LAST_DIGITS = /last[_-]?\d$/i;

/** Members that are usually metadata but may be keys in a map of secrets. They are redacted only if secret-like. */
const USUALLY_DESCRIPTIVE = new RegExp(
  `(?:^| )${toAlternation(`
    team, project, org, organization, workspace, group, namespace, app, service, client, device, agent, source, mode,
    level, tier, usage, format, engine, transport, strength, brand, note, comment, tag, rule, outcome, effect,
    result, message`)}s?$`,
);

/**
 * In a record such as `{field: "password", old, new}`, `LABEL` matches the name member and `VALUE` the value members.
 */
const LABEL = new RegExp(
  `(?:^| )${toAlternation("name, key, field, attribute, attr, property, column, setting, variable")}$|^change$`,
);
const VALUE = new RegExp(
  `(?:^| )${toAlternation("values?, val")}$|^(?:value )?${toAlternation(`
    old, new, before, after, previous, prev, current, original, lhs, rhs, changed (?:from|to)`)}(?: data| text| string)?$`,
);
/** A weak label applies only to a strong value member, and a weak value member only to a strong label. */
const WEAK_LABEL = new RegExp(`(?:^| )${toAlternation("type, kind, path, id, label, param, parameter, header")}$`);
const WEAK_VALUE = new RegExp(
  `^${toAlternation("from, to, was, now, changes?, diff, data, text, content")}(?: string)?$`,
);

/** The classification of one name. */
export interface NameInfo {
  kind: NameKind;
  asMetadata: "always" | "usually" | null;
  /** Whether the member's value may name its siblings' values. */
  asLabel: "strong" | "weak" | null;
  asValue: "strong" | "weak" | null;
  /** Directly under a secret's name, as in `auth: {key}`, this member is the credential. */
  isPayload: boolean;
  /** The name is rare in prose, so a word after it and a colon is usually the secret. */
  isUnambiguous: boolean;
}

/** Longer names are classified by their last 128 characters. */
const NAME_MAX_LENGTH = 128;
const CACHE_MAX_ENTRIES = 2000;
const nameCache = new Map<string, NameInfo>();

/** Decodes URL escapes and removes accents. */
const decodeName = (name: string): string =>
  (tryOrNull(() => decodeURIComponent(name)) ?? name.replace(/%5[bd]/gi, " "))
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize();

function classifyName(name: string): NameInfo {
  const words = (/[^\w .-]/.test(name) ? decodeName(name) : name)
    .replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z]{2})/g, "$1$3 $2$4")
    .toLowerCase()
    .replace(/\P{L}+/gu, " ")
    .replace(LOCALIZED_PASSWORD, " password ")
    .replace(/[^a-z]+/g, " ")
    .trim();
  const kind =
    KIND_RULES.find(([pattern]) => pattern.test(words))?.[1] ??
    (UNSEGMENTED_SECRET.test(words.replaceAll(" ", "")) ? "secret" : undefined);
  return {
    kind: kind ?? (ENV_OR_HEADER_KEY.test(name) ? "countable" : "plain"),
    asMetadata:
      DESCRIPTIVE.test(words) || LAST_DIGITS.test(name) ? "always" : USUALLY_DESCRIPTIVE.test(words) ? "usually" : null,
    asLabel: LABEL.test(words) ? "strong" : WEAK_LABEL.test(words) ? "weak" : null,
    asValue: VALUE.test(words) ? "strong" : WEAK_VALUE.test(words) ? "weak" : null,
    isPayload: /^(?:key|value|raw|header|hash|basic|parameter)$/.test(words),
    isUnambiguous: /pass(?:word|wd|phrase)?$|pwd$|[a-z] ?(?:secret|key|token)$/.test(words),
  };
}

/** Memoizes `classifyName`, since names repeat across rows. */
function classifyCached(name: string): NameInfo {
  if (name.length > NAME_MAX_LENGTH) return classifyName(name.slice(-NAME_MAX_LENGTH));
  let info = nameCache.get(name);
  if (!info) {
    if (nameCache.size === CACHE_MAX_ENTRIES) nameCache.clear();
    info = classifyName(name);
    // A string slice retains its parent string, so the key is a copy.
    nameCache.set([...name].join(""), info);
  }
  return info;
}

/** Overrides for names that the built-in rules cannot classify. Case and punctuation are ignored. */
export interface NameLists {
  /** The value under any of these names is redacted, at any depth. */
  alwaysRedact?: readonly string[] | undefined;
  /** These names imply no secret, such as `token` for a currency. `alwaysRedact` takes precedence. */
  alwaysKeep?: readonly string[] | undefined;
}

/** Rejects a path or space-separated names, which would silently match nothing. */
export const isSingleName = (name: unknown): boolean =>
  typeof name === "string" && /^[_$@-]*[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*$/u.test(name);

/** Throws unless `names` is a list of single names. */
export function checkNames(names: unknown, field: string): string[] {
  const list: unknown[] = Array.isArray(names) ? names : [null];
  const invalidName = list.find((name) => !isSingleName(name));
  if (list.every(isSingleName)) return list as string[];
  const hint =
    typeof invalidName === "string"
      ? ` ${quoteText(invalidName)} is not one: a name counts at any depth, and _ stands for a space or a dot.`
      : "";
  throw new AuditError("invalid_field", `${field} must be a list of names, such as ssn and date_of_birth.${hint}`, {
    field,
  });
}

const normalizeName = (name: string): string => name.toLowerCase().replace(/%5[bd]|[^\p{L}\p{N}]/gu, "");

/** Matches between path segments. CJK text may be followed by a Latin name with no separator. */
const SEGMENT_SEPARATOR = /[./[]|%5b|(?<=[\u3040-\ud7ff])(?=\w)/i;

export type NameClassifier = (name: string) => NameInfo;

/** Returns the built-in classifier with the host's overrides, which also match the last segment of `user[ssn]`. */
export function createNameClassifier({ alwaysRedact = [], alwaysKeep = [] }: NameLists): NameClassifier {
  const redacted = new Set(checkNames(alwaysRedact, "alwaysRedact").map(normalizeName));
  const kept = new Set(checkNames(alwaysKeep, "alwaysKeep").map(normalizeName));
  if (redacted.size + kept.size === 0) return classifyCached;
  return (name) => {
    const forms = [
      normalizeName(name),
      normalizeName(name.split(SEGMENT_SEPARATOR).findLast((segment) => /\p{L}/u.test(normalizeName(segment))) ?? ""),
    ];
    if (forms.some((form) => redacted.has(form))) return { ...classifyCached(name), kind: "always" };
    if (!forms.some((form) => kept.has(form))) return classifyCached(name);
    return { ...classifyCached(name), kind: "plain", asMetadata: "always", asValue: null, isPayload: false };
  };
}

/** Returns whether `member` contains a value of the name that `label` contains. */
export const isLabelled = (member: NameInfo, label: NameInfo): boolean =>
  member.asValue === "strong" || (member.asValue === "weak" && label.asLabel === "strong");
