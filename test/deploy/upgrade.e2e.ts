import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listMigrationNames } from "../../cli/migrations.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import { sha256 } from "../api/responses.ts";
import { readFiles } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1/keys.json";
import { API, BUCKET, COPIES, createAccount, WITNESS } from "./stand-in.ts";

const FROZEN = "test/fixtures/format-1";
const OLD_CODE = "export default { fetch() {} }; export class SinkReader {}";

/** Returns an account as the first release's `deploy` left it, with the log that the same release wrote. */
async function createFirstReleaseAccount() {
  const cloud = await createAccount();
  const { databases, buckets, scripts } = cloud.account;
  cloud.addDatabase(API);
  buckets[BUCKET] = { rules: [{ id: "signpost-audit", enabled: true, condition: { type: "Indefinite" } }] };
  await cloud.runSql(API, readFileSync(`${FROZEN}/database.sql`, "utf8").trim());
  const sink = await cloud.runtime.getBucket(BUCKET);
  for (const [key, text] of Object.entries(readFiles(`${FROZEN}/sink`))) await sink.put(key, text);

  const createWorker = (binding, crons, enabled) => ({
    code: OLD_CODE,
    compatibilityDate: "2026-04-01",
    bindings: [{ type: "d1", name: "DB", database_id: databases[0].uuid }, binding],
    crons,
    subdomain: { enabled, previews_enabled: false },
  });
  scripts[WITNESS] = createWorker({ type: "r2_bucket", name: "SINK", bucket_name: BUCKET }, ["0 3 * * *"], false);
  scripts[API] = createWorker(
    { type: "service", name: "SINK_READER", service: WITNESS, entrypoint: "SinkReader" },
    [],
    true,
  );
  cloud.setSecret(WITNESS, "WITNESS_KEY", keys.privateKey);
  cloud.setSecret(WITNESS, "WITNESS_SINCE", "2025-03-02");
  cloud.setSecret(WITNESS, "WITNESS_ALERT_URL", `${cloud.url}/hooks/alert`);
  cloud.setSecret(API, "OWNER_TOKEN", `spa_${"x".repeat(43)}`);
  return cloud;
}

const UNATTENDED = { WITNESS_ALERT_URL: "", WITNESS_HEARTBEAT_URL: "", WITNESS_TIMESTAMP_URL: "" };

async function listFailedChecks(cloud) {
  const { checks } = JSON.parse((await cloud.runCli(["doctor", "--json"])).stdout);
  // The frozen log's last seal is long past.
  return checks.flatMap(({ name, result }) => (result === "ok" || name === "Last seal on time" ? [] : name));
}

test("an upgrade from the first release adds the bucket, lock, crons and migrations, and keeps the rest", async () => {
  const cloud = await createFirstReleaseAccount();
  const { databases, buckets, scripts } = cloud.account;
  const getPreservedState = () =>
    structuredClone([databases, buckets[BUCKET], cloud.getSecrets(WITNESS), cloud.getSecrets(API).OWNER_TOKEN]);
  const before = getPreservedState();
  expect(await listFailedChecks(cloud)).toEqual(
    expect.arrayContaining(["Checkpoints locked", "Workers wired", "Cron registered"]),
  );

  // The old witness must never see a new migration. The new one must work before that migration is applied.
  const codeAtMigration = new Set();
  cloud.injectFault = ({ name, isWrite }) => {
    if (!isWrite || !name.includes("/query")) return;
    codeAtMigration.add(scripts[WITNESS].code);
    return "lost";
  };
  const interrupted = await cloud.runCli(["deploy"], UNATTENDED);
  expect(interrupted.code).toBe(listMigrationNames().length > 1 ? 2 : 0);
  expect(codeAtMigration).not.toContain(OLD_CODE);
  expect(await cloud.runDailyAfter("2025-03-11")).toBe("ok");

  cloud.injectFault = () => {};
  expect(await cloud.runSuccessfully(["deploy"], UNATTENDED)).toMatch(/timestamps are off.*deploy --timestamps/);
  expect(getPreservedState()).toEqual(before);
  expect(buckets[COPIES].rules).toMatchObject([{ prefix: "checkpoints/" }]);
  expect(await listFailedChecks(cloud)).toEqual([]);
  expect(await cloud.runDailyAfter("2025-03-12")).toBe("ok");
  expect((await cloud.owner.witness()).findings).toEqual([]);
  await cloud.runSuccessfully(["verify", "--key", keys.publicKey, "--until", "2025-03-13"], cloud.ownerEnv);
});

