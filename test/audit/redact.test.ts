import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cleanDetail } from "../../workers/contract/redact/clean-detail.ts";
import { redact } from "../../workers/contract/redact.ts";
import { FRAGMENTS } from "./redact-fragments.ts";

const SECRET = "s3cr3t9ZqXw7";
const OUR_TOKEN = `spa_${SECRET.padEnd(43, "a")}`;
const pem = (kind, body) => `-----BEGIN ${kind}-----\n${body}\n-----END ${kind}-----`;

const SECRET_DETAILS = [
  ...`password Password new_password password2 passwordHash passphrase db_pass client_secret token accessToken
      X-Api-Key refresh_tokens Authorization authorizationHeader cookie Set-Cookie cookieHeader privateKey
      private_key_pem secretAccessKey SecretString credentials sessionId WITNESS_KEY OWNER_TOKEN tokenValue
      MQ_PASS PGPASSWORD MYSQL_PWD MAPS_KEY X-Auth-Key X-Maps-Key Ocp-Apim-Subscription-Key x-goog-iap-jwt-assertion
      cvc2 cardNumber pin backupCodes totp PHPSESSID connect.sid SAMLResponse db.password.old user[password] auth
      SECRET_KEY_BASE masterKey client-key-data seedPhrase APIKey OAuthToken`
    .split(/\s+/)
    .map((name) => ({ [name]: SECRET })),
  { cookies: { sid: SECRET } },
  { [OUR_TOKEN]: "used as a key" },
  { header: { name: "Authorization", value: SECRET } },
  { tag: { Key: "db-password", Value: SECRET } },
  { headers: [["cookie", `sid=${SECRET}`]] },
  { rawHeaders: ["Host", "example.test", "X-Api-Key", SECRET] },
  { argv: ["login", "--password", SECRET] },
  { jwk: { kty: "OKP", x: "public", d: SECRET } },
  { user: { toJSON: () => ({ password: SECRET }) } },
  { diff: [{ attribute: "api_key", from: SECRET, to: SECRET }] },
  { patch: [{ op: "replace", path: "/user/password", value: SECRET }] },
  { ModifiedProperties: [{ Name: "ClientSecret", OldValue: [SECRET], NewValue: SECRET }] },
  { parameters: [{ ParameterKey: "DbPassword", ParameterValue: SECRET }] },
  { changes: { password: [SECRET, SECRET], secret: { before: SECRET, after: SECRET } } },
  { changes: [["~", "password", SECRET, SECRET]] },
  { diff: [{ kind: "E", path: ["user", "password"], lhs: SECRET, rhs: SECRET }] },
  { cookies: { id: SECRET }, secrets: { db_url: SECRET }, tokens: { app: SECRET } },
  { kind: "Secret", data: { url: SECRET } },
  { factor: { kind: "otp", value: SECRET } },
  { auth: { user: "ada", pass: SECRET, github: SECRET, extra: { key: SECRET } } },
  { tokens: { access: SECRET }, secrets: { PAYMENTS: SECRET } },
  ...[
    JSON.stringify({ logins: [{ type: "password", value: SECRET }] }),
    `request failed: ${JSON.stringify({ changes: [{ old: SECRET, field: "pin" }] })} (400)`,
    `credentials: ${JSON.stringify({ db: SECRET })}`,
    `{"a":{"password":"${SECRET}"},"a":1}`,
    `{"logins":[{"type":"password","value":"${SECRET}`,
    `{"secrets":["one","${SECRET}`,
    `${"[".repeat(5000)}{"password":"${SECRET}"}${"]".repeat(5000)}`,
    Array.from({ length: 5 }).reduce((text) => JSON.stringify({ body: text }), `token=${SECRET}`),
    `{ field: 'password', oldValue: '${SECRET}', newValue: '${SECRET}' }`,
    `- name: DB_PASSWORD\n  value: ${SECRET}`,
    `<add key="ApiKey" value="${SECRET}"/>`,
    `<ClientSecret><![CDATA[${SECRET}]]></ClientSecret>`,
    `Content-Disposition: form-data; name="password"\r\n\r\n${SECRET}\r\n--x`,
    `"secret":"${SECRET}"`,
    `<Password encrypted="no">${SECRET}</Password>`,
    `<login password="${SECRET}">ada</login>`,
    `API key: ${SECRET}`,
    `password={a}${SECRET}`,
    `{:password=>"${SECRET}"}`,
    `['api_key' => '${SECRET}']`,
    `{'password': b'${SECRET}'}`,
    `[password] => ${SECRET}`,
    `account%5Bpassword%5D=${SECRET}&a=1`,
    `next=${encodeURIComponent(`https://example.test/?token=${SECRET}`)}`,
    `payload=${encodeURIComponent(JSON.stringify({ password: SECRET }))}`,
    `password=a,b;${SECRET}`,
    `Server=db;User Id=app;Password=${SECRET};Pooling=true`,
    `db:\n  password: several plain words ${SECRET}\n  port: 1`,
    `CREATE USER app PASSWORD 'it''s ${SECRET}'`,
    `create user 'a'@'%' identified with caching_sha2_password by '${SECRET}'`,
    `ALTER USER app IDENTIFIED BY ${SECRET};`,
    `SET PASSWORD FOR app = PASSWORD('${SECRET}')`,
    `CREATE LOGIN app WITH PASSWORD = N'${SECRET}'`,
    `UPDATE users SET password_hash = crypt('${SECRET}', gen_salt('bf'))`,
    `INSERT INTO users (name, "password") VALUES ('a, (b', '${SECRET}'), (lower('c'), '${SECRET}')`,
    `https://b.example.test/k?X-Amz-Expires=60&X-Amz-Signature=${SECRET}`,
    `https://cdn.example.test/k?Expires=1&Signature=${SECRET}&Key-Pair-Id=K1`,
    `https://example.test/callback?code=${SECRET}&state=1`,
    `https://discord.com/api/webhooks/123/${SECRET}`,
    `curl -s -u app:${SECRET} https://example.test`,
    `mysql -u root -p${SECRET} app`,
    `deploy --client-secret ${SECRET}`,
    `the new password is ${SECRET}`,
    ...["sk-proj-", "AIza", "glpat-", "npm_", "whsec_", "hf_"].map((prefix) => `used ${prefix}${SECRET.repeat(3)}`),
    `sent Bearer ${SECRET} to the server`,
    `GET /\r\nAuthorization: Basic ${SECRET}\r\nHost: example.test`,
    `Authorization: ${SECRET}`,
    `Cookie: theme=dark; sid=${SECRET}`,
    `X-Api-Key: ${SECRET}`,
    `<login><user>ada</user><password>${SECRET}</password></login>`,
    `<wsse:Password Type="text">${SECRET}</wsse:Password>`,
    pem("PRIVATE KEY", SECRET),
    pem("OPENSSH PRIVATE KEY", SECRET),
    pem("PGP PRIVATE KEY BLOCK", SECRET),
    `-----BEGIN RSA PRIVATE KEY-----\n${SECRET} and the rest was cut off`,
    `PRIVATE+KEY+audit.example.test+0a1b2c3d+${SECRET}`,
    `pasted ${OUR_TOKEN} by mistake`,
    `eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.${SECRET}`,
    `postgres://app:${SECRET}@db.example.test/app`,
    `postgres://app:p@${SECRET}@db.example.test/app`,
    `https://example.test/callback?state=1&access_token=${SECRET}&x=2`,
    `DB_PASSWORD='two ${SECRET}' ./run`,
    `password="cut off ${SECRET}`,
    `login --password ${SECRET}`,
    `password: ${SECRET}`,
    JSON.stringify({ password: `a "quoted" ${SECRET}` }),
    JSON.stringify(JSON.stringify({ token: SECRET })),
  ].map((text) => ({ text })),
];

