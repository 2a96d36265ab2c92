import type { NameKind } from "./names.ts";

// Decides whether a value is a secret, given the kind of its name.

export const REDACTED = "[redacted]";

/** Status words, as in `password: "too short"` and `authorization: "denied"`. */
export const STATUS_WORD =
  `true false yes no on off ok null nil none undefined unknown n/a set unset empty blank present missing
  required optional valid invalid incorrect wrong expired revoked rotated changed unchanged updated reset created
  deleted removed enabled disabled granted denied allow allowed deny approved rejected accepted declined pending failed
  failure success succeeded verified mismatch weak strong short long is was has been not too can't cannot be does match`
    .split(/\s+/)
    .join("|");

/** A variable name with at most one number in it. */
const VARIABLE = String.raw`[a-z_.]+(?:\d+[a-z_.]*)?`;

/** Values that are not secret under any name outside `alwaysRedact`. */
const NON_SECRET_VALUE = new RegExp(
  `^(?:${[
    `(?:(?:${STATUS_WORD})[ .]?){1,5}`,
    String.raw`(?:must|should) (?:be|have|contain|include|match|not) [\w ,.-]{1,80}`,
    // A mask, and a count or a flag.
    String.raw`\*+|\[(?:redacted|filtered)\]|\d{0,2}`,
    // A timestamp and a duration.
    String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]{0,20}|(?:PT?)?\d{1,3}0? ?(?:ms|[smhdwy]|(?:sec|second|min|minute|hour|day|week|month|year)s?)`,
    // A column's type or name in a schema.
    String.raw`(?:string|text|(?:var)?char\(\d+\)|integer|boolean|uuid)(?: not null)?|id|[a-z]{1,16}_(?:id|at)`,
    // A placeholder in a query or a template.
    String.raw`\?\d{0,2}|%s|\$\d\d?|[:@][a-z_]*(?:pass|token|secret|key)[a-z_]*|\$\{${VARIABLE}\}|\$?\{\{ ?${VARIABLE} ?\}\}`,
    // A secret's location, and this log's token id.
    String.raw`arn:aws[\w:/+=.@-]+|/(?:home|users|root|usr|var|etc|opt|srv|run|tmp|app)/[\w./-]*|tok_(?:owner|[\da-f]{32})`,
  ].join("|")})$`,
  "i",
);

const COUNT = /^-?\d{1,14}(?:\.\d+)?(?:e[+-]?\d{1,3})?$/i;
const CARD_NUMBER = /^[2-6](?:[ -]?\d){14,18}$/;
const SIGN_IN_METHOD =
  /^(?:basic|bearer|password|token|api.?key|jwt|sso|saml|oauth2?|oidc|ldap|mfa|session|anonymous)$/i;
/** Three plain words or more, unless the first is a header's scheme. */
const PROSE = /^(?!basic |bearer |digest |token )[a-z]+,? [a-z]+,? [a-z]/i;
/** A timestamp, a URL, a path or an email address. The text rules still apply to these. */
const STRUCTURED_VALUE =
  /^(?:\d{4}-\d\d-\d\d(?![a-zA-SU-Z])|\w+:\/\/|\/(?:[a-z_.-]+\d?|Users)\/|[^@:]+@[\w-]+\.[a-zA-Z.]+$)/;

/** Returns whether `text` is one word that mixes letters and digits or has a run of 20 letters. */
export const isSecretLike = (text: string): boolean =>
  text.length >= 8 &&
  !/\s/.test(text) &&
  !STRUCTURED_VALUE.test(text) &&
  ((/\d/.test(text) && /[a-z]/i.test(text)) || /[a-z]{20}/i.test(text));

/** A looser `isSecretLike` for a word after a secret's name: it also accepts digits alone and any long word. */
export const mayBeSecret = (word: string): boolean =>
  /^\d{4,}$/.test(word) || (word.length >= (/\d/.test(word) ? 8 : 20) && !STRUCTURED_VALUE.test(word));

const IS_SECRET: Record<Exclude<NameKind, "plain" | "always">, (text: string) => boolean> = {
  secret: () => true,
  countable: (text) => !COUNT.test(text),
  auth: (text) => !SIGN_IN_METHOD.test(text) && !PROSE.test(text),
  authSuffix: (text) => isSecretLike(text) || /^(?:basic|bearer|token) \S+$|^[\w.@-]+:[^\s/[]+$/i.test(text),
  ambiguous: (text) => isSecretLike(text) || CARD_NUMBER.test(text),
  pin: (text) => /^(?:\D*\d){4}/.test(text) || isSecretLike(text),
  card: (text) => CARD_NUMBER.test(text),
};

/** `text` is a string, or the digits of a number. */
export function isSecret(kind: NameKind, text: string): boolean {
  if (kind === "plain" || text === "" || text === REDACTED) return false;
  return kind === "always" || (IS_SECRET[kind](text) && !NON_SECRET_VALUE.test(text));
}

export const isStatusWord = (word: string): boolean => NON_SECRET_VALUE.test(word) || /^(?:must|should)$/i.test(word);
