import { type AcknowledgementEntry, type Finding, isOpen, isRowChangeFinding } from "../../sink/documents/finding.ts";
import { type Day, formatDay, isDay } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { selectEntriesToCancel } from "../../sink/findings/acknowledgements.ts";
import { isWrongKey, WRONG_KEY_MESSAGE } from "../../sink/verify/verdict.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import type { DayVerdict, Repaired, RepairRow } from "../../workers/contract/witness.ts";
import { type Connection, connect } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { requireConfirmation } from "../prompt.ts";
import { Progress, print } from "../terminal.ts";
import { openVerificationTarget, type VerificationOptions } from "../verify/target.ts";
import { requestAccessCheck } from "../witness/access-check.ts";
import { getRepairTargets, planRepair, type RepairPlan, splitIntoRequests } from "./plan.ts";
import { formatPlanFindings, formatRepairIntent, formatRepairOutcome } from "./text.ts";

export type RepairOptions = VerificationOptions & { yes?: boolean };

export async function runRepair(options: RepairOptions): Promise<void> {
  if (!(await repairLog(options, connect(options)))) process.exitCode = EXIT.failed;
}

/** What a repair has done so far. */
interface RepairProgress extends Repaired {
  /** The days that the witness has to check again. */
  days: Set<Day>;
  /** The ids of the rows that were requested. */
  requestedIds: Set<string>;
}

/** Each row is repaired atomically, and every run makes a new plan, so it is safe to stop and run again. */
export async function repairLog(options: RepairOptions, connection: Connection): Promise<boolean> {
  const { client } = connection;
  const waitingEntries = new Set(await fetchWaitingEntries(client));
  const target = await openVerificationTarget(options, connection);
  if (isWrongKey(target.chain)) throw new CliError(WRONG_KEY_MESSAGE);
  const takeEntriesToCancel = (plan: RepairPlan): AcknowledgementEntry[] => {
    const entries = selectEntriesToCancel([...waitingEntries], target.chain.report?.body, getRepairTargets(plan));
    for (const entry of entries) waitingEntries.delete(entry);
    return entries;
  };
  const confirmPlan = (plan: RepairPlan, entriesToCancel: AcknowledgementEntry[]): Promise<void> =>
    requireConfirmation(formatRepairIntent(plan, entriesToCancel), "Repair them?", options.yes);
  let plan = await planRepair(target);
  if (plan.findings.length > 0) await print(formatPlanFindings(plan.findings));
  if (plan.rows.length > 0) await confirmPlan(plan, takeEntriesToCancel(plan));

  // A repair that was stopped may have left findings open that only the witness's own check closes.
  const reported = (target.chain.report?.body.findings ?? []).filter(
    (finding) => isRowChangeFinding(finding) && target.days.includes(finding.day as Day),
  );
  const progress: RepairProgress = {
    restored: 0,
    removed: 0,
    left: [],
    days: getDays(reported),
    requestedIds: new Set(),
  };
  while (plan.rows.length > 0 && (await executePlan(client, plan, reported, progress))) {
    plan = await planRepair(await openVerificationTarget(options, connection));
    progress.left = [];
    // The first confirmation covers later passes, but not a cancellation that it did not list.
    const entriesToCancel = plan.rows.length > 0 ? takeEntriesToCancel(plan) : [];
    if (entriesToCancel.length > 0) await confirmPlan(plan, entriesToCancel);
  }
  return recheckAndReport(client, plan, progress, target.days);
}

/** Returns the waiting acknowledgements. Throws unless the token is an owner's. */
async function fetchWaitingEntries(client: AuditClient): Promise<AcknowledgementEntry[]> {
  const [me, status] = [client.me(), client.witness()];
  status.catch(() => {}); // A token with the wrong role fails it too, and that error is reported first.
  if ((await me).role !== "owner") throw new CliError("A repair needs an owner's token.");
  return (await status).acknowledging;
}

