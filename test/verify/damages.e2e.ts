import { expect, test } from "vitest";
import { generateKey } from "../../sink/encoding/keys.ts";
import { summarizeStatus } from "../../workers/console/overview/status.ts";
import { copyBucket, runAsOwner } from "../commands/command-setup.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { ORIGIN } from "../harness/log.ts";
import { useWebhookReceiver } from "../harness/posts.ts";
import { ON_WORKERD, useLog } from "../harness/use-log.ts";
import {
  alterRow,
  deleteRow,
  fetchWitnessDays,
  getRowId,
  getSealKey,
  resignNote,
  sha256,
} from "../witness/direct-access.ts";

// Each kind of damage against each surface that gives a verdict on the log. These tests use the real clock.

const log = useLog({ inMemory: true });
const receiver = useWebhookReceiver();
const DAYS = [-5, -4, -3, -2].map(getRelativeDay);
const [FIRST, SECOND] = DAYS;
let key = null;

const runDaily = () => log.fireCron("daily");
const commandPasses = async (...args) =>
  (await runAsOwner(log, args, { SIGNPOST_AUDIT_KEY: key.publicKey }, { time: Date.now() })).code === 0;
const getFirstKey = async (prefix) => (await log.sink.list(prefix))[0];
const getLastKey = async (prefix) => (await log.sink.list(prefix)).at(-1);

/** Each returns true if its verdict is ok. */
const SURFACES = {
  "/api/witness": async () => (await log.owner.witness()).verdict.outcome === "ok",
  status: () => commandPasses("status"),
  console: async () =>
    ["intact", "acknowledged"].includes(
      summarizeStatus(await log.owner.witness(), (await fetchWitnessDays(log)).days).mark,
    ),
  "/api/verify": () =>
    log.verifyWindow().then(
      ({ ok }) => ok,
      () => false,
    ),
  // An alert request would change what the other surfaces see while they run.
  verify: () => commandPasses("verify", "--no-alert"),
  "verify --from": async () =>
    commandPasses(
      "verify",
      "--from",
      await copyBucket(log, DAYS.concat(await listYesterdayIfSealed())).catch(createTempDirectory),
    ),
  mirror: () => commandPasses("mirror", createTempDirectory(), "--rows"),
};
const listYesterdayIfSealed = async () =>
  (await log.sink.get(getSealKey(getRelativeDay(-1)))) ? [getRelativeDay(-1)] : [];

async function listPassingSurfaces() {
  const results = await Promise.all(Object.values(SURFACES).map((surface) => surface()));
  return Object.keys(SURFACES).filter((_, index) => results[index]);
}

const ALL = Object.keys(SURFACES);
/** These read no rows. They return the last run's result, with its age. */
const READ_NO_ROWS = ["/api/witness", "status", "console"];
/** The command trusts only signed data, so it detects a change to the schema only after the witness reports it. */
const COMMANDS = ["verify", "verify --from", "mirror"];
/** A copy of the sink has no checkpoints, and its period ends with its last seal. */
const SEALED_DAYS_ONLY = ["verify --from", "mirror"];

const TRIGGER = "CREATE TRIGGER mute BEFORE INSERT ON audit_log BEGIN SELECT RAISE(IGNORE); END";

/** Leaves a finding that exists only in the newest report, by dropping the trigger after the run. */
async function reportTrigger() {
  await log.runSql(TRIGGER);
  await runDaily();
  await log.runSql("DROP TRIGGER mute");
}

async function rotateKey() {
  const retired = key;
  key = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: key.privateKey, WITNESS_PREVIOUS_KEY: retired.publicKey });
  await runDaily();
  return retired;
}

async function checkpointRow() {
  await log.seedRows({ id: "recent", at: new Date(Date.now() - 20_000).toISOString() });
  await log.fireCron("checkpoint", Date.now() - 20_000);
  await log.fireCron("checkpoint");
}