test.each(SECRET_DETAILS)("redacts the secret in %j, at any depth, and nothing beside it", (detail) => {
  const clean = redact({ kept: "yes", list: [1, { deeper: [[detail]] }] });
  expect(JSON.stringify(clean)).not.toContain(SECRET);
  expect(JSON.stringify(clean)).toContain("[redacted]");
  expect(clean).toMatchObject({ kept: "yes", list: [1, { deeper: [[{}]] }] });
  expect(redact(clean)).toBe(clean);
});

test.each([
  ["https://example.test/?a=1&token=abc&b=2", "https://example.test/?a=1&token=[redacted]&b=2"],
  ['{"user":"ada","password":"x","n":1}', '{"user":"ada","password":"[redacted]","n":1}'],
  ["Cookie: sid=1\nHost: example.test", "Cookie: [redacted]\nHost: example.test"],
  ["Authorization: Bearer abc123\nHost: example.test", "Authorization: [redacted]\nHost: example.test"],
  [
    '{"n":9223372036854775807,"logins":[{"type":"password","value":"x"}],"ok":true}',
    '{"n":9223372036854775807,"logins":[{"type":"password","value":"[redacted]"}],"ok":true}',
  ],
  ['sent { "a": 1 } and {"token":"a\\"b"}.', 'sent { "a": 1 } and {"token":"[redacted]"}.'],
  ["ALTER ROLE app PASSWORD 'x' VALID UNTIL 'infinity'", "ALTER ROLE app PASSWORD '[redacted]' VALID UNTIL 'infinity'"],
  ["INSERT INTO t (a, pwd, b) VALUES ('1', '2x', '3')", "INSERT INTO t (a, pwd, b) VALUES ('1', '[redacted]', '3')"],
  ["u[name]=ada&u[password]=x&u[role]=admin", "u[name]=ada&u[password]=[redacted]&u[role]=admin"],
  ["curl -H 'Authorization: Basic eDp5' example.test", "curl -H 'Authorization: [redacted]' example.test"],
  ["https://hooks.slack.com/services/T1/B2/abc x", "https://hooks.slack.com/services/T1/B2/[redacted] x"],
  ["user: ada password: plainword host: db", "user: ada password: [redacted] host: db"],
  ["paid with 4111 1111 1111 1111.", "paid with [redacted]."],
  ["mysql://app:pw@db/app", "mysql://app:[redacted]@db/app"],
])("keeps the text around the secret in %j", (text, expected) => {
  expect(redact({ text })).toEqual({ text: expected });
});

