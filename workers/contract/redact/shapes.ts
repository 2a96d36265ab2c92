import { TOKEN_PATTERN } from "../ids.ts";
import { REDACTED, STATUS_WORD } from "./values.ts";

// Secrets that are identified by their format or by the preceding words, under any name. Each pattern must run in
// linear time: bound every quantifier that can fail after a long run.

/** The entire match is the secret. Each must start at a word boundary. */
const VENDOR_KEYS: RegExp[] = [
  // JSON Web Token
  /eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*(?:\.[\w-]+\.[\w-]+)?/,
  // GitHub
  /gh[pousr]_\w{30,}|github_pat_\w{30,}/,
  // GitLab
  /gl(?:pat|rt|dt|ptt)-[\w-]{20,}/,
  // Stripe
  /[sr]k_(?:live|test)_\w{16,}|whsec_[\w+/=]{20,}/,
  // Slack
  /(?:xox[abcdeprs]|xapp)-[\w-]{10,}/,
  // OpenAI and Anthropic
  /sk-(?:proj|ant|svcacct|admin|or)-(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}|sk-[A-Za-z\d]{32,}/,
  // Google
  /AIza[\w-]{35,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}/,
  // SendGrid
  /SG\.[\w-]{16,64}\.[\w-]{16,}/,
  // npm and PyPI
  /npm_[A-Za-z\d]{36,}|pypi-AgE[\w-]{40,}/,
  // Hugging Face
  /hf_[A-Za-z\d]{30,}/,
  // Shopify
  /shp(?:at|ca|pa|ss)_[\da-fA-F]{32}/,
  // DigitalOcean
  /do[opr]_v1_[\da-f]{64}/,
  // Docker
  /dckr_pat_[\w-]{20,}/,
  // Vault
  /hv[sbr]\.[\w-]{24,}/,
  // Supabase
  /sbp_[\da-f]{40}|sb_secret_[\w-]{20,}/,
  // age
  /AGE-SECRET-KEY-1[A-Z\d]{50,}/,
  // A password's hash
  /\$(?:2[aby]\$\d\d|argon2(?:id|i|d))\$[\w$=,+/.]{40,}/,
];

const SQL_STRING = String.raw`(?:(?<=')(?:[^'\\]|''|\\[\s\S])+|(?<=")[^"]+|(?<=\$\$)[^$]+)`;

/**
 * Matches a header's value up to the end of the line, or up to the closing quote if it is quoted, as after `curl -H`.
 */
function createHeaderPattern({ source: name }: RegExp, { source: start }: RegExp): RegExp {
  const inQuotes = ["'", '"'].map(
    (quote) => `(?<=${quote}${name}${start})(?:.(?<!${quote})|${quote}(?=\\w)|(?<=[=\\\\])${quote})*`,
  );
  return new RegExp(`(\\b${name})${start}(?:${inQuotes.join("|")}|.*)`, "gi");
}

const ROUTE_WORD = "(?:password|email|account|user|team|accept|link|token)";
const MIXED_CASE_TOKEN = String.raw`(?=[\w.-]{0,64}[a-z])(?=[\w.-]{0,64}[A-Z])(?:(?=[\w.-]{0,64}\d)|[A-Za-z]{20})`;
/** Hexadecimal digits or a UUID, or letters and digits that alternate. */
const RANDOM_TOKEN = String.raw`[\da-fA-F-]{24}|[\w-]{0,64}[a-z]\d{1,9}[a-z]{1,9}\d`;

/** Matches a path segment that starts like `token`, one or two segments after `route`, and is no file name or email. */
const createPathPattern = (route: string, token: string): RegExp =>
  new RegExp(
    String.raw`(/)(?<=/(?i:${ROUTE_WORD}?[-_]?(?:${route})[-_]?${ROUTE_WORD}?)/(?:[^\s/?#]+/)?)(?=${token})(?![\w.-]{0,256}(?:@|%40|\.[a-z]{2,4}\b))[\w.~%=+-]{7,}[\w=-]`,
    "g",
  );

