import { expect, test } from "vitest";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import { generateKey } from "../../sink/encoding/keys.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  getRelativeRowId,
  LAST,
  listNamedRows,
  listVerdicts,
  runAsOwner,
  runJsonAsOwner,
  SEALED,
  saveExport,
  signBody,
} from "./command-setup.ts";

const log = useLog({ inMemory: true });

async function sealDays(count) {
  await log.seedDays(getRelativeDay(-1 - count), 12, { days: count });
  await log.sealThrough(LAST);
}

test(
  "every kind of change is named, live and offline alike, and a mirror shows it before and after",
  ON_WORKERD,
  async () => {
    await log.seedDays(getRelativeDay(-6), 12, { days: 3 });
    await log.seedDays(LAST, 10_002);
    await log.sealThrough(LAST);
    const mirror = createTempDirectory();
    expect(await runJsonAsOwner(log, ["mirror", mirror, "--rows"])).toMatchObject({ code: 0, added: { rows: 10_038 } });

    const columns = ["actor", "action", "folder", "target", "occurred_at", "via", "detail"];
    const edges = [0, 9999, 10_000, 10_001].map((index) => getRelativeRowId(-2, index));
    await log.runSql(
      [
        ...columns.map(
          (column, index) => `UPDATE audit_log SET ${column} = '' WHERE id = '${getRelativeRowId(-6, index)}'`,
        ),
        `UPDATE audit_log SET at = '${getRelativeDay(-6)}T23:59:59.999Z' WHERE id = '${getRelativeRowId(-6, 7)}'`,
        `UPDATE audit_log SET id = 'renamed' WHERE id = '${getRelativeRowId(-6, 8)}'`,
        `UPDATE audit_log SET at = '${getRelativeDay(-3)}T01:00:00.000Z' WHERE id = '${getRelativeRowId(-5, 0)}'`,
        `DELETE FROM audit_log WHERE at GLOB '${getRelativeDay(-4)}*'`,
        `UPDATE audit_log SET actor = 'eve' WHERE id IN ('${edges.join("','")}')`,
      ].join(";"),
    );
    await log.seedRows({ id: "backdated", at: "1999-01-01T00:00:00.000Z" });
    const expected = [
      ...[0, 1, 2, 3, 4, 5, 6, 7].map((index) => `altered ${getRelativeRowId(-6, index)}`),
      ...edges.map((id) => `altered ${id}`),
      `deleted ${getRelativeRowId(-6, 8)}`,
      `moved ${getRelativeRowId(-5, 0)}`,
      ...Array.from({ length: 12 }, (_, index) => `deleted ${getRelativeRowId(-4, index)}`),
      ...["renamed", "backdated"].map((id) => `inserted ${id}`),
    ].sort();

    const live = await runJsonAsOwner(log, ["verify", ...SEALED, "--mirror", mirror]);
    expect(live).toMatchObject({ code: 1, ok: false, outcome: "failed", verdicts: { tampered: 5 } });
    expect(listNamedRows(live)).toEqual(expected);
    const rows = live.days.flatMap(({ findings }) => findings.flatMap((finding) => finding.rows));
    const findRow = (id) => rows.find((row) => row.id === id);
    expect(findRow(getRelativeRowId(-6, 5))).toMatchObject({ before: { via: null }, after: { via: "" } });
    expect(findRow(edges[2])).toMatchObject({ before: { actor: "user-0" }, after: { actor: "eve" } });
    expect(Object.keys(findRow(getRelativeRowId(-4, 3)))).toEqual(["id", "at", "before"]);
    expect(Object.keys(findRow("backdated"))).toEqual(["id", "at", "after"]);

    const offline = await runJsonAsOwner(log, ["verify", "--from", mirror, "--rows", await saveExport(log), ...SEALED]);
    expect(offline.days).toEqual(live.days);
  },
);

test("an untouched log passes, with a summary for an auditor", async () => {
  await log.seedDays(getRelativeDay(-5), 12, { days: 4 });
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-3) });
  await log.runDailyAfter(LAST);
  const { code, stdout } = await runAsOwner(log, ["verify", ...SEALED]);
  expect(code).toBe(0);
  for (const line of [
    `${getRelativeDay(-5)} to ${getRelativeDay(-4)} +intact +24 +backfilled`,
    `${getRelativeDay(-3)} +intact +12 +late`,
    `Period +${getRelativeDay(-5)} to ${LAST}`,
    "Rows checked +48, from http",
    "Backfilled +2 days",
    "Late +1 day",
    "Exceptions +0 open, 0 acknowledged",
    "OK: 48 rows as sealed\\. 1 day sealed late, after the due time\\.$",
  ])
    expect(stdout).toMatch(new RegExp(`^${line}`, "m"));
  expect(stdout).toContain(log.key.publicKey);
});

