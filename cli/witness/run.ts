import { countDaysBetween } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient, WitnessStatus } from "../../workers/client/client.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatFindingLine } from "../finding-text.ts";
import type { InstanceControls } from "../instance/control.ts";
import { print } from "../terminal.ts";
import { openLocalInstance } from "./open-target.ts";
import type { TargetOptions } from "./target.ts";

export async function runWitness(options: TargetOptions): Promise<void> {
  if (options.remote)
    throw new CliError(
      "Cloudflare cannot fire a deployed cron on demand. `signpost-audit verify` checks the rows now.",
    );
  const { controls, client } = await openLocalInstance(options);
  if (!(await client.witness()).started)
    throw new CliError("The witness is not started. Import any history, then run `signpost-audit witness start`.");
  if (!(await runAndPrintResult(controls, client))) process.exitCode = EXIT.failed;
}

/**
 * Takes a checkpoint, fires the daily run and prints the result, repeating while unsealed days remain.
 * Returns false if the last run failed, as it does on an open finding.
 */
export async function runAndPrintResult(controls: InstanceControls, client: AuditClient): Promise<boolean> {
  const before = await client.witness();
  const isCheckpointed = await controls.runCron("checkpoint");
  const isOk = await controls.runCron("daily");
  const after = await client.witness();
  const { lastRun, findings, verdict } = after;
  if (!lastRun || lastRun.run === before.lastRun?.run) {
    await print(
      ["The witness ran, and could write no report. The output of `dev` says why.", ...after.problems].join("\n"),
    );
    return false;
  }
  const sealedCount = countNewSeals(before, after);
  await print(
    `Witness run ${lastRun.run} sealed ${formatQuantity(sealedCount, "day")}. ${describeCoverage(after, isCheckpointed)}`,
  );
  for (const { id } of before.erasing) await print(describeErasure(id, after));
  const codes = verdict.reasons.map(({ code }) => code);
  const hasBacklog = sealedCount > 0 && codes.includes("overdue");
  for (const { code, text } of verdict.reasons)
    if (!(hasBacklog && (code === "overdue" || code === "unfinished"))) await print(`  Alert: ${text}`);
  if (hasBacklog) return runAndPrintResult(controls, client);
  for (const finding of findings) await print(formatFindingLine(finding));
  if (findings.length > 1) await print(`  ${after.findingsId} names them all.`);
  return isOk && isCheckpointed && !codes.includes("undelivered");
}

const countNewSeals = (before: WitnessStatus, { head, firstDay }: WitnessStatus): number =>
  head && firstDay ? countDaysBetween(before.head?.day ?? firstDay, head.day) + Number(!before.head) : 0;

function describeCoverage({ head, witnessedUntil }: WitnessStatus, isCheckpointed: boolean): string {
  const newestSeal = head ? `The newest seal is for ${head.day}.` : "No day is ready to be sealed yet.";
  if (!isCheckpointed) return `${newestSeal} The checkpoint failed.`;
  return witnessedUntil ? `${newestSeal} Rows are witnessed up to ${witnessedUntil}.` : newestSeal;
}

const describeErasure = (id: string, { erasing }: WitnessStatus): string =>
  erasing.some((request) => request.id === id)
    ? `  Erasure ${id} is done for each sealed day with no open finding. It stays listed until each day that may hold a copy of its rows is done.`
    : `  Erasure ${id} is done.`;