/** Patterns that apply to `target` too. The first group is kept, and the rest of the match is the secret. */
const UNAMBIGUOUS: RegExp[] = [
  // A private key
  /()-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z0-9 ]{1,60}-----|$)/g,
  // The witness's key
  /()PRIVATE\+KEY\+\S+/g,
  // This log's token
  new RegExp(`()${TOKEN_PATTERN.source}`, "g"),
  // A vendor's key
  new RegExp(`()(?<![\\w-])(?:${VENDOR_KEYS.map(({ source }) => source).join("|")})`, "g"),
  // An Authorization header
  createHeaderPattern(
    /authorization ?[:=] ?/,
    /(?:basic|bearer|digest|token|bot|ssws|negotiate|ntlm|oauth|api-?key|sharedkey|aws4\S{0,30}) (?=.)/,
  ),
  // A Cookie header
  createHeaderPattern(/cookie: ?/, /[\w.$%-]{1,128}=/),
  // A password in a URL
  /(:\/\/[^\s/:@]{0,256}:)(?!\d+[?#])[^\s/]{1,256}(?=@)/g,
  // A signed URL
  /((?:^|[?&;]|\\u0026)(?:x-\w{1,10}-)?(?:sig|signature|hmac|oauth_signature)=)[^\s&#"'<>]+/gi,
  // A webhook's URL
  /(hooks\.slack\.com\/(?:services|workflows|triggers)\/(?:\w{1,20}\/){0,2}|discord(?:app)?\.com\/api\/(?:v\d\d?\/)?webhooks\/\d{1,30}\/|\.office\.com\/webhook(?:b2)?\/|hooks\.zapier\.com\/hooks\/catch\/|hc-ping\.com\/|api\.telegram\.org\/bot\d{1,20}:)(?!\w{1,20}\/(?:\w{1,20}\/)?\[redacted\])[\w@/-]+/g,
  // A password on a command line
  /(\bcurl [^\n]{0,200}?(?<= )(?:-u ?|--user[ =])["']?[^\s:]{0,128}:|\b(?:mysql|mariadb)\w{0,5} [^\n]{0,200}?(?<= )-p|\b(?:sshpass|docker login) [^\n]{0,200}?(?<= )-p ?|\bredis-cli [^\n]{0,200}?(?<= )-a )(?:"[^"]*"|'[^']*'|[^\s"']+)/g,
  // A token in a path
  createPathPattern(
    "resets?|invite|invitation|verify|verification|confirm|activate|magic|tokens?/lookup",
    `${MIXED_CASE_TOKEN}|${RANDOM_TOKEN}`,
  ),
  // A token in a collection's path. Under these routes, a UUID or a prefixed id such as `inv_…` identifies a record.
  createPathPattern("invites|invitations|lookup", `(?![a-z]+_)${MIXED_CASE_TOKEN}`),
  // A long bearer token
  /(\b[Bb]earer +)(?=[\w-]{0,64}\d)[\w.~+/-]{20,}=*/g,
  // An OAuth code
  /([?&]code=)(?=[\w~%-]{0,64}\d)(?=[\w~%-]{0,64}[a-z])[\w~%-]{20,}=*(?![^\s&#"'<>])/g,
];

/** Patterns that could match an identifier or a title, and so apply only to `detail`. */
const CONTEXTUAL: RegExp[] = [
  // A card's number, in groups
  /()(?<![\w-])[45]\d{3}(?:[ -]\d{4}){3}(?![\w-])/g,
  // A bearer token. Prose such as "bearer of bad news" has only short, plain words after it.
  /(\b[Bb]earer +|\bBEARER +)(?![A-Za-z][a-z]{0,14}(?![\w~+/=-]|\.\w))[\w.~+/-]+=*/g,
  // A key or a one-time code in a URL
  /([?&](?:key|code)=)(?=[\w~%-]{0,64}\d)(?=[\w~%-]{0,64}[a-z])[\w~%-]{12,}=*(?![^\s&#"'<>])/g,
  // A password in SQL
  new RegExp(
    String.raw`(\b(?:password(?: for \S{1,200} ?=)?|secret_access_key|session_token|identified(?: with \w{1,40})? (?:by|as))(?:\s{1,9}[EN]?|\s?\(\s?)(?:['"]|\$\$))${SQL_STRING}`,
    "gi",
  ),
  // A password in SQL, unquoted
  /(\b(?:IDENTIFIED BY|(?:user|USER) \S{1,128} identified by) )(?!PASSWORD|VALUES|RANDOM|random |(?:\?|\$\d|%s)(?![^\s;]))[^\s;'"]+/g,
  // A password in a sentence
  /(\bpass(?:word|phrase) (?:is|was|(?:set|reset|changed) to):? )(?=[a-z]\S{0,30}\d)\S{6,}/gi,
  // An old and a new password
  /(\bpassword (?:changed )?from )(?=[a-z]\S{0,30}\d)\S{6,64} to \S+/gi,
  // MySQL's current password
  new RegExp(String.raw`(\breplace\s{1,9}['"])(?<=\b(?:identified|set password)\s[\s\S]{0,400})${SQL_STRING}`, "gi"),
  // mysqladmin's new password
  /(\bmysqladmin [^\n]{0,200}? password ["']?)[^\s"']+/g,
  // Redis's AUTH. The last of one or two arguments. One plain word may be a password, but two are prose.
  new RegExp(
    String.raw`((?:^|[\]>:] |\bredis-cli [^\n]{0,200}? )"?(?:AUTH (?!(?i:${STATUS_WORD}|error|login|plain|tls)$)(?=\S+$)|(?:AUTH|auth)"? (?:\S{1,64} )?(?=(?=\S{0,64}[\d"])\S{7}|"))"?)[^\s"]+(?="?$)`,
    "gm",
  ),
  // Redis's AUTH option
  /(\b(?:hello \d auth \S{1,64}|migrate [^\n]{0,200}? auth(?:2 \S{1,64})?) "?)[^\s"]+/gi,
  // A password in Redis's configuration
  /(\b(?:requirepass|masterauth)"? ["']?)(?!(?:is|was|to|and|in)\b)[^\s"']+/gi,
  // A password in a Redis ACL
  /( "?[<>])(?<=\bsetuser\b.{0,200})[^\s"]+/gi,
  // Vault's secret_id
  /(\bsecret_id["']? ?[:=] ?["']?)(?:(?<=role_id[\s\S]{0,200})|(?=[\s\S]{0,200}role_id))[\w.-]{8,}/gi,
];

/** Returns a function that applies each of `patterns` in order. */
function createShapeRedactor(patterns: RegExp[]): (text: string) => string {
  // Most text matches nothing, which one combined test for each set of flags detects.
  const prefilters = Object.entries(Object.groupBy(patterns, ({ flags }) => flags.slice(1))).map(
    ([flags, group = []]) => new RegExp(group.map(({ source }) => source).join("|"), flags),
  );
  return (text) =>
    prefilters.some((pattern) => pattern.test(text))
      ? patterns.reduce((redacted, pattern) => redacted.replace(pattern, `$1${REDACTED}`), text)
      : text;
}

export const redactUnambiguousShapes = createShapeRedactor(UNAMBIGUOUS);
export const redactShapes = createShapeRedactor([...UNAMBIGUOUS, ...CONTEXTUAL]);
