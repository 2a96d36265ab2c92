import { expect, test } from "vitest";
import { redact } from "../../workers/contract/redact.ts";
import { FRAGMENTS } from "./redact-fragments.ts";

const SECRET = "s3cr3t9ZqXw7";
const OUR_TOKEN = `spa_${SECRET.padEnd(43, "a")}`;

// At this length, a pattern with quadratic backtracking would exceed the test's timeout.
test("a long run of any one fragment is redacted without backtracking", () => {
  const runs = [...FRAGMENTS, 'token="', "token=\\", "token:", "://a:", "eyJaaaaaaaa.", "cookie: a", "Bearer a."];
  runs.push(
    "token=[",
    "token: a ",
    '{"a":1}',
    "name=token ",
    "password is a",
    "\npassword: is a",
    "<token>",
    "(a,",
    "?key=",
    ...["/reset/a", "/reset/Aa1", " replace '", "setuser >", "redis-cli ", "migrate ", "] AUTH a", "x password: a b "],
    ...["select pwd=?\nparams: a,", "update t set pwd=$99999 -- params: a\n", "select '", "%2F"],
    ...["number=", "pin:\n ", "\n auth: |\n  a b c", "密码", "a.", "token=)", 'token=a{"a":1}\n'],
  );
  for (const run of runs) {
    const text = `token: cookie: Bearer ${run.repeat(Math.ceil(200_000 / run.length))}\n${OUR_TOKEN}`;
    expect(JSON.stringify(redact({ text })), run).not.toContain(SECRET);
  }
}, 120_000);
