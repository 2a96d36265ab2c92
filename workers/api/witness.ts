import * as z from "zod/mini";
import { CountSchema, DaySchema } from "../../sink/documents/document.ts";
import { dedupeFindings, type Finding, isOpen } from "../../sink/documents/finding.ts";
import { formatReportKey, parseTimestampKey } from "../../sink/documents/object-keys.ts";
import {
  expandDaySpans,
  getCheckTimes,
  isExpired,
  listPendingEntries,
  NO_RETENTION,
} from "../../sink/documents/report.ts";
import { getNextDailyRunMs } from "../../sink/documents/schedule.ts";
import { addDays, formatTime, getDayEnd, listDays, maxTime, minTime } from "../../sink/encoding/days.ts";
import { pairMoves } from "../../sink/findings/moves.ts";
import { NO_ROWS } from "../../sink/segments/row-source.ts";
import { listAmendmentKeys, readAmendmentsByDay } from "../../sink/trust/amendments.ts";
import { type Chain, listRetiredKeys } from "../../sink/trust/chain.ts";
import { readNewestCheckpoint } from "../../sink/trust/checkpoints.ts";
import { listDaysToVerify, verifyDays } from "../../sink/verify/check-days.ts";
import { applyLastReport } from "../../sink/verify/day-verdict.ts";
import { evaluateLog, isSealOverdue } from "../../sink/verify/verdict.ts";
import { decodeCursor, encodeCursor } from "../contract/cursor.ts";
import { AuditError } from "../contract/errors.ts";
import { toWindow } from "../contract/fields.ts";
import type {
  CheckBodySchema,
  Checked,
  DaysQuerySchema,
  WitnessDay,
  WitnessDays,
  WitnessStatus,
} from "../contract/witness.ts";
import type { ApiEnv } from "./env.ts";
import { checkLiveSchema, findLiveFindings } from "./live-findings.ts";
import { openWitnessedChain, WitnessClient } from "./sink.ts";
import { pairMovesWithinCallLimit } from "./verify-budget.ts";

// The witness's routes. None reads a row itself, so their findings on rows come from the witness.

const DAYS_PER_PAGE = 1000;

export async function getWitnessStatus(env: ApiEnv): Promise<WitnessStatus> {
  const { chain, description } = await openWitnessedChain(new WitnessClient(env));
  const { head, tip, keyring, nowMs } = chain;
  const report = chain.report?.body;
  const [live, checkpoint, accepted] = await Promise.all([
    findLiveFindings(env, chain, { days: listDaysToVerify(chain), includesSeals: true }),
    readNewestCheckpoint(chain),
    readAcceptedFindings(chain),
  ]);
  const findings = pairMoves(dedupeFindings([...(report?.findings ?? []), ...live.findings]).filter(isOpen));
  const witnessedUntil = maxTime(checkpoint?.body.until ?? "", tip ? getDayEnd(tip.day) : "") || null;
  const { isStarted, problems } = description;
  return {
    verdict: evaluateLog({
      chain,
      question: { of: "witness", isStarted, problems, witnessedUntil },
      findings,
      callerReasons: live.callerReasons,
    }),
    origin: keyring.current.name,
    keys: { current: keyring.current.text, retired: listRetiredKeys(keyring) },
    started: isStarted,
    witnessSince: chain.witnessSince,
    firstDay: chain.firstDay,
    head: head && { day: head.body.day, seal: head.hash, sealedAt: head.body.sealedAt },
    witnessedUntil,
    overdue: isSealOverdue(chain) || (head?.body.day ?? "") < (tip?.day ?? ""),
    lastRun: report
      ? {
          run: report.run,
          key: formatReportKey(report.run),
          ranAt: report.ranAt,
          status: report.status,
          notices: report.notices,
        }
      : null,
    nextRunAt: formatTime(getNextDailyRunMs(nowMs)),
    findings,
    findingsId: report?.findingsId ?? null,
    acknowledged: pairMoves(dedupeFindings([...accepted, ...(report?.acknowledged ?? [])])),
    acknowledging: listPendingEntries(description.acknowledgements, report),
    erasing: description.erasures.filter(({ id }) => report?.erasures[id] !== null),
    restore: report?.restore ?? null,
    retention: report?.retention ?? NO_RETENTION,
    expiredBefore: report?.expiredBefore ?? null,
    notifies: { heartbeat: description.hasHeartbeatUrl, alert: description.hasAlertUrl },
    hasCopies: true,
    hasTimestamps: description.hasTimestampUrl,
    problems,
  };
}

