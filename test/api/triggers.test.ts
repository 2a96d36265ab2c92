import { expect, test } from "vitest";
import { runCli } from "../harness/cli.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();

const createIgnoringTrigger = (event, table) =>
  log.runSql(`CREATE TRIGGER quiet BEFORE ${event} ON ${table} BEGIN SELECT RAISE(IGNORE); END`);
const listActions = async () => (await log.runSql("SELECT action FROM audit_log")).map(({ action }) => action).sort();

test.each([
  ["issuing a token", "INSERT", "audit_tokens", () => log.owner.createToken({ subject: "eve", role: "owner" })],
  ["revoking a token", "UPDATE", "audit_tokens", (id) => log.owner.revokeToken(id)],
  ["revoking every token", "UPDATE", "audit_tokens", () => log.owner.revokeAllTokens()],
  ["adding a rule", "INSERT", "audit_folders", () => log.owner.putFolder({ path: "hr/pay", posture: "private" })],
  ["closing a folder", "UPDATE", "audit_folders", () => log.owner.putFolder({ path: "hr", posture: "private" })],
  ["removing a rule", "DELETE", "audit_folders", () => log.owner.deleteFolder("hr")],
])("%s fails, and records nothing, when a trigger drops the write", async (_, event, table, write) => {
  const { id } = await log.owner.createToken({ subject: "ada", role: "owner" });
  await log.owner.putFolder({ path: "hr", posture: "open" });
  await createIgnoringTrigger(event, table);
  await expect(write(id)).rejects.toThrow(/did not store it.*trigger/);
  expect(await listActions()).toEqual(["folder.set", "token.create"]);
});

test("`token revoke --all` exits 2 when a trigger undoes it", async () => {
  await log.issueToken("ada", "owner");
  await log.runSql(
    "CREATE TRIGGER undo AFTER INSERT ON audit_log BEGIN UPDATE audit_tokens SET revoked_at = NULL; END",
  );
  const { code, stderr } = await runCli(["token", "revoke", "--all"], { log });
  expect([code, stderr]).toEqual([2, expect.stringContaining("trigger")]);
  expect(await listActions()).toEqual(["token.create"]);
});

test("a revocation whose audit row a trigger drops still applies, and says that it left no record", async () => {
  const token = await log.issueToken("ada", "owner");
  await createIgnoringTrigger("INSERT", "audit_log");
  await expect(log.owner.revokeAllTokens()).rejects.toThrow("did not store its audit row");
  expect((await log.sendRequest("/api/me", { token })).status).toBe(401);
});
