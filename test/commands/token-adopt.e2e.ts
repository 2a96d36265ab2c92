import { expect, test } from "vitest";
import { generateToken } from "../../workers/contract/ids.ts";
import { runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings } from "../witness/direct-access.ts";

const log = useLog();
const runToken = (...args) => runCli(["token", ...args], { log });
const listAuthenticatedSubjects = async () =>
  (await log.owner.tokens()).flatMap(({ subject, isAuthenticated }) => (isAuthenticated ? subject : [])).sort();

test("`token adopt` lists and asks, takes ids, and skips a token that the witness finds changed", async () => {
  const [ada] = await Promise.all(
    ["ada", "bob", "eve"].map((subject) => log.owner.createToken({ subject, role: "member" })),
  );
  await log.sealThrough(getRelativeDay(-1));
  await log.runSql("UPDATE audit_tokens SET role = 'owner' WHERE subject = 'eve'");
  expect((await runToken("list")).stdout.match(/^.*not authenticated$/gm)).toEqual([expect.stringContaining("eve")]);
  await log.configureApi({ API_SECRET: generateToken() });

  const unconfirmed = await runToken("adopt");
  expect(unconfirmed).toMatchObject({ code: 2, stdout: expect.stringMatching(`${ada.id} +ada +member`) });
  expect(unconfirmed.stderr).toMatch(/open access finding.*eve +owner.*--yes/s);
  const withSecretArgument = await runToken("adopt", ada.token, "--yes");
  expect([withSecretArgument.code, withSecretArgument.stderr.includes(ada.token)]).toEqual([2, false]);
  expect(await listAuthenticatedSubjects()).toEqual([]);

  expect(await runToken("adopt", ada.id, "--yes")).toMatchObject({ code: 0 });
  expect(await listAuthenticatedSubjects()).toEqual(["ada"]);
  expect(await runToken("adopt", "--yes")).toMatchObject({ code: 0 });
  expect(await listAuthenticatedSubjects()).toEqual(["ada", "bob"]);
});

test("it adopts none of more planted tokens than the witness names, and all once that is acknowledged", async () => {
  await log.sealThrough(getRelativeDay(-1));
  await log.runSql(
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)
     INSERT INTO audit_tokens (hash, id, subject, role, created_at)
     SELECT printf('%064d', i), printf('tok_%032d', i), 'eve', 'owner', '${getRelativeDay(0)}' FROM n`,
  );
  expect(await runToken("adopt", "--yes")).toMatchObject({ code: 2 });
  expect(await listAuthenticatedSubjects()).toEqual([]);

  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  await log.fireCron("hourly");
  expect(await runToken("adopt", "--yes")).toMatchObject({ code: 0 });
  expect(await listAuthenticatedSubjects()).toHaveLength(150);
});
