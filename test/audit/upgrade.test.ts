import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listMigrationNames } from "../../cli/migrations.ts";
import { useSharedLog } from "../api/reusable-log.ts";
import { getRelativeDay } from "../harness/days.ts";

const log = useSharedLog();

test("no migration, applied or still to come, is a finding, and an index that is then dropped is one", async () => {
  const [first, ...later] = listMigrationNames();
  const applyMigration = (name) =>
    log.runSql(`${readFileSync(`migrations/${name}`, "utf8")} INSERT INTO audit_migrations (name) VALUES ('${name}')`);
  await log.runSql(
    "DROP TABLE audit_log; DROP TABLE audit_tokens; DROP TABLE audit_folders; DROP TABLE audit_erased; DELETE FROM audit_migrations",
  );
  await applyMigration(first);
  let daysAgo = later.length + 4;
  await log.seedDays(getRelativeDay(-daysAgo), 3);
  await log.sealThrough(getRelativeDay(-daysAgo));
  for (const name of later) {
    await applyMigration(name);
    daysAgo--;
    expect(await log.runDailyAfter(getRelativeDay(-daysAgo)), name).toBeNull();
  }
  await log.runSql("DROP INDEX audit_log_by_target");
  await log.runDailyAfter(getRelativeDay(1 - daysAgo));
  expect((await log.readReport()).findings).toMatchObject([
    { kind: "schema", message: expect.stringContaining('"audit_log_by_target" was removed') },
  ]);
});