/** Returns those of the newest days that have any. `listWitnessDays` returns every day's. */
async function readAcceptedFindings(chain: Chain): Promise<Finding[]> {
  const report = chain.report?.body;
  const days = expandDaySpans(report?.amendments.accepted ?? []).filter((day) => !isExpired(report, day));
  const amendments = await readAmendmentsByDay(chain, listAmendmentKeys(chain, days.slice(-DAYS_PER_PAGE)));
  return [...amendments.values()].flat().flatMap(({ findings }) => findings);
}

export async function listWitnessDays(env: ApiEnv, query: z.output<typeof DaysQuerySchema>): Promise<WitnessDays> {
  const window = toWindow(query);
  const request = ["days", window];
  const from = query.cursor === undefined ? "" : decodeCursor(request, query.cursor, DaySchema);
  const { chain } = await openWitnessedChain(new WitnessClient(env));
  const windowDays = listDaysToVerify(chain, window);
  const remainingDays = windowDays.filter((day) => day >= from);
  const checked = getCheckTimes(chain.report?.body);
  const { hasLog } = await checkLiveSchema(env, chain);

  const timestamps = [...chain.objects.values()].flatMap(({ key, uploaded }) => {
    const day = parseTimestampKey(key);
    return day && day <= (chain.tip?.day ?? "") ? { day, storedAt: uploaded } : [];
  });

  const days: WitnessDay[] = [];
  for await (const { result, seal } of verifyDays(chain, NO_ROWS, remainingDays.slice(0, DAYS_PER_PAGE))) {
    const checkedAt = checked.get(result.day) ?? null;
    const { rows: _, ...verdict } = applyLastReport(result, hasLog && checkedAt !== null);
    days.push({
      ...verdict,
      integrity: seal?.body.integrity ?? null,
      seal: seal?.hash ?? null,
      sealedAt: seal?.body.sealedAt ?? null,
      checkedAt,
      timestamp: (seal && timestamps.find(({ day }) => day >= result.day)) ?? null,
    });
  }
  const nextDay = remainingDays[DAYS_PER_PAGE];
  return {
    days: await pairMovesWithinCallLimit(chain, NO_ROWS, { days, window: windowDays }),
    next: nextDay === undefined ? null : encodeCursor(request, nextDay),
  };
}

const CheckPositionSchema = z.object({ day: DaySchema, part: CountSchema });

export async function checkDays(
  env: ApiEnv,
  { day, through = day, cursor }: z.output<typeof CheckBodySchema>,
): Promise<Checked> {
  const request = ["check", day, through];
  const from = cursor === undefined ? { day, part: 0 } : decodeCursor(request, cursor, CheckPositionSchema);
  const witness = new WitnessClient(env);
  const { isStarted, since, publicKey, problems } = await witness.describe();
  if (!isStarted || !since || !publicKey)
    throw new AuditError(
      "not_configured",
      isStarted ? problems.join(" ") : "The witness is not started. Run `signpost-audit witness start`.",
    );
  const requestedDays = listDays(from.day, minTime(through, addDays(from.day, DAYS_PER_PAGE)));
  const response = await witness.check({ days: requestedDays.slice(0, DAYS_PER_PAGE), firstPart: from.part });
  const { nextPart } = response;
  const finishedCount = response.days.length - Number(nextPart !== null);
  const days = response.days.flatMap((checked, index): Checked["days"] =>
    index < finishedCount ? [checked] : checked.findings.length > 0 ? [{ ...checked, partial: true }] : [],
  );
  const next =
    requestedDays[finishedCount] && encodeCursor(request, { day: requestedDays[finishedCount], part: nextPart ?? 0 });
  return { days, reported: response.isReported, next: next ?? null };
}
