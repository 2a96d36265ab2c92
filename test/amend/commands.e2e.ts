import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalWorkers } from "../../cli/local/miniflare.ts";
import { AuditClient } from "../../workers/client/client.ts";
import { readFiles } from "../commands/command-setup.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { startDev } from "../local/running.ts";
import { NAME } from "./erasure-setup.ts";

const toExpectedResult = (code, pattern) => ({
  code,
  [code === 2 ? "stderr" : "stdout"]: expect.stringMatching(pattern),
});

test("a privacy officer erases a person from a local instance and its mirror, and accepts a change", async () => {
  const cwd = createTempDirectory();
  const owner = new AuditClient(await startDev(cwd, "--empty"));
  const runCommand = (...args) => runCli(args, { cwd });
  const runErase = (reason, ...args) => runCommand("erase", "--by", "dpo", "--reason", reason, ...args);
  const createRow = (id, offset, rest) => ({
    id,
    at: `${getRelativeDay(offset)}T12:00:00Z`,
    actor: "ada",
    action: "edit",
    ...rest,
  });
  await owner.importRows([
    createRow("hers-1", -5, { actor: NAME, target: "case-7", detail: { ip: "192.0.2.8", step: "request" } }),
    createRow("hers-2", -4, { actor: NAME }),
    createRow("about-her", -4, { detail: { invited: NAME } }),
    createRow("other", -3, { target: `gri${NAME}` }),
  ]);
  expect(await runErase("ticket 41", "--actor", NAME)).toMatchObject(toExpectedResult(2, /not started/));
  for (const step of ["start", "run"]) await runCommand("witness", step);
  await runCommand("mirror", "mirror", "--rows");

  for (const [reason, args, errorPattern] of [
    ["ticket 41", [], /Say which rows/],
    ["ticket 41", ["--search", NAME], /does not take --search.*Use --mentions/],
    ["ZELDA@example.test asked", ["--actor", NAME], /--reason holds "zelda@example.test"/],
    ["about case-7", ["--actor", NAME], /--reason holds "case-7"/],
    ["seen at 192.0.2.8", ["--actor", NAME], /--reason holds "192.0.2.8"/],
    ["Zeldas request", ["--mentions", "zelda"], /--reason holds "zelda"/],
    ["for Miller", ["--mentions", "Zelda Miller"], /--reason holds "Miller"/],
  ])
    expect(await runErase(reason, ...args, "--yes")).toMatchObject(toExpectedResult(2, errorPattern));
  expect(await runErase("request 41", "--actor", NAME)).toMatchObject({
    ...toExpectedResult(2, /Nothing was changed/),
    stdout: expect.stringMatching(/erases 2 rows on 2 days.*miss 1 row.*kept there for ever/s),
  });
  const { stdout: preview } = await runErase("request 41", "--mentions", NAME.toUpperCase());
  expect(preview).toMatch(/^actor +2 +zelda@example.test\ndetail.invited +1 +zelda@example.test$/m);
  expect(preview).toMatch(/The rows:.* case-7 .*erases 3 rows on 2 days.*keeps 1 row in which/s);
  expect(preview).not.toContain("grizelda");
  expect(await runErase("ticket 41", "--actor", "nobody")).toMatchObject(toExpectedResult(0, /nothing was ordered/));
  expect((await owner.witness()).erasing).toEqual([]);

  for (const filter of ["--actor", "--mentions"])
    expect(await runErase("ticket 41", filter, NAME, "--until", getRelativeDay(-2), "--yes")).toMatchObject(
      toExpectedResult(0, /The order is era_/),
    );
  expect(await runCommand("status")).toMatchObject(toExpectedResult(0, /2 orders waiting/));
  expect((await runCommand("witness", "run")).code).toBe(0);
  expect([(await owner.witness()).erasing, (await owner.page({ search: NAME })).rows]).toMatchObject([
    [],
    [{ id: "other" }],
  ]);
  expect(await runCommand("verify")).toMatchObject(toExpectedResult(0, /intact .* rows erased/));
  expect(await runCommand("mirror", "mirror")).toMatchObject(toExpectedResult(0, /still holds 3 rows/));
  expect(await runCommand("mirror", "mirror", "--apply-erasures")).toMatchObject(
    toExpectedResult(0, /Took out 3 erased rows/),
  );
  expect(Object.values(readFiles(join(cwd, "mirror"))).join()).not.toContain(`"${NAME}`);

  const stateDir = join(cwd, ".signpost-audit");
  const workers = await LocalWorkers.start({ stateDir, apiSecrets: {}, witnessSecrets: {} });
  await workers.runSql("UPDATE audit_log SET actor = 'eve' WHERE id = 'other'").finally(() => workers.stop());
  const [id] = /fnd_\w+/.exec((await runCommand("verify")).stdout);
  expect(await runCommand("witness", "acknowledge", id, "--by", "ops", "--reason", "a typo")).toMatchObject(
    toExpectedResult(0, /old values of 1 row: other.*signpost-audit repair.*kept there for ever/s),
  );
  expect(await runErase("ticket 42", "--id", "gone")).toMatchObject(toExpectedResult(0, /open finding waits/));
  expect((await runCommand("witness", "run")).code).toBe(0);
  expect(await runCommand("verify")).toMatchObject(toExpectedResult(0, /Acknowledged by ops/));
});
