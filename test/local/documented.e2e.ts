import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { readCodeBlocks, runBlock } from "../deploy/documented.ts";
import { createAccount } from "../deploy/stand-in.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { startDev } from "./running.ts";

test("the page's lines seal a file of history, and change a row that verify names and repair puts back", async () => {
  const cwd = createTempDirectory();
  const { env } = await createAccount();
  const rows = [-4, -3].map((offset) => `row${offset},${getRelativeDay(offset)}T12:00:00Z,ada,note.update`);
  writeFileSync(join(cwd, "history.csv"), ["id,at,actor,action", ...rows].join("\n"));
  await startDev(cwd, "--empty");
  await runBlock(readCodeBlocks("docs/local.md", "Sealing your own history")[0], { cwd });

  const [edit] = readCodeBlocks("docs/local.md", "Changing a row behind its back");
  await runBlock(`${edit.trimEnd()} --config "${resolve("wrangler.toml")}"`, { cwd, env });
  const { code, stdout } = await runCli(["verify"], { cwd });
  expect([code, stdout.match(/row-\d/g)]).toEqual([1, ["row-4"]]);
  expect((await runCli(["repair", "--yes"], { cwd })).stdout).toContain("Put back 1 row");
  expect((await runCli(["verify"], { cwd })).code).toBe(0);
});

test("the library page's lines seal and verify the rows in an application's own local database", async () => {
  const cwd = createTempDirectory();
  const { env } = await createAccount();
  const run = (block) => runBlock(block, { cwd, env });
  const [start, seal] = readCodeBlocks("docs/library.md", "See your rows sealed");
  const option = /--database-id \S+/.exec(start)[0].split(" ");
  const getDevError = async (...args) => (await runCli(["dev", "--port", "0", ...args], { cwd })).stderr;
  expect(await getDevError(...option)).toContain("Run this in the application's directory");

  cpSync("test/example/notes/wrangler.toml", join(cwd, "wrangler.toml"));
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolve("."), join(cwd, "node_modules/signpost-audit"));
  await run(readCodeBlocks("docs/library.md", "Set up").find((block) => block.includes("migrations apply")));
  const row = "'own', strftime('%Y-%m-%dT%H:%M:%fZ'), 'ada', 'note.create'";
  await run(
    `npx wrangler d1 execute DB --local --command "INSERT INTO audit_log (id, at, actor, action) VALUES (${row})"`,
  );
  await (await startDev(cwd, ...option)).stop();
  expect(await getDevError("--database-id", "other")).toContain("belongs to another database");
  await startDev(cwd);
  expect(await run(seal)).toMatch(/ intact +1 .*^OK/ms);
});

test("one `witness run` seals a history too long for one run of the cron", async () => {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, "history.csv"), `at,actor,action\n${getRelativeDay(-900)}T12:00:00Z,ada,note.update\n`);
  await startDev(cwd, "--empty");
  const output = await runBlock(readCodeBlocks("docs/local.md", "Sealing your own history")[0], { cwd });
  expect(output).toMatch(/Witness run 2 sealed.* intact +1 .*^OK/ms);
  expect(output).not.toContain("Alert");
});