/** Returns whether another plan might get further. */
async function executePlan(
  client: AuditClient,
  plan: RepairPlan,
  reported: Finding[],
  progress: RepairProgress,
): Promise<boolean> {
  const today = formatDay(Date.now());
  const { rowIds, days } = getRepairTargets(plan);
  for (const id of rowIds) progress.requestedIds.add(id);
  for (const day of days) if (isDay(day) && day <= today) progress.days.add(day);
  // The witness signs what was wrong before it is repaired, so that the incident stays on record.
  const signed = new Set(reported.map(({ id }) => id));
  await requestChecks(client, getDays(plan.findings.filter(({ id, rows }) => rows.length > 0 && !signed.has(id))));
  const before = progress.restored + progress.removed;
  await sendRepairRequests(client, plan.rows, progress);
  const mayBeMore = plan.isPartial || progress.left.some(({ because }) => because === "no-copy");
  return mayBeMore && progress.restored + progress.removed > before;
}

/** Has the witness check the days again, and says what is still open. Returns whether nothing is. */
async function recheckAndReport(
  client: AuditClient,
  plan: RepairPlan,
  progress: RepairProgress,
  period: Day[],
): Promise<boolean> {
  const { days, requestedIds, left } = progress;
  if (days.size === 0) await requestAccessCheck(client);
  const checked = await requestChecks(client, days);
  const unrepairable = plan.findings.filter(({ kind, rows }) => rows.length === 0 && kind !== "flooded");
  // A day outside the period was checked only for the rows that were moved to it or from it.
  const namesRequestedRow = (finding: Finding): boolean =>
    isOpen(finding) && finding.rows.some(({ id }) => requestedIds.has(id));
  const failingChecks = checked.filter(({ day, failing, findings }) =>
    period.includes(day) ? failing : findings.some(namesRequestedRow),
  );
  const failing = new Set([...failingChecks, ...unrepairable].map(({ day }) => day));
  for (const { id, because } of left) if (because !== "id-taken") requestedIds.delete(id);
  const revertedMoves = checked
    .flatMap(({ findings }) => findings.filter(isOpen))
    .filter(
      ({ kind, rows, count }) =>
        (kind === "deleted" || kind === "moved") && rows.filter(({ id }) => requestedIds.has(id)).length === count,
    );
  const others = (await client.witness()).findings.filter(({ day }) => day === null);
  await print(formatRepairOutcome(progress, failing.size, { unrepairable, revertedMoves, others }));
  return failing.size + others.length === 0 && left.every(({ because }) => because === "unchanged");
}

const getDays = (findings: Finding[]): Set<Day> => new Set(findings.map(({ day }) => day as Day));

/** The witness checks a range of days, so those between `days` are checked too. */
async function requestChecks(client: AuditClient, days: Set<Day>): Promise<DayVerdict[]> {
  const sorted = [...days].sort();
  const checked = sorted[0] ? (await client.check({ day: sorted[0], through: sorted.at(-1) })).days : [];
  return checked.filter(({ day }) => days.has(day));
}

/** Resends the rows that the server deferred, for as long as each request makes progress. */
async function sendRepairRequests(client: AuditClient, rows: RepairRow[][], totals: Repaired): Promise<void> {
  using progress = new Progress();
  for (let request of splitIntoRequests(rows)) {
    while (request.length > 0) {
      progress.update(() => `Repaired ${formatQuantity(totals.restored + totals.removed, "row")}`);
      const { restored, removed, left } = await client.repair(request);
      const deferredIds = new Set(left.flatMap(({ id, because }) => (because === "later" ? id : [])));
      const deferredRows = request.filter(({ id }) => deferredIds.has(id));
      request = deferredRows.length < request.length ? deferredRows : [];
      totals.restored += restored;
      totals.removed += removed;
      totals.left.push(...left.filter(({ id }) => request.length === 0 || !deferredIds.has(id)));
    }
  }
}
