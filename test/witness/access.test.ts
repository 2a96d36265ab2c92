import { beforeEach, expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useLog } from "../harness/use-log.ts";
import { acknowledgeFindings, resignNote } from "./direct-access.ts";

const log = useLog({ inMemory: true });
const DAY = getRelativeDay(-3);
let token = null;

async function runAndListFindings() {
  await log.runDailyAfter(DAY);
  return (await log.readReport()).findings.map(({ kind, message }) => `${kind}: ${message}`);
}

/** Deletes the audit rows of tokens and rules, as retention would. */
const trimOwnRows = () => log.runSql("DELETE FROM audit_log");

beforeEach(async () => {
  token = await log.owner.createToken({ subject: "ada", role: "member" });
  await log.owner.putFolder({ path: "hr", posture: "open" });
  await log.owner.putFolder({ path: "hr/pay", posture: "sealed", readers: ["ada"] });
  await log.sealThrough(DAY);
});

test.each([
  [
    "a token's role is raised",
    "UPDATE audit_tokens SET role = 'owner'",
    /token "tok_\w+" is stored unrevoked, with the role "owner"/,
  ],
  ["a token's secret is swapped", "UPDATE audit_tokens SET hash = 'mine'", /token "tok_\w+" is stored unrevoked/],
  [
    "a reader is added",
    `UPDATE audit_folders SET readers = '["ada","eve"]' WHERE path = 'hr/pay'`,
    /rule of "hr\/pay"/,
  ],
  [
    "a rule is added",
    "INSERT INTO audit_folders (path, posture) VALUES ('board', 'open')",
    /rule of "board" is "open"/,
  ],
  ["a strict rule is removed", "DELETE FROM audit_folders WHERE path = 'hr/pay'", /was removed with no audit row/],
])("it is a finding, with or without the old rows, that %s by SQL", async (_, statement, message) => {
  await log.runSql(statement);
  expect(await runAndListFindings()).toEqual([expect.stringMatching(message)]);
  await trimOwnRows();
  expect(await runAndListFindings()).toEqual([expect.stringMatching(message)]);
  await acknowledgeFindings(log, (await log.readReport()).findingsId);
  expect([await runAndListFindings(), await runAndListFindings()]).toEqual([[], []]);
});

test.each([
  ["alone", () => log.owner.revokeToken(token.id)],
  ["with all the others", () => log.owner.revokeAllTokens()],
])(
  "a token that was revoked %s and is unrevoked by SQL is a finding, until it is revoked through the API",
  async (_, revoke) => {
    await revoke();
    await log.runSql("UPDATE audit_tokens SET revoked_at = NULL");
    expect(await runAndListFindings()).toEqual([expect.stringContaining(token.id)]);
    await log.owner.revokeToken(token.id);
    expect(await runAndListFindings()).toEqual([]);
  },
);

test("a writer's rows with the log's own actions neither excuse a change nor raise an alarm", async () => {
  const writer = log.createClient(await log.issueToken("app", "writer"));
  await writer.record([
    { actor: "app", action: "token.revoke_all" },
    { actor: "app", action: "folder.set", target: "hr/pay", detail: { posture: "open", readers: [] } },
  ]);
  expect(await runAndListFindings()).toEqual([]);
  await log.runSql("UPDATE audit_folders SET posture = 'open', readers = '[]'");
  expect(await runAndListFindings()).toHaveLength(1);
});

test("tokens and rules whose rows are deleted raise no alarm, nor does the first check of a log that was already trimmed", async () => {
  await trimOwnRows();
  expect(await runAndListFindings()).toEqual([]);
  await log.runSql("UPDATE audit_tokens SET created_at = ?", getRelativeDay(-30));
  const [key] = await log.sink.list("runs/");
  await log.sink.put(key, await resignNote(log, key, { access: undefined, expiredBefore: getRelativeDay(-20) }));
  expect([await runAndListFindings(), await runAndListFindings()]).toEqual([[], []]);
});