test.each([
  { tokenId: "tok_0123456789abcdef0123456789abcdef", token_type: "Bearer", tokenCount: 3, maxTokens: 4096 },
  { author: "ada", authority: "tax office", authorized: "yes", authMethod: "sso", bypass: "cache", compass: "north" },
  { commit: "9ab9d05c1f4e2b7a8d3c6e5f0a1b2c3d4e5f6a7b", sha256: "ab".repeat(32), id: crypto.randomUUID() },
  { secretName: "db", secretary: "bob", passwordChangedAt: "2027-01-02", accessKeyId: "AKIAIOSFODNN7EXAMPLE" },
  { key: "notes/1.md", publicKey: pem("PUBLIC KEY", "MCowBQYDK2VwAyEA"), nextToken: "page-2", d: 4, k: 1 },
  { hasPassword: true, token: null, secret: "" },
  { changed: ["password", "email"], allowedHeaders: ["authorization", "content-type"] },
  { tags: ["secret", "Q4 plan"], scopes: ["token", "repo:read"] },
  { note: "the bearer of bad news", recipe: "Best cookie: oatmeal", step: "Authorization: granted by bob" },
  { note: "Refreshed token: ok", code: "if (token == null) return", plan: "Top secret: the party is on Friday" },
  { url: "https://example.test:8443?from=ada@example.test", json: '{"token":null}' },
  { auth: { method: "saml", mfa: true, user: { id: "u-12345678", team: "ops" } }, authorization: "denied" },
  { authorization: { action: "Vault/keys/read", evidence: { role: "Reader", principalId: crypto.randomUUID() } } },
  { token: { id: "t1", symbol: "USDC", decimals: 18, expiresAt: "2027-01-02T00:00:00Z", scopes: ["a", "b"] } },
  { secrets: 12, pricePerToken: 0.5, is_secret: 0, hasPassword: "yes", inputTokens: 1200, num_cookies: "40" },
  { paymentSessionId: "ps_a1b2c3d4", SORT_KEY: "user#12345678", objectKey: "a1b2c3d4e5", boardingPass: "LH1234" },
  { errors: { password: ["is too short", "must contain a digit"] }, auth: "oauth2", PWD: "/home/ada/app" },
  { reason: "Failed to reset password: the link had expired", hint: "Password: must be at least 8 characters" },
  { secret: "arn:aws:secretsmanager:eu-west-1:123456789012:secret:app/db-Ab12Cd", on: "urn:app:token:a1b2c3d4e5" },
  { changes: [{ field: "email", old: "a1@example.test", new: "b2@example.test" }] },
  { type: "reset_password", to: "ada@example.test", body: '{ "apiKeys": 3, "auth": { "by": "sso" } }' },
  { sql: "SELECT password FROM users WHERE name = 'ada'", url: "https://example.test/?key=name&code=SPRING25" },
  { authorization: { matched: "allow-admins-v2", amount: 1200, code: "no_rule" }, policy: { Sid: "Stmt12345678" } },
  { apiKey: { team: "ops", lastUsed: "2027-01-02" }, path: "/oauth/token", from: "10.0.0.1", sshKey: "ssh-rsa AAAA1" },
  { error: "Cannot reset password: timeout", sql: "UPDATE users SET password = $1", env: "token={{ secrets.CI }}" },
  { card: "Fix the login", number: 4915112345678, note: 'Clicked "Forgot password" twice', cmd: "mysql -P 3306" },
])("does not change %j", (detail) => {
  expect(redact(detail)).toBe(detail);
});

