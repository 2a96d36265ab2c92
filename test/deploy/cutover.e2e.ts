import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { createClone, readCodeBlocks, runBlock } from "./documented.ts";
import { API, BUCKET, COPIES, createAccount, parsePublicKey, WITNESS } from "./stand-in.ts";

const PAGE = "docs/deploy.md";

test("someone else's audit_log stops the deploy, and the documented cutover imports its rows", async () => {
  const cloud = await createAccount();
  const cwd = createClone();
  const run = (block, env = {}) => runBlock(block, { cwd, env: { ...cloud.env, ...env } });
  const [table, rename, copy, start] = readCodeBlocks(PAGE, "Taking over an audit_log");
  const oldInsert = `INSERT INTO audit_log (user_id, event, address, created_at) VALUES
    ('ada', 'login', '203.0.113.7', '${getRelativeDay(-6)} 09:00:00'), (NULL, 'export', NULL, '${getRelativeDay(-6)} 09:00:00'),
    ('zoë', 'note.delete', NULL, '${getRelativeDay(-4)} 23:59:59')`;
  cloud.addDatabase("app");
  await cloud.runSql("app", `${table} CREATE TABLE d1_migrations (name TEXT); ${oldInsert}`);
  const oldRows = await cloud.runSql("app", "SELECT * FROM audit_log");

  const rejected = await cloud.recordWrites(() => cloud.runCli(["deploy", "--database", "app"]));
  expect(rejected).toMatchObject({ code: 2, writes: [] });
  expect(rejected.stderr).toMatch(/app already has audit_log.*"Taking over an audit_log" in \S+docs\/deploy.md/s);

  const key = parsePublicKey(await run(rename));
  await expect(cloud.runSql("app", oldInsert)).rejects.toThrow(/no column named user_id/);
  await cloud.owner.record({ actor: "ada", action: "note.create" });
  expect(await run(copy, cloud.ownerEnv)).toContain("Added 3 rows.");
  expect(await run(copy, cloud.ownerEnv)).toContain("Added 0 rows");
  expect(await run(start, cloud.ownerEnv)).toContain(`The log holds 5 rows, from ${getRelativeDay(-6)}T09:00:00.000Z`);

  expect((await cloud.owner.page({ order: "asc", limit: 3 })).rows).toMatchObject([
    {
      id: "old-1",
      at: `${getRelativeDay(-6)}T09:00:00.000Z`,
      actor: "ada",
      action: "login",
      detail: { address: "203.0.113.7" },
    },
    { id: "old-2", actor: "unknown", action: "export", detail: { address: null } },
    { id: "old-3", at: `${getRelativeDay(-4)}T23:59:59.000Z`, actor: "zoë", action: "note.delete" },
  ]);
  expect(await cloud.runSql("app", "SELECT * FROM audit_log_old")).toEqual(oldRows);
  expect(await cloud.runSql("app", "SELECT * FROM d1_migrations")).toEqual([]);
  expect(await cloud.runDailyAfter(getRelativeDay(0))).toBe("ok");
  await cloud.runSuccessfully(["verify", "--key", key], cloud.ownerEnv);
  await cloud.runSql("app", "DELETE FROM audit_log WHERE id = 'old-3'");
  expect(await cloud.runCli(["verify", "--key", key], cloud.ownerEnv)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("old-3"),
  });
});

test("a renamed log that is still to be imported keeps the witness waiting", async () => {
  const cloud = await createAccount();
  cloud.addDatabase("app");
  await cloud.runSql("app", "CREATE TABLE audit_log_old (id INTEGER)");
  expect(await cloud.runSuccessfully(["deploy", "--database", "app"])).toContain("The witness is not started");
  expect(cloud.getSecrets(WITNESS).WITNESS_SINCE).toBeUndefined();
});

test("the documented wrangler lines make an installation that doctor passes and deploy can upgrade", async () => {
  const cloud = await createAccount();
  const clone = createClone();
  const [stores, workers, adoption] = readCodeBlocks(PAGE, "With wrangler alone");

  const created = await runBlock(stores.replace("npm ci\n", ""), { cwd: clone, env: cloud.env });
  const [idLine] = /database_id = "[^"]+"/.exec(created);
  const config = join(clone, "wrangler.toml");
  writeFileSync(config, readFileSync(config, "utf8").replace(/^database_name = .*/gm, `$&\n${idLine}`));
  const output = await runBlock(workers, { cwd: clone, env: cloud.env });

  const { id, token } = await cloud.owner.createToken({ subject: "app", role: "writer" });
  const previousSecret = cloud.getSecrets(API).API_SECRET;
  const env = { ...cloud.env, ...cloud.ownerEnv };
  expect(await runBlock(adoption.replace("token adopt", "$& --yes"), { cwd: clone, env })).toContain(id);
  expect(cloud.getSecrets(API).API_SECRET).not.toBe(previousSecret);
  expect(await cloud.getTokenStatus(token)).toBe(200);

  await cloud.runSuccessfully(["doctor"], cloud.ownerEnv);
  expect(cloud.account.scripts[WITNESS]).toMatchObject({ subdomain: { enabled: false }, assets: [] });
  await cloud.runSuccessfully(["deploy"]);
  for (const bucket of [BUCKET, COPIES]) expect(cloud.account.buckets[bucket].rules).toHaveLength(1);
  expect((await cloud.owner.witness()).keys.current).toBe(parsePublicKey(output).replace("SIGNPOST_AUDIT_KEY=", ""));
});
