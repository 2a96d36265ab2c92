import { DrizzleQueryError } from "drizzle-orm/errors";
import { expect, test } from "vitest";
import { redact } from "../../workers/contract/redact.ts";

// Values that only their context identifies as secret or plain: a path, a query, a command or a sibling member.

const SECRET = "Maple-4-lantern";
const HEX = "9f86d081884c7d659a2feaa0c55ad015";
const UUID = "3f2b8c1e-5a47-4d09-b6e3-71c0a9d4e852";

/** `template` has `$` where the secret is. The result must differ from the input at those positions only. */
function expectRedacted(template, secret = SECRET) {
  const fill = (value) => JSON.parse(JSON.stringify({ template }).replace(/\$(?!\d)/g, value));
  const redacted = redact(fill(secret));
  expect(redacted).toEqual(fill("[redacted]"));
  expect(redact(redacted)).toBe(redacted);
}

test.each([
  "/auth/reset-password/$?next=/home",
  "https://example.test/password/reset/$",
  "GET /accounts/reset/MQ/$/ 302",
  "Open https://example.test/invite/$.",
  "/invite/accept/$#top",
  "/api/verifyEmail/$",
  "/email/verify/12/$",
  "/users/confirm_email/$",
  "/magic-link/$",
  "/password_resets/$/edit",
  "/v1/auth/token/lookup/$",
])("redacts the token in the path %s", (path) => {
  for (const token of [SECRET, HEX, UUID, "kQzXbTrLmWpVnYcHdJsF"]) expectRedacted(path, token);
});

test.each(["/invitations/$/accept", "/api/lookup/$"])("redacts a token but not a record id in %s", (path) => {
  expectRedacted(path);
  for (const id of [UUID, HEX, "42", "inv_1Nq8Zk2eZvKY"]) {
    const detail = { path: path.replace("$", id) };
    expect(redact(detail)).toBe(detail);
  }
});

test.each([
  new DrizzleQueryError('insert into "user" ("id", "token", "age") values (?, ?, ?), (?, ?, ?)', [
    1,
    "$",
    30,
    2,
    "$",
    40,
  ]).message,
  'Failed query: insert into "user" ("id", "name", "password") values (null, ?, ?)\nparams: ada,$\n    at run (db.js:1:2)',
  'Failed query: select "id", "token" from "tokens" where "tokens"."token" = ? limit ?\nparams: $,100',
  'Failed query: update "user" set "prefs" = ?, "password" = ? where "id" = ?\nparams: {"a":1},$,u-1',
  "Failed query: update t set name = $2, api_key = $1\nparams: $,ada",
  'Query: update t set name = ?, secret = ? -- params: ["ada", "$"]\nQuery: select a from t where b = ? -- params: ["c"]',
  "[SQL: UPDATE t SET name=%s, password=%s]\n[parameters: ('ada', '$')]",
  JSON.stringify({ log: 'update t set a = ?, pwd = ? -- PARAMETERS: ["b","$"]', status: 500 }),
  { sql: "INSERT INTO t (name, password) VALUES (lower(?), crypt(?, gen_salt()))", bindings: ["ada", "$"] },
  { text: "select * from t where org = $1 and token in ($2, $3) limit $4", values: ["acme", "$", "$", 500] },
  { query: "update t set password = ?2 where id = ?1", params: '["u-1","$"]' },
  { statement: "update t set password = :pass where id = :id", parameters: { pass: "$", id: "u-1" } },
  {
    sql: "insert into t (name, token) values (?, ?)",
    args: [
      ["ada", "$"],
      ["bo", "$"],
    ],
  },
  { sql: "update t set note = 'why?', pwd = ? where id = ?", params: ["$", "u-1"] },
  { sql: "ALTER USER ? IDENTIFIED BY ?", params: ["app", "$"] },
])("redacts only the secret bound parameters of %j", (template) => expectRedacted(template));

test.each([
  [`Lovelace, Ada,${SECRET},u-1`, "Lovelace,[redacted],u-1"],
  ["ada,Maple,lantern,u-1", "ada,[redacted],u-1"],
  ["ada,Maple-4-lan", "ada,[redacted]"],
])("redacts every candidate position in the ambiguous parameter list %s", (input, expected) => {
  const prefix = "Failed query: update t set name = ?, password = ? where id = ?\nparams: ";
  expect(redact({ error: prefix + input })).toEqual({ error: prefix + expected });
});

