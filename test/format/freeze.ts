// Generated test/fixtures/format-1-checkpoints. It writes only to a new directory, since a released fixture never changes:
//   npm run build && npx esbuild test/format/freeze.ts --bundle --platform=node --format=esm \
//     --packages=external --outfile=dist/freeze.mjs && node dist/freeze.mjs test/fixtures/<new name>
import assert from "node:assert";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateKey } from "../../sink/encoding/keys.ts";
import { Authority } from "../harness/authority.ts";
import bundleWrappedWorkers from "../harness/bundle.ts";
import { ORIGIN, TestLog } from "../harness/log.ts";
import { getMarchDay, getMarchTime } from "./frozen.ts";

const ROWS = [
  { id: "backfilled-1", at: getMarchTime(1, "09:00:00") },
  { id: "plain-1", at: getMarchTime(2, "00:00:00"), folder: "hr/pay", target: "", via: "tok_1" },
  { id: "plain-2", at: getMarchTime(2, "23:59:59"), actor: 'Zoë "z" 😀\n', detail: '{"n":12345678901234567890}' },
  { id: "accepted-1", at: getMarchTime(3, "09:00:00") },
  { id: "erased-1", at: getMarchTime(3, "10:00:00"), actor: "grace" },
  { id: "kept-1", at: getMarchTime(3, "11:00:00") },
  { id: "erased-2", at: getMarchTime(4, "10:00:00"), actor: "grace" },
  { id: "kept-2", at: getMarchTime(4, "11:00:00") },
  { id: "retired-1", at: getMarchTime(5, "08:00:30") },
  { id: "retired-2", at: getMarchTime(5, "09:10:00") },
  { id: "current-1", at: getMarchTime(5, "10:10:00") },
  { id: "current-2", at: getMarchTime(5, "11:30:30") },
  { id: "unwitnessed-1", at: getMarchTime(5, "11:50:00") },
];

const ERASURE = {
  id: `era_${"0".repeat(31)}1`,
  by: "privacy officer",
  reason: "request 7",
  filters: { actor: ["grace"] },
  since: null,
  until: getMarchTime(5, "00:00:00"),
};

async function makeHistory(log, authority, key) {
  const fireCron = async (kind, time) => assert.equal(await log.fireCron(kind, time), null);
  const takeCheckpoints = async (date, ...times) => {
    for (const time of times) await fireCron("checkpoint", getMarchTime(date, `${time}:10`));
  };
  const runDaily = (date) => {
    authority.time = getMarchTime(date, "03:00:05");
    return log.fireCron("daily", getMarchTime(date, "03:00:00"));
  };
  await log.seedRows(...ROWS);
  await log.configureWitness({ WITNESS_SINCE: getMarchDay(2), WITNESS_TIMESTAMP_URL: authority.url });
  assert.equal(await runDaily(3), null);
  assert.equal(await runDaily(4), null);

  await log.runSql("DELETE FROM audit_log WHERE id = 'accepted-1'");
  await takeCheckpoints(4, "12:00");
  await takeCheckpoints(5, "03:00");
  assert.notEqual(await runDaily(5), null);
  const entry = { id: (await log.readReport()).findingsId, by: "owner", reason: "a test row" };
  await log.configureWitness({ WITNESS_ACKNOWLEDGED: JSON.stringify([entry]) });
  await takeCheckpoints(5, "08:00", "08:01", "08:29");
  await fireCron("hourly", getMarchTime(5, "08:30:00"));
  await takeCheckpoints(5, "09:00", "10:00");

  await log.configureWitness({ WITNESS_KEY: key.privateKey, WITNESS_PREVIOUS_KEY: log.key.publicKey });
  await takeCheckpoints(5, "10:20", "11:00", "11:29");
  await log.configureWitness({ WITNESS_ERASURES: JSON.stringify([ERASURE]) });
  await fireCron("daily", getMarchTime(5, "11:30:00"));
  // D1 dates the erasure's own rows by the real clock.
  await log.runSql("UPDATE audit_log SET at = ? WHERE action = 'audit.erase'", getMarchTime(5, "11:30:01"));
  await takeCheckpoints(5, "11:31", "11:32", "11:33");
  const report = await log.readReport();
  assert.deepEqual([report.findings, report.amendments.count, report.erasures], [[], 3, { [ERASURE.id]: null }]);
}

async function dumpDatabase(log) {
  const objects = await log.runSql("SELECT sql FROM sqlite_master WHERE name GLOB 'audit_*' ORDER BY type DESC, name");
  const toSqlLiteral = (value) => (value === null ? "NULL" : `'${value.replaceAll("'", "''")}'`);
  const buildInserts = async (into, query) =>
    (await log.runSql(query)).map(
      (row) => `INSERT INTO ${into} VALUES (${Object.values(row).map(toSqlLiteral).join(", ")});`,
    );
  return [
    ...objects.map(({ sql }) => `${sql};`),
    ...(await buildInserts("audit_migrations (name)", "SELECT name FROM audit_migrations ORDER BY id")),
    ...(await buildInserts("audit_log", "SELECT * FROM audit_log ORDER BY at, id")),
  ].join("\n");
}

const outputDirectory = process.argv[2];
mkdirSync(outputDirectory);
const saveFile = (name, bytes) => {
  mkdirSync(dirname(join(outputDirectory, name)), { recursive: true });
  writeFileSync(join(outputDirectory, name), bytes);
};

await bundleWrappedWorkers();
const [log, authority] = [await new TestLog().start(), await new Authority().start()];
try {
  const key = await generateKey(ORIGIN);
  await makeHistory(log, authority, key);
  for (const bucket of ["sink", "copies"])
    for (const name of await log[bucket].list()) saveFile(`${bucket}/${name}`, await log[bucket].get(name));
  saveFile("database.sql", `${await dumpDatabase(log)}\n`);
  saveFile("export.jsonl", await (await log.sendRequest("/api/audit/export?format=canonical")).text());
  saveFile("authority.pem", authority.root.pem);
  saveFile("keys.json", `${JSON.stringify({ current: key, retired: log.key }, null, 2)}\n`);
} finally {
  authority.stop();
  await log.stop();
}
