import { cpSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { applyMigrations } from "../../cli/migrations.ts";
import { readFiles, runJsonAsOwner } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1/keys.json";
import { createTempDirectory } from "../harness/cli.ts";
import { useLog } from "../harness/use-log.ts";

const FROZEN = "test/fixtures/format-1";
const log = useLog();

test("an acknowledgement signed by the first release holds on a server and in its mirror, amended or not", async () => {
  const tables = await log.runSql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'audit_*'");
  const drops = tables.map(({ name }) => `DROP TABLE ${name};`).join("");
  await log.runSql(drops + readFileSync(`${FROZEN}/database.sql`, "utf8").trim());
  await applyMigrations(log);
  for (const [key, text] of Object.entries(readFiles(`${FROZEN}/sink`))) await log.sink.put(key, text);
  await log.configureWitness({ WITNESS_KEY: keys.privateKey, WITNESS_SINCE: "2025-03-02" });
  const mirror = createTempDirectory();
  cpSync(`${FROZEN}/sink`, mirror, { recursive: true });

  const runCommand = (...args) => runJsonAsOwner(log, [...args, "--key", keys.publicKey]);
  for (const amendments of [0, 1]) {
    if (amendments > 0) expect(await log.runDailyAfter("2025-03-11")).toBeNull();
    // It fails, since the seals of the years since then are overdue, but it copies what there is.
    expect((await runCommand("mirror", mirror, "--rows")).added).toMatchObject({ amendments });
    for (const source of [[], ["--from", mirror]])
      expect(await runCommand("verify", ...source, "--since", "2025-03-03", "--until", "2025-03-04")).toMatchObject({
        findings: { open: 0, acknowledged: 1 },
        days: [{ verdict: "tampered", failing: false, findings: [{ acknowledged: { by: "owner" } }] }],
      });
  }
});