test.each([
  { fieldName: "SMTP Password", changedFrom: "$", changedTo: "$" },
  { key: "api.token", changed_from: "$", changed_to: "$" },
  { field: "Client Secret", fromString: "$", toString: "$" },
  { change: "runners token", from: "$", to: "$", author_name: "ada" },
  { attribute: "password", valueBefore: "$", value_after: "$" },
  "{ change: 'deploy_token', from: '$', to: '$' }",
  "AUTH $",
  "auth default $",
  "SELECT 1\nAUTH app $\nPING",
  '1700000000.1 [0 10.0.0.1:5000] "AUTH" "app" "$"',
  "redis-cli -h db AUTH $",
  "HELLO 3 AUTH app $ SETNAME worker",
  "MIGRATE db 6379 k 0 5000 AUTH2 app $ KEYS a",
  "CONFIG SET requirepass $",
  "masterauth $",
  "ACL SETUSER app on >$ >$ ~cache:* +get",
  { command: { name: "auth", args: ["$"] } },
  ["CONFIG", "SET", "requirepass", "$"],
  "ALTER USER app IDENTIFIED WITH caching_sha2_password BY '$' REPLACE '$' RETAIN CURRENT PASSWORD",
  "alter user app identified by random password replace '$'",
  "SET PASSWORD = '$' REPLACE '$'",
  "mysqladmin -u root password $",
  { role_id: "web-1", secret_id: "$" },
  { secret_id: "$", secret_id_accessor: "a-1", secret_id_ttl: 600 },
  { VAULT_SECRET_ID: "$" },
  "vault write auth/approle/login role_id=web-1 secret_id=$",
  "secret_id: $\nrole_id: web-1",
  { github_auth: "$", mongo_auth: { key: "$" } },
])("redacts only the secret in %j", (template) => expectRedacted(template));

test.each([
  "AUTH $",
  { redis_auth: "$", basicAuth: "$", proxy_authorization: "$" },
  "Wrong password: $ for user ada",
  "your temporary password: $ please change it",
  "Invalid password: $ was rejected",
])("redacts a dictionary word in %j", (template) => expectRedacted(template, "letmein"));

test("JSON text under a secret's name is redacted completely if it contains a secret", () => {
  expect(redact({ SecretString: `{"user":"ada","db":"${SECRET}"}`, token: `["${SECRET}"]`, pin: "[4821]" })).toEqual({
    SecretString: "[redacted]",
    token: "[redacted]",
    pin: "[redacted]",
  });
});

test.each([
  { paths: ["/invite/42", "/verify/email", "/reset/step-2-of-3", "/invite/spring-2027-campaign", `/preset/${HEX}`] },
  {
    paths: [
      "src/verify/checkDays2.ts",
      "/verify/Ada1815@example.test",
      "/lookup/ORD-2027-000123",
      "/verify/2027-01-02",
    ],
  },
  { error: 'Failed query: select "id", "password" from "user" where "email" = ?\nparams: ada@example.test' },
  { query: "update api_keys set name = ?, max_tokens = ? where id = ?", params: ["CI-2027-key", 4096, "k-1"] },
  { query: "how to reset a password?", params: ["en"] },
  { change: "visibility", from: "private", to: "public" },
  { name: "Reset password", from: "noreply@example.test", to: "ada@example.test" },
  { notes: ["AUTH failed", "AUTH service down", "auth v2", "AUTH LOGIN", "OAUTH client-1234", "the AUTH command"] },
  { sql: "SELECT replace('a', 'b', 'c')", note: "password page: replace 'Login' with 'Sign in'" },
  { secretId: "prod/db-2027", secret_id: "billing-key-2" },
  { roleId: 3, secretId: 1207 },
  { region_auth: "EU", preferredAuth: "passkey", two_factor_auth: "sms", lastAuth: 1790000000, pre_auth: 25.5 },
  { last_authorization: "2027-01-02", lastPassword: "2027-01-02T03:04:05.000Z", auth: "2027-01-02 03:04:05+01:00" },
  { accessToken: "15m", refreshToken: "30 days", token: { lifetime: "PT1H" }, time_to_first_token: 1250.5 },
  { dbSessionId: 81234, session_id: "5512", credential: 17, input_token: 1500 },
  { UNIQUE_KEY: "email", CLUSTERING_KEY: "day", DEDUPE_KEY: "url", HASH_KEY: "id", TENANT_KEY: "tenant_id" },
  { columns: { password: "varchar(255)", api_key: "TEXT NOT NULL", token: "string" } },
  { note: "Reset password: sent to the user by email", reason: "Changed password: administrator asked for it" },
  { note: "Invalid password: attempts exceeded the limit", help: "Forgot password: contact your administrator" },
  { note: "Password: users must rotate it yearly", log: "password: requested by the help desk" },
  { credential: '{"type":"webauthn","createdAt":"2027-01-02"}', secrets: "[]", apiKey: '[{"id":"k1","name":"CI"}]' },
])("does not change %j", (detail) => {
  expect(redact(detail)).toEqual(detail);
});