/** Stores a token as the first release did, and with its `token.create` row unless `isRecorded` is false. */
async function insertToken(cloud, { subject = "app", role = "writer", expiresAt = null, isRecorded = true } = {}) {
  const [id, token] = [`tok_${crypto.randomUUID().replaceAll("-", "")}`, generateToken()];
  const quote = (text) => (text === null ? "NULL" : `'${text.replaceAll("'", "''")}'`);
  const now = quote(new Date().toISOString());
  const insertRow = `INSERT INTO audit_tokens (hash, id, subject, role, created_at, expires_at)
    VALUES ('${sha256(token)}', '${id}', ${quote(subject)}, '${role}', ${now}, ${quote(expiresAt)})`;
  const insertEvent = `INSERT INTO audit_log (id, at, actor, action, target, via, detail) VALUES ('aud_${id}', ${now},
    'owner', 'token.create', '${id}', 'tok_owner', ${quote(JSON.stringify({ subject, role, expiresAt }))})`;
  await cloud.runSql(API, isRecorded ? `${insertRow}; ${insertEvent}` : insertRow);
  return { id, token };
}

test("an upgrade adopts the live tokens once, without a lockout, and resumes after each failed write", async () => {
  const cloud = await createFirstReleaseAccount();
  const subject = 'o\'brien; -- é "x"';
  const live = [await insertToken(cloud, { subject, role: "auditor", expiresAt: "2999-01-01T00:00:00.000Z" })];
  // Enough for more than one `wrangler d1 execute` command.
  for (let index = 0; index < 50; index++) live.push(await insertToken(cloud));
  const expired = await insertToken(cloud, { expiresAt: "2020-01-01T00:00:00.000Z" });
  const revoked = await insertToken(cloud);
  await cloud.runSql(API, `UPDATE audit_tokens SET revoked_at = '2020' WHERE id = '${revoked.id}'`);
  const reported = await insertToken(cloud, { role: "owner", isRecorded: false });
  const getStatuses = (tokens) => Promise.all(tokens.map(({ token }) => cloud.getTokenStatus(token)));

  let output = "";
  for (const [callPattern, faultMode] of [
    [/query UPDATE audit_tokens/, "lost"],
    [/query UPDATE audit_tokens/, "stored"],
    [/^POST workers\/scripts\/signpost-audit\/versions/, "lost"],
    [/^POST workers\/scripts\/signpost-audit\/versions/, "stored"],
  ]) {
    cloud.injectFault = ({ name }) => (callPattern.test(name) ? faultMode : undefined);
    const { code, stdout, stderr } = await cloud.runCli(["deploy"], UNATTENDED);
    expect([code, stderr], stdout).toEqual([2, expect.stringContaining("An injected failure")]);
    expect(cloud.account.scripts[API].code).toBe(OLD_CODE);
    output = stdout + stderr;
    // The first run deployed the new witness, which now reports the unrecorded token.
    if (faultMode === "lost") await cloud.runDailyAfter("2025-03-11");
  }
  cloud.injectFault = () => {};
  await cloud.runSuccessfully(["deploy"], UNATTENDED);
  expect(output).toMatch(new RegExp(`Adopted these.*${live[0].id} +${RegExp.escape(subject)} +auditor`, "s"));
  expect(output).toMatch(new RegExp(`Not adopted.*${reported.id}`, "s"));
  expect(await getStatuses(live)).toEqual(live.map(() => 200));
  await cloud.runDailyAfter("2025-03-12");
  const { findings } = await cloud.owner.witness();
  expect(findings).toMatchObject([{ kind: "access", message: expect.stringContaining(reported.id) }]);
  const { rows } = await cloud.owner.page({ action: "token.adopt", limit: 1000 });
  expect(rows.map(({ target }) => target)).toEqual(expect.arrayContaining(live.map(({ id }) => id)));
  expect(rows.find(({ target }) => target === live[0].id)).toMatchObject({ via: "deploy", detail: { subject } });

  await cloud.runSql(API, "UPDATE audit_tokens SET revoked_at = NULL");
  const planted = await insertToken(cloud, { role: "owner" });
  await cloud.runSuccessfully(["deploy"], UNATTENDED);
  expect(await getStatuses([live[0], expired, revoked, reported, planted])).toEqual([200, 401, 401, 401, 401]);

  cloud.setSecret(API, "API_SECRET", null);
  const { code, stderr } = await cloud.runCli(["deploy"], UNATTENDED);
  expect([code, stderr]).toEqual([0, expect.stringContaining("token adopt")]);
  expect(await getStatuses([live[0], planted])).toEqual([401, 401]);
});
