import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { LocalWorkers } from "../../cli/local/miniflare.ts";
import { peerDependencies } from "../../package.json";
import { generateToken } from "../../workers/contract/ids.ts";
import { sha256 } from "../api/responses.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { startDev } from "./running.ts";

test.each(["4.86.0", "5.0.0"])("wrangler %s in the project is rejected with the supported range", async (version) => {
  const cwd = createTempDirectory();
  mkdirSync(join(cwd, "node_modules/wrangler"), { recursive: true });
  writeFileSync(join(cwd, "node_modules/wrangler/package.json"), JSON.stringify({ name: "wrangler", version }));
  for (const args of [["dev", "--port", "0"], ["demo"], ["deploy", "--dry-run"]]) {
    const { code, stderr } = await runCli(args, { cwd });
    expect(code).toBe(2);
    expect(stderr).toContain(`requires wrangler ${peerDependencies.wrangler}, but`);
    expect(stderr).toContain(`has version ${version}`);
  }
});

test("a runtime that fails to start shows workerd's message, without a stack trace", async () => {
  const cwd = createTempDirectory();
  await (await startDev(cwd, "--empty")).stop();
  writeFileSync(join(cwd, ".signpost-audit/v3/d1/miniflare-D1DatabaseObject/metadata.sqlite"), "not a database");
  execFileSync("sh", ["-c", "rm -f .signpost-audit/v3/d1/*/metadata.sqlite-*"], { cwd });
  const { code, stderr } = await runCli(["dev", "--port", "0"], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/runtime failed to start.*SQLITE_NOTADB/s)]);
  expect(stderr).not.toMatch(/^ +at /m);
});

const getStatus = async ({ url }, token) =>
  (await fetch(`${url}/api/me`, { headers: { authorization: `Bearer ${token}` } })).status;

test.each([
  ["format-1", "spa_GBvuxHYvVgXGNC89-DvvStSQMhCKepGLGg7BS6o0Sng"],
  ["format-1-checkpoints", "spa_f_PL-tacSKqbsfWZelbY1uAfpM5zHDebZjp_VUGmgcU"],
])(
  "the state directory and mirror of %s open and verify, and its token is adopted once",
  async (name, auditorToken) => {
    const cwd = createTempDirectory();
    execFileSync("tar", ["-xzf", resolve(`test/fixtures/local-state/${name}.tar.gz`)], { cwd });
    const { ownerToken, publicKey } = JSON.parse(readFileSync(join(cwd, ".signpost-audit/instance.json"), "utf8"));
    const verify = async (...args) => JSON.parse((await runCli(["verify", "--json", ...args], { cwd })).stdout);
    const expected = { ok: true, verdicts: { intact: 3 }, rowsChecked: 3 };
    const window = ["--key", publicKey, "--until", "2027-01-07"];
    expect(await verify("--from", "audit-mirror", ...window)).toMatchObject(expected);

    const upgraded = await startDev(cwd);
    expect(upgraded).toMatchObject({ token: ownerToken, key: publicKey });
    expect(upgraded.output).toMatch(/Adopted these tokens.*^tok_\w+ +\S+ +auditor/ms);
    expect(await getStatus(upgraded, auditorToken)).toBe(200);
    expect(await verify("--mirror", "audit-mirror", ...window)).toMatchObject(expected);
    expect(await runCli(["mirror", "audit-mirror", "--rows"], { cwd })).toMatchObject({ code: 0 });
    expect(JSON.parse((await runCli(["status", "--json"], { cwd })).stdout).findings).toEqual([]);
    await upgraded.stop();

    const [stateDir, plantedToken] = [join(cwd, ".signpost-audit"), generateToken()];
    {
      await using workers = await LocalWorkers.start({ stateDir, apiSecrets: {}, witnessSecrets: {} });
      const [id, now] = [`tok_${"0".repeat(32)}`, new Date().toISOString()];
      await workers.runSql(
        "INSERT INTO audit_tokens VALUES (?, ?, 'eve', 'owner', ?, NULL, NULL, NULL)",
        sha256(plantedToken),
        id,
        now,
      );
      const detail = JSON.stringify({ subject: "eve", role: "owner", expiresAt: null });
      await workers.runSql(
        "INSERT INTO audit_log (id, at, actor, action, target, detail) VALUES ('forged', ?, 'owner', 'token.create', ?, ?)",
        now,
        id,
        detail,
      );
    }
    const restarted = await startDev(cwd);
    expect([await getStatus(restarted, auditorToken), await getStatus(restarted, plantedToken)]).toEqual([200, 401]);
    await restarted.stop();

    const secretsPath = join(stateDir, "secrets.json");
    writeFileSync(
      secretsPath,
      JSON.stringify({ ...JSON.parse(readFileSync(secretsPath, "utf8")), apiSecret: undefined }),
    );
    const rotated = await startDev(cwd);
    expect([await getStatus(rotated, auditorToken), await getStatus(rotated, plantedToken)]).toEqual([401, 401]);
  },
);