test("a period with nothing to check is not verified, and an emptied sink fails", async () => {
  await sealDays(1);
  const pending = await runJsonAsOwner(log, ["verify", "--since", getRelativeDay(-1)]);
  expect(pending).toMatchObject({ code: 2, ok: false, days: [{ verdict: "pending" }] });
  await log.sink.delete(...(await log.sink.list()));
  const emptied = await runJsonAsOwner(log, ["verify"]);
  expect([emptied.code, ...listVerdicts(emptied)]).toEqual([1, "missing", "pending"]);
});

test("a backlog fails, and is reported once and not day by day", async () => {
  await log.seedDays(getRelativeDay(-9), 1);
  await log.sealThrough(getRelativeDay(-9));
  const { code, stdout } = await runAsOwner(log, ["verify"]);
  expect([code, stdout.includes("fnd_")]).toEqual([1, false]);
  expect(stdout).toContain(
    `${getRelativeDay(-8)} to ${LAST}  missing\n  The seals end on ${getRelativeDay(-9)}, and 7 later ones are due.`,
  );
});

test("the key is the user's, never the server's", async () => {
  await sealDays(1);
  expect(await runAsOwner(log, ["verify"], { SIGNPOST_AUDIT_KEY: "" })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No key is pinned"),
  });
  const mistaken = await runAsOwner(log, ["verify", "--key", log.key.privateKey]);
  expect(mistaken).toMatchObject({
    code: 2,
    stderr: "signpost-audit: --key: this is a private key; give the public one.\n",
  });
  const env = { SIGNPOST_AUDIT_KEY: (await generateKey(ORIGIN)).publicKey };
  for (const args of [["verify"], ["mirror", createTempDirectory()]])
    expect(await runAsOwner(log, args, env)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Nothing in the sink is signed by the pinned key"),
    });
});

test("a period that a leaked, retired key has rewritten fails, although the period alone is consistent", async () => {
  await log.seedDays(getRelativeDay(-8), 2, { days: 7 });
  await log.sealThrough(getRelativeDay(-3));
  const next = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: next.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  await log.runDailyAfter(LAST);
  const args = ["verify", "--until", getRelativeDay(-7), "--key", next.publicKey];
  await log.imposeLimits({ listLength: 3 });
  expect(await runJsonAsOwner(log, args)).toMatchObject({ code: 0, rowsChecked: 2 });

  let prev = null;
  for (const date of [-8, -7, -6, -5, -4].map(getRelativeDay)) {
    const forged = await signBody(
      { ...(await log.readSeal(date)), prev, sealedAt: `${getRelativeDay(-2)}T04:00:00.000Z` },
      log.key,
    );
    await log.sink.put(`seals/${date}.note`, forged);
    prev = sha256Hex(forged);
  }
  const result = await runJsonAsOwner(log, args);
  expect(result).toMatchObject({ code: 1, verdicts: { intact: 1 } });
  expect(result.otherFindings.map((found) => found.day)).toEqual([getRelativeDay(-4), getRelativeDay(-3)]);
  const { ok, otherFindings } = await (await log.sendRequest(`/api/verify?until=${getRelativeDay(-7)}`)).json();
  expect([ok, otherFindings]).toEqual([false, result.otherFindings]);
});

test("the server follows the links to the current key over several pages", async () => {
  await log.seedDays(getRelativeDay(-420), 2);
  await log.sealThrough(getRelativeDay(-3));
  const next = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: next.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  await log.runDailyAfter(LAST);
  const window = { until: getRelativeDay(-419) };
  expect(await log.verifyWindow(window)).toMatchObject({ ok: true, pages: 2, days: [{ verdict: "intact" }] });
  for (const date of [getRelativeDay(-400), getRelativeDay(-10)]) {
    const key = `seals/${date}.note`;
    const original = await log.sink.get(key);
    await log.sink.put(key, await signBody({ ...(await log.readSeal(date)), prev: sha256Hex("forged") }, log.key));
    expect(await log.verifyWindow(window)).toMatchObject({ ok: false, pages: 2 });
    await log.sink.put(key, original);
  }
});
