import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { AuditClient } from "../../workers/client/client.ts";
import { readCodeBlocks, runBlock } from "../deploy/documented.ts";
import { createAccount, parsePublicKey } from "../deploy/stand-in.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { startDev } from "../local/running.ts";

const PAGE = "OPERATIONS.md";
const MIRROR_BLOCKS = readCodeBlocks("docs/verifying.md", "Keep a mirror");
const DAY = getRelativeDay(-5);
const LOCAL_DB = `DB --local --persist-to .signpost-audit --env "" --config "${resolve("wrangler.toml")}"`;

/** Starts a local instance with the sample history, and sets the variables that the page's lines read. */
async function startInstance(...devOptions) {
  const cwd = createTempDirectory();
  const dev = await startDev(cwd, ...devOptions);
  const env = {
    ...(await createAccount()).env,
    SIGNPOST_AUDIT_URL: dev.url,
    SIGNPOST_AUDIT_TOKEN: dev.token,
    SIGNPOST_AUDIT_KEY: dev.key,
    DAY,
    SINCE: DAY,
    UNTIL: getRelativeDay(-4),
  };
  const run = (heading, index = 0, extraEnv = {}) =>
    runBlock(readCodeBlocks(PAGE, heading)[index], { cwd, env: { ...env, ...extraEnv } });
  const runSql = (statement) => runBlock(`npx wrangler d1 execute ${LOCAL_DB} --command "${statement}"`, { cwd, env });
  const tamper = () =>
    runSql(`UPDATE audit_log SET actor = 'intruder' WHERE action = 'backup.complete' AND at LIKE '${DAY}%'`);
  const mirror = () => runBlock(MIRROR_BLOCKS[0], { cwd, env });
  return { cwd, dev, env, run, runSql, tamper, mirror, cli: (...args) => runCli(args, { cwd }) };
}

const LOCAL = { SIGNPOST_AUDIT_URL: "", SIGNPOST_AUDIT_TOKEN: "", SIGNPOST_AUDIT_KEY: "" };

test("a seal is listed and read, and a digest recorded by hand is the seal's until a row changes", async () => {
  const { cwd, run, tamper } = await startInstance();
  expect(await run("When an alert comes")).toMatch(/^OK: nothing needs attention.*^OK/ms);
  const output = await run("The life of a row and its seal");
  expect(output).toContain(`"key":"seals/${DAY}.note"`);

  await run("Recording a digest by hand");
  const [digest] = readFileSync(join(cwd, "window.sha256"), "utf8").split(" ");
  expect(output).toContain(`"digest":"${digest}"`);
  expect(await run("Recording a digest by hand", 1)).toBe("-: OK\n");
  await tamper();
  await expect(run("Recording a digest by hand", 1)).rejects.toMatchObject({ stdout: "-: FAILED\n" });
});

test("the mirror's job is silent until a row changes, and an incident is recorded and closed", async () => {
  const { cwd, env, run, tamper, mirror, cli } = await startInstance();
  await mirror();
  const job = /^30 6 \* \* \* cd \S+ && (.*)/m.exec(MIRROR_BLOCKS[1])[1];
  writeFileSync(join(cwd, "mirror.sh"), MIRROR_BLOCKS[0]);
  const runJob = () => runBlock(job, { cwd, env });
  expect(await runJob()).toBe("");
  await tamper();
  expect(await runJob()).toMatch(/before +actor="backup-job"\s+after +actor="intruder"/);

  await run("After an incident");
  expect(readFileSync(join(cwd, "incident-rows.jsonl"), "utf8")).toContain('"intruder"');
  const { days } = JSON.parse(readFileSync(join(cwd, "incident-verify.json"), "utf8"));
  const [finding, ...others] = days.flatMap(({ findings }) => findings);
  expect([finding.kind, others]).toEqual(["altered", []]);
  expect(await run("After an incident", 1)).toContain("token.create");
  expect(JSON.parse((await cli("token", "list", "--json")).stdout)).not.toContainEqual(
    expect.objectContaining({ revokedAt: null }),
  );

  expect((await cli("witness", "run")).code).toBe(1);
  expect((await cli("mirror", "audit-mirror")).code).toBe(1);
  await run("Acknowledging a finding", 0, { ...LOCAL, FINDING: finding.id, NAME: "owner" });
  expect((await cli("witness", "run")).code).toBe(0);
  expect(JSON.parse((await cli("verify", "--json")).stdout)).toMatchObject({ ok: true, verdicts: { tampered: 1 } });
});

test("the key is rotated, and the new one alone verifies the old seals", async () => {
  const { dev, run, cli } = await startInstance();
  const key = parsePublicKey(await run("Rotating the key", 0, LOCAL));
  expect(key).not.toBe(dev.key);
  expect((await cli("witness", "run")).code).toBe(0);
  expect((await cli("verify", "--key", key)).code).toBe(0);
});

test("altered, moved and deleted rows are put back with no mirror, whatever text they contain", async () => {
  const { dev, run, runSql, cli } = await startInstance("--empty");
  const texts = ["it's; -- not SQL", 'a "quote" & a \\ /* too */', "two\nlines, 😀 and \0", "CASE BEGIN END;", ""];
  const createRow = (target, index) => ({
    id: `r${index}`,
    at: DAY,
    actor: "ada",
    action: "edit",
    target,
    detail: { target },
  });
  await new AuditClient(dev).importRows(texts.map(createRow));
  await cli("witness", "start");
  await cli("witness", "run");
  const exportCanonical = async () =>
    (await cli("export", "--format", "canonical", "--until", getRelativeDay(-1))).stdout;
  const witnessed = await exportCanonical();
  expect(witnessed.match(/\n/g)).toHaveLength(texts.length);
  await runSql(
    `UPDATE audit_log SET target = NULL, at = '${getRelativeDay(-4)}T00:00:00.000Z' WHERE id IN ('r0', 'r4')`,
  );
  await runSql("DELETE FROM audit_log WHERE id IN ('r1', 'r2', 'r3')");
  expect((await cli("verify")).code).toBe(1);

  expect(await run("Putting rows back")).toMatch(/^OK: Put back 5 rows.* 0 open, 0 acknowledged, [1-9] mended.*^OK/ms);
  expect(await exportCanonical()).toBe(witnessed);
});

test("a person's rows are erased from the log and the mirror, and their days stay intact", async () => {
  const { cwd, run, mirror, cli } = await startInstance();
  const PERSON = "backup-job";
  const rowsDirectory = join(cwd, "audit-mirror/rows");
  const readMirroredRows = () =>
    readdirSync(rowsDirectory).map((name) => readFileSync(join(rowsDirectory, name), "utf8"));
  const exportLog = async () => (await cli("export", "--until", getRelativeDay(-1))).stdout;
  await mirror();
  for (const rows of [await exportLog(), readMirroredRows().join()]) expect(rows).toContain(PERSON);

  await run("Erasing a person's rows", 0, { ...LOCAL, PERSON, NAME: "privacy officer" });
  expect((await cli("witness", "run")).code).toBe(0);
  expect(await run("Erasing a person's rows", 1)).toMatch(/Took out \d+ erased rows/);
  for (const rows of [await exportLog(), readMirroredRows().join()]) expect(rows).not.toContain(PERSON);
  const { ok, verdicts, rowsErased } = JSON.parse((await cli("verify", "--json")).stdout);
  expect([ok, verdicts.tampered, rowsErased > 0]).toEqual([true, undefined, true]);
  await mirror();
});