/** `beforeRun` and `afterRun` list the surfaces that cannot detect the damage at that time. All others must fail. */
const DAMAGES = [
  { name: "a sealed row is altered", beforeRun: READ_NO_ROWS, damage: () => alterRow(log, getRowId(SECOND, 1)) },
  { name: "a sealed row is deleted", beforeRun: READ_NO_ROWS, damage: () => deleteRow(log, getRowId(SECOND, 1)) },
  { name: "a row is backdated", beforeRun: READ_NO_ROWS, damage: () => log.seedRows({ at: `${FIRST}T12:00:00.000Z` }) },
  {
    name: "a checkpointed row is altered",
    beforeRun: [...READ_NO_ROWS, ...SEALED_DAYS_ONLY],
    damage: () => checkpointRow().then(() => alterRow(log, "recent")),
  },
  {
    name: "every checkpoint is deleted",
    beforeRun: ["/api/witness", "status", ...SEALED_DAYS_ONLY],
    damage: () => checkpointRow().then(async () => log.copies.delete(...(await log.copies.list("checkpoints/")))),
  },
  { name: "an old seal is deleted", damage: () => log.sink.delete(getSealKey(SECOND)) },
  { name: "an old seal is overwritten", damage: () => log.sink.put(getSealKey(SECOND), "junk") },
  {
    name: "the newest report, with an open finding, is deleted",
    damage: () => reportTrigger().then(async () => log.sink.delete(await getFirstKey("runs/"))),
  },
  {
    name: "the newest report, with an open finding, is overwritten",
    damage: () => reportTrigger().then(async () => log.sink.put(await getFirstKey("runs/"), "junk")),
  },
  {
    name: "an old report is deleted",
    damage: () => runDaily().then(async () => log.sink.delete(await getLastKey("runs/"))),
  },
  {
    name: "an old report is signed again with a retired key",
    async damage() {
      await runDaily();
      const retired = await rotateKey();
      const old = await getLastKey("runs/");
      await log.sink.put(old, await resignNote(log, old, { expiredBefore: SECOND }, retired.privateKey));
    },
  },
  {
    name: "fingerprints are deleted, and the witness makes them again",
    beforeRun: ["/api/verify", "verify", "verify --from"],
    afterRun: ["/api/verify", ...COMMANDS],
    damage: async () => log.sink.delete(await getFirstKey("fingerprints/")),
  },
  {
    name: "fingerprints are edited",
    beforeRun: ["/api/verify", "verify", "verify --from"],
    damage: async () => log.sink.put(await getFirstKey("fingerprints/"), "edited"),
  },
  ...["notes.txt", "zebra", "seals/latest", "fingerprints/x", "amendments/x", "timestamps/2001-01-01.tsr"].map(
    (foreignKey) => ({
      name: `the sink holds ${foreignKey}`,
      beforeRun: ["verify --from"],
      damage: () => log.sink.put(foreignKey, "x"),
    }),
  ),
  ...[`fingerprints/${FIRST}/${sha256("payload")}`, `timestamps/${FIRST}.tsr`].map((name) => ({
    name: `something else is stored under a name that ${name.split("/")[0]} could have`,
    beforeRun: ["/api/verify", ...COMMANDS],
    damage: () => log.sink.put(name, "payload"),
  })),
  {
    name: "something else is stored under a name that a list of amendments could have",
    damage: () => log.sink.put(`amendments/vouched/${sha256("payload")}`, "payload"),
  },
  { name: "a trigger drops rows", beforeRun: COMMANDS, damage: () => log.runSql(TRIGGER) },
  {
    name: "a trigger on the application's table touches a token",
    beforeRun: COMMANDS,
    damage: () =>
      log.runSql(
        `CREATE TABLE notes (id); CREATE TRIGGER lift AFTER INSERT ON notes BEGIN UPDATE "Audit_Tokens" SET revoked_at = NULL; END`,
      ),
  },
  {
    name: "an owner's token is inserted by SQL",
    beforeRun: ALL,
    damage: () =>
      log.runSql("INSERT INTO audit_tokens VALUES ('hash', 'tok_x', 'eve', 'owner', '2020', NULL, NULL, NULL)"),
  },
  {
    name: "a folder is opened by SQL",
    beforeRun: ALL,
    damage: () =>
      log.owner
        .putFolder({ path: "hr", posture: "private" })
        .then(() => log.runSql("UPDATE audit_folders SET posture = 'open'")),
  },
  {
    name: "a row is dated ahead",
    beforeRun: ALL,
    damage: () => log.seedRows({ at: `${getRelativeDay(9)}T00:00:00.000Z` }),
  },
  { name: "the log's table is dropped", damage: () => log.runSql("DROP TABLE audit_log") },
  {
    name: "an accepted row is changed again",
    beforeRun: READ_NO_ROWS,
    damage: () => acceptChange().then(() => alterRow(log, getRowId(FIRST, 0), "mallory")),
  },
  {
    name: "an amendment is deleted",
    damage: () => acceptChange().then(async () => log.sink.delete(await getFirstKey("amendments/"))),
  },
];

async function acceptChange() {
  await alterRow(log, getRowId(FIRST, 0));
  await runDaily();
  const entry = { id: (await log.readReport()).findingsId, by: "owner", reason: "known" };
  await log.configureWitness({ WITNESS_ACKNOWLEDGED: JSON.stringify([entry]) });
  await runDaily();
}

async function seedAndSeal() {
  key = log.key;
  await log.seedDays(FIRST, 4, { days: DAYS.length });
  await log.configureWitness({ WITNESS_SINCE: getRelativeDay(-1), ...receiver.getSettings() });
  // As of 03:00 at the latest, so that no seal is late.
  await log.runDailyAfter(getRelativeDay(-1));
}

test.each([
  ["nothing is done", () => {}],
  ["rows are checkpointed", checkpointRow],
  ["the key is rotated twice", () => checkpointRow().then(rotateKey).then(rotateKey)],
  ["a change is accepted", acceptChange],
  [
    "tokens and rules are changed through the API",
    async () => {
      await Promise.all([
        log.issueToken("ada", "owner"),
        log.owner.putFolder({ path: "hr", posture: "sealed", readers: ["ada"] }),
      ]);
      await runDaily();
      await Promise.all([log.owner.revokeAllTokens(), log.owner.deleteFolder("hr")]);
    },
  ],
  [
    "a run that crashed has left fingerprints",
    () => {
      const fingerprints = `["${FIRST}T00:00:00.000Z","x","${"0".repeat(32)}"]\n`;
      return log.sink.put(`fingerprints/${FIRST}/${sha256(fingerprints)}`, fingerprints);
    },
  ],
])("every surface passes when %s", async (_, work) => {
  await seedAndSeal();
  await work();
  expect(await listPassingSurfaces()).toEqual(ALL);
  expect(await receiver.recordStatuses(runDaily)).toEqual(["ok"]);
  expect(await listPassingSurfaces()).toEqual(ALL);
});

async function expectDetected({ damage, beforeRun = [], afterRun = [] }) {
  await seedAndSeal();
  await damage();
  expect((await listPassingSurfaces()).sort()).toEqual(beforeRun.toSorted());
  expect(await receiver.recordStatuses(runDaily)).toEqual(["alert"]);
  expect((await listPassingSurfaces()).sort()).toEqual(afterRun.toSorted());
}

test.each(DAMAGES.map((row) => [row.name, row]))("%s", (_, row) => expectDetected(row));

test(`on workerd, ${DAMAGES[0].name}`, ON_WORKERD, () => expectDetected(DAMAGES[0]));
