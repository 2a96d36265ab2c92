import { relative } from "node:path";
import { DAILY_RUN_TIME } from "../../sink/documents/schedule.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { AuditClient, type WitnessDay } from "../../workers/client/client.ts";
import { serveControls } from "../instance/control.ts";
import { readInstanceFile, resolveStateDirectory } from "../instance/instance-file.ts";
import { createStateDirectory } from "../instance/state.ts";
import { formatTable, print, warn } from "../terminal.ts";
import { runAndPrintResult } from "../witness/run.ts";
import { scheduleCrons } from "./crons.ts";
import { LocalInstance } from "./instance.ts";
import { exitWithNpm } from "./orphans.ts";

const MAX_LISTED_SEALS = 7;

export interface DevOptions {
  empty?: boolean;
  databaseId?: string;
  port: number;
  state?: string;
}

/** Returns once the instance is ready, and leaves it running until a signal ends the process. */
export async function runDev({ empty = false, databaseId, port, state }: DevOptions): Promise<void> {
  installExitHandlers();
  const stateDir = resolveStateDirectory(state);
  createStateDirectory(stateDir);
  const locked = serveControls(stateDir, () => starting);
  const starting: Promise<LocalInstance> = locked.then(() =>
    LocalInstance.start({ stateDir, port, isEmpty: empty || databaseId !== undefined, databaseId }),
  );
  const instance = await starting;

  // A failed run must not stop the server, which the user needs in order to investigate.
  const logError = (error: Error): void => warn(`signpost-audit: ${error.message}`);
  scheduleCrons((kind) => {
    if (instance.isWitnessStarted)
      (kind === "daily" ? runAndPrintResult(instance, instance.owner) : instance.runCron(kind)).catch(logError);
  });
  if (instance.isWitnessStarted) await sealAndVerify(instance).catch(logError);
  else await print(formatNotStartedHint(state));
  await print(await formatBanner(instance, stateDir));
}

/** Miniflare kills workerd on exit. SQLite keeps every committed write. */
function installExitHandlers(): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit());
  exitWithNpm();
}

async function sealAndVerify(instance: LocalInstance): Promise<void> {
  await runAndPrintResult(instance, instance.owner);
  const days: WitnessDay[] = [];
  for await (const day of instance.owner.witnessDays()) if (day.seal) days.push(day);
  if (days.length === 0) return;
  const rows = days
    .slice(-MAX_LISTED_SEALS)
    .map((day) => [day.day, day.integrity?.entries ?? 0, day.verdict, `${day.seal}`]);
  await print(`\n${formatTable([["Day", "Rows", "Verdict", "SHA-256 of the seal"], ...rows])}`);
  if (days.length > MAX_LISTED_SEALS)
    await print(`and ${formatQuantity(days.length - MAX_LISTED_SEALS, "earlier seal")}`);
  await print(`\n${await summarizeVerification(instance.owner)}`);
}

async function summarizeVerification(owner: AuditClient): Promise<string> {
  let [dayCount, rowCount, summary] = [0, 0, ""];
  for await (const { verdict, days } of owner.verify()) {
    for (const day of days.filter(({ partial }) => !partial)) {
      if (day.verdict !== "pending") dayCount++;
      rowCount += day.rows;
    }
    const explanation = `${verdict.reasons.map(({ text }) => text).join(" ")} \`signpost-audit verify\` says more.`;
    const headlines = {
      failed: `Verification FAILED: ${explanation}`,
      "could-not-check": `Not verified: ${explanation}`,
    };
    summary =
      verdict.outcome === "ok"
        ? `Verified ${formatQuantity(dayCount, "day")} and ${formatQuantity(rowCount, "row")} against the seals: ok.`
        : headlines[verdict.outcome];
  }
  return summary;
}

function formatNotStartedHint(state: string | undefined): string {
  const command = `signpost-audit witness start${state ? ` --state ${JSON.stringify(state)}` : ""}`;
  return `The witness is not started, so history can be imported. When that is done: ${command}`;
}

async function formatBanner({ url, secrets }: LocalInstance, stateDir: string): Promise<string> {
  const isTokenValid = (token: string): Promise<boolean> =>
    new AuditClient({ url, token, retries: 0 }).me().then(Boolean, () => false);
  const validity = await Promise.all(secrets.sampleTokens.map(({ token }) => isTokenValid(token)));
  const samples = secrets.sampleTokens.filter((_, index) => validity[index]);
  const relativeDir = relative(".", stateDir);
  const table = formatTable([
    ["API", url],
    ["Console", `${url}/#token=${secrets.ownerToken}`],
    ["Public key", readInstanceFile(stateDir)?.publicKey ?? ""],
    ["State", relativeDir === "" || relativeDir.startsWith("..") ? stateDir : relativeDir],
    ["Owner token", secrets.ownerToken],
    ...samples.map(({ role, subject, token }) => [`Sample ${role}`, `${token}  (${subject})`]),
  ]);
  const curl = `curl -H "Authorization: Bearer ${secrets.ownerToken}" "${url}/api/audit?limit=3"`;
  return `\n${table}\n\n${curl}\n\nReady. A started witness takes a checkpoint each minute, checks recent rows each hour and seals at ${DAILY_RUN_TIME}. Ctrl-C stops.`;
}