test.each([
  [{ apiKey: { id: "k1", name: "CI", value: "x" } }, { apiKey: { id: "k1", name: "CI", value: "[redacted]" } }],
  [
    { field: "password", old: null, new: "x", by: "ada" },
    { field: "password", old: null, new: "[redacted]", by: "ada" },
  ],
  [
    { pin: 1234, backupCodes: [123456], card: { number: "4242424242424242", last4: "4242" } },
    { pin: "[redacted]", backupCodes: ["[redacted]"], card: { number: "[redacted]", last4: "4242" } },
  ],
])("keeps the shape of %j", (detail, expected) => {
  expect(redact(detail)).toEqual(expected);
});

test("the host's names count wherever a built-in name does", () => {
  const names = { alwaysRedact: ["date_of_birth", "état"], alwaysKeep: ["token", "date-of-birth"] };
  const detail = (value) => ({
    dateOfBirth: value,
    État: value,
    change: { field: "DATE_OF_BIRTH", new: value },
    body: JSON.stringify({ "user.date_of_birth": value }),
    form: `user[date_of_birth]=${value}&token=USDC`,
    swap: { token: "USDC" },
  });
  expect(redact(detail("7"), names)).toEqual(detail("[redacted]"));
  expect(redact({ dateOfBirth: { day: 1 }, token: OUR_TOKEN, accessToken: "x" }, names)).toEqual({
    dateOfBirth: "[redacted]",
    token: "[redacted]",
    accessToken: "[redacted]",
  });
});

test.each([["ssn"], [["user.ssn"]], [["ssn dob"]], [[""]], [[undefined]]])(
  "%j is rejected as a list of names",
  (list) => {
    expect(() => redact({}, { alwaysRedact: list })).toThrow("alwaysRedact must be a list of names");
  },
);

test.each([
  ['{ "cvv": "123", "sql": "PASSWORD \'x\'", "token": "USDC" }', {}, false],
  ['{"password":"[redacted]","url":"/?token=[redacted]","MQ_PASS":"x"}', { alwaysRedact: ["ssn"] }, false],
  ['{"cvv":"123"}', { alwaysRedact: ["cvv"] }, true],
  ['{"password":"x"}', {}, true],
  ['{"note":"sent Bearer abc123"}', {}, true],
])("the moved detail %s, with %j, is redacted again: %s", (text, names, wasRedacted) => {
  const clean = cleanDetail({ text, movedAs: "event" }, names);
  expect([clean.wasRedacted, clean.text !== text]).toEqual([wasRedacted, wasRedacted]);
});

test("redacting twice changes nothing more, so an exported row imports as it was", async () => {
  const text = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 9 }).map((fragments) => fragments.join(""));
  const name = fc.oneof(text, fc.constantFrom("name", "value", "kty", "d"));
  const details = fc.dictionary(name, fc.oneof(text, fc.array(text, { maxLength: 4 })), { maxKeys: 3 });
  await fc.assert(
    fc.property(details, (detail) => {
      const once = redact(detail);
      return redact(once) === once;
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("a secret that only the first pass exposes is redacted too", () => {
  const once = redact({ x_auth: "AUTH Bearer role_id", change: "set pwd = ?'a_auth", to: ["password", " a?["] });
  expect(redact(once)).toBe(once);
});
