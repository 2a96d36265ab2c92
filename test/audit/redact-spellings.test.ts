import { expect, test } from "vitest";
import { redact } from "../../workers/contract/redact.ts";

// The many ways to write one secret: its first character, its punctuation, its line and its language.

const SECRET = "Zq7xK9vLm2";
const filterLeaks = (details, secret = SECRET) =>
  details.filter((detail) => JSON.stringify(redact({ detail })).includes(secret));

test("a value is redacted entirely, whatever punctuation it begins with or contains", () => {
  const values = [..."!#$%()*+-./:<>?@[\\]^_`{|}~"].flatMap((sign) => [`${sign}X`, `${sign}${sign}X`, `a1${sign}-X=`]);
  values.push(
    ...["{X}", "{{X}}", "[X]", "{}X", "[a]]X", '{"a":1}X', "a('b')X", "`a`X", 'a1"-X', "a1)))))X", "/a7B/X+=", "${X"],
  );
  const texts = ["password:", "password: ", "token=", "auth=", "secret: ", "--password "].flatMap((name) =>
    values.map((value) => name + value.replace("X", SECRET)),
  );
  // These are a URL's scheme, the next option and an account of a sign-in.
  const others = [`secret: //${SECRET}`, `--password -${SECRET}`, `--password --${SECRET}`, `auth={"a":1}${SECRET}`];
  expect(filterLeaks(texts.filter((text) => !others.includes(text)))).toEqual([]);
});

test.each([
  [{ password: { last: SECRET } }],
  [{ token: { result: SECRET } }],
  [{ apiKeys: { [SECRET]: "ada" } }],
  [{ auth: { github: [SECRET] } }],
  [{ credentials: { pin: "hunter" } }, "hunter"],
  [{ pAsSwOrD: SECRET }],
  [{ ssoSessionId: SECRET }],
  [{ password: "@Pass1234" }, "1234"],
  [{ secrets: { door: 837492 } }, "837492"],
  [{ credentials: "12345678901234567890" }, "1234"],
  [`ada:password:${SECRET}`],
  [`${"a.".repeat(70)}password=${SECRET}`],
  [`session="user=ada password=${SECRET}"`],
  [`number=1|password=${SECRET}`],
  [`login --password a&-${SECRET}`],
  [`<password>{"a":"${SECRET}"}</password>`],
  [`Cookie: prefs={"a": "b" }; sid=${SECRET}`],
  [`Authorization: Basic "${SECRET}"`],
  ["signed in with password: letmein from home", "letmein"],
  ["failed to connect with password: letmein", "letmein"],
  ["secret: Abc-Def-Ghi-Jkl-Mno-Pqr", "Ghi"],
  ["secret: тайна1234", "1234"],
])("redacts the secret in %j", (detail, secret) => {
  expect(filterLeaks([detail], secret)).toEqual([]);
});

test.each([
  ["password:{last}", "password:[redacted]"],
  ["(token=abc). [token=abc] <a>token=abc</a>", "(token=[redacted]). [token=[redacted]] <a>token=[redacted]</a>"],
  ['<a href="/?token=abc"/>', '<a href="/?token=[redacted]"/>'],
  ["db:\n  password:\n    two words\n    more\n  port: 1", "db:\n  password:\n    [redacted]\n  port: 1"],
  ['token: # for CI\r\n\r\n  "abc"\r\nport: 1', "token: # for CI\r\n\r\n  [redacted]\r\nport: 1"],
  ["- secret: |\n    a: b\n\n    c\n  port: 1", "- secret: |\n    [redacted]\n  port: 1"],
  ['"api_key": >-\n  abc\n  def\n', '"api_key": >-\n  [redacted]\n'],
  ['credentials: !vault |\n  {"id":"a"}\n  b\nport: 1', "credentials: !vault |\n  [redacted]\nport: 1"],
  ["- name: DB_PASSWORD\n  value: |\n    abc\n- name: B", "- name: DB_PASSWORD\n  value: |\n    [redacted]\n- name: B"],
  ["passwords:\n- abc\n- def\nport: 1", "passwords:\n- [redacted]\nport: 1"],
  ["用户密码：abc，角色：admin", "用户密码：[redacted]，角色：admin"],
  ["Mot de passe : soleil", "Mot de passe : [redacted]"],
  ["contrase%C3%B1a=sol&a=1", "contrase%C3%B1a=[redacted]&a=1"],
])("%j becomes %j", (text, expected) => {
  expect(redact({ text })).toEqual({ text: expected });
});

test.each(
  `Passwort neuesKennwort contraseña CONTRASENA contrasen\u0303a_nueva senha novaSenha motDePasse mot_de_passe wachtwoord
   hasło lösenord şifre Пароль новый_пароль 密码 确认密码 密碼 パスワード パスワード確認 비밀번호`.split(/\s+/),
)("%s names a password", (name) => {
  const details = [{ [name]: "geheim" }, { field: name, new: "geheim" }, [[name, "geheim"]]];
  const texts = [`${name}=geheim`, `${name}: geheim`, `<${name}>geheim</${name}>`];
  expect(filterLeaks([...details, ...texts], "geheim")).toEqual([]);
});

test("a host's name is found in text that has no spaces", () => {
  expect(redact({ text: "用户ssn=12" }, { alwaysRedact: ["ssn"] })).toEqual({ text: "用户ssn=[redacted]" });
});

test("a PIN has four digits or more", () => {
  const forms = (pin) => [{ pin }, { newPin: `${pin}` }, { pins: [pin] }, { pin: { old: pin } }, `pin=${pin}`];
  expect(filterLeaks(forms(4821), "4821")).toEqual([]);
  const kept = { forms: [17, 101, "GPIO17"].map(forms), pin: { mode: "out", pull: "up", hertz: 1000 } };
  expect(redact(kept)).toEqual(kept);
});

test.each([
  { resenha: "boa", passwortGeaendertAm: "2027-01-02", 密码错误次数: 12, пароль_изменён: "вчера" },
  { empty: "password:\nport: 1", nested: "secret:\n  name: db\n  optional: true", list: "secrets:\n- name: db" },
  { stack: "Error: bad token:\n    at check (auth.js)", next: "- password:\n- other" },
  { note: "Forgot password: the link was sent", link: "auth://callback/12345", printed: "auth: { method: 'sso' }" },
  { apiKey: { last4: "a1b2", sha256Fingerprint: "ab" }, tokens: { "0xa1b2c3d4e5": 1200000 } },
])("does not change %j", (detail) => {
  expect(redact(detail)).toEqual(detail);
});
