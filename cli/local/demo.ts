import { getNextDailyRunMs } from "../../sink/documents/schedule.ts";
import { addDays, type Day, formatTime, getDayEnd, getLastSealableDay, listDays } from "../../sink/encoding/days.ts";
import { generateKey } from "../../sink/encoding/keys.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { AuditClient } from "../../workers/client/client.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import type { Connection } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { applyMigrations } from "../migrations.ts";
import { repairLog } from "../repair/repair.ts";
import { print } from "../terminal.ts";
import { createTextOutput } from "../verify/output.ts";
import { openVerificationTarget } from "../verify/target.ts";
import { verifyTarget } from "../verify/verify.ts";
import { LocalWorkers } from "./miniflare.ts";

const ROWS_PER_DAY = 200;
/** Slightly more than the ten seconds by which a checkpoint lags the clock. */
const PAYMENT_AGE_MS = 15_000;

/** Seals a week of rows in temporary state, tampers with them by SQL, and then verifies and repairs them. */
export async function runDemo(): Promise<void> {
  const lastDay = getLastSealableDay(Date.now());
  const week = listDays(addDays(lastDay, -6), lastDay) as [Day, ...Day[]];
  const { privateKey, publicKey: key } = await generateKey("demo.example");
  const token = generateToken();
  await using workers = await LocalWorkers.start({
    apiSecrets: { OWNER_TOKEN: token },
    witnessSecrets: { WITNESS_KEY: privateKey, WITNESS_SINCE: week[0] },
  });
  const connection: Connection = {
    url: workers.url,
    client: new AuditClient({ url: workers.url, token }),
    local: null,
  };
  const verifyQuietly = async (): Promise<boolean> =>
    (
      await verifyTarget(await openVerificationTarget({ key }, connection), {
        writeDay: async () => {},
        writeSummary: ({ reason }) => print(`   ${reason}`),
      })
    ).ok;

  await print(
    `1. Recording a week of ${formatQuantity(ROWS_PER_DAY, "row")} a day. The witness seals each day at 03:00 the next day.`,
  );
  await sealWeek(workers, week);
  await print("2. Recording a payment moments ago. The witness takes its checkpoint of the minute, and all verifies.");
  await witnessPayment(workers);
  const wasValid = await verifyQuietly();

  await print("3. Changing the database with plain SQL, as anyone with access to it could.");
  const expectedFindings = await tamperWithRows(workers, week[0]);
  await print("4. Running `signpost-audit verify`.\n");
  const actualFindings: string[] = [];
  const output = createTextOutput();
  await verifyTarget(await openVerificationTarget({ key }, connection), {
    ...output,
    writeDay(day) {
      for (const { kind, rows } of day.findings) actualFindings.push(`${kind} ${rows.map(({ id }) => id)}`);
      return output.writeDay(day);
    },
  });
  if (!wasValid || actualFindings.join() !== expectedFindings.join())
    throw new CliError("The verifier did not name exactly the rows that were changed.", EXIT.failed);

  await print("\n5. Running `signpost-audit repair --yes`, and verifying again.\n");
  if (!(await repairLog({ key, yes: true }, connection)) || !(await verifyQuietly()))
    throw new CliError("The repair did not leave the log as it was.", EXIT.failed);
  const [payment] = (await connection.client.page({ id: "row-payment" })).rows;
  await print(
    `\nThe payment of moments ago was deleted, named, shown as it was and put back: ${JSON.stringify(payment?.detail)}.`,
  );
  await print("Nothing of this demo is kept.");
}

async function sealWeek(workers: LocalWorkers, week: Day[]): Promise<void> {
  await applyMigrations(workers);
  for (const [index, day] of week.entries()) {
    await workers.runSql(
      `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${ROWS_PER_DAY})
       INSERT INTO audit_log (id, at, actor, action, folder, target, detail)
       SELECT printf('row-%d%03d', ?2, i), strftime('%Y-%m-%dT%H:%M:%fZ', ?1, (28800 + i * 157) || ' seconds'),
         'clerk-' || (i % 4 + 1), 'invoice.approve', 'finance', printf('invoice-%d%03d', ?2, i), json_object('amount', 100 + i * 37)
       FROM n`,
      day,
      index + 1,
    );
    if (!(await workers.runCron("daily", new Date(getNextDailyRunMs(Date.parse(getDayEnd(day)))))))
      throw new CliError(`The witness could not seal ${day}.`);
  }
}

async function witnessPayment(workers: LocalWorkers): Promise<void> {
  const atMs = Date.now() - PAYMENT_AGE_MS;
  // An earlier checkpoint, so that the payment has one even if midnight has just passed.
  await workers.runCron("checkpoint", new Date(atMs));
  await workers.runSql(
    `INSERT INTO audit_log (id, at, actor, action, folder, target, detail)
     VALUES ('row-payment', ?, 'clerk-3', 'payment.send', 'finance', 'invoice-9000', '{"amount":48000}')`,
    formatTime(atMs),
  );
  if (!(await workers.runCron("checkpoint"))) throw new CliError("The witness could not take a checkpoint.");
}

/** Returns the expected findings, ordered by day. */
async function tamperWithRows(workers: LocalWorkers, firstDay: Day): Promise<string[]> {
  const changes = {
    "altered row-2041": "UPDATE audit_log SET actor = 'clerk-4' WHERE id = 'row-2041'",
    "deleted row-4120": "DELETE FROM audit_log WHERE id = 'row-4120'",
    "inserted row-backdated": `INSERT INTO audit_log (id, at, actor, action) VALUES ('row-backdated', '${addDays(firstDay, 5)}T12:00:00.000Z', 'clerk-1', 'audit.sign-off')`,
    "deleted row-payment": "DELETE FROM audit_log WHERE id = 'row-payment'",
  };
  for (const statement of Object.values(changes)) {
    await print(`   ${statement}`);
    await workers.runSql(statement);
  }
  return Object.keys(changes);
}
