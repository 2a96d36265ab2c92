import * as z from "zod/mini";
import { CountSchema, DaySchema } from "../../sink/documents/document.ts";
import { dedupeFindings, type Finding, isOpen } from "../../sink/documents/finding.ts";
import type { Day } from "../../sink/encoding/days.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { DAYS_PER_BATCH } from "../../sink/trust/seals.ts";
import { type DayCheck, listDaysToVerify, verifyDays } from "../../sink/verify/check-days.ts";
import {
  countDay,
  DayCountsSchema,
  EMPTY_DAY_COUNTS,
  mergePartialDay,
  type PartialDay,
  PartialDaySchema,
  summarizePartialDay,
} from "../../sink/verify/day-verdict.ts";
import { findChainBreaks, listDaysToPinnedKey } from "../../sink/verify/retired-keys.ts";
import { evaluateLog, type Reason } from "../../sink/verify/verdict.ts";
import type { ReadScope } from "../audit/read-scope.ts";
import { decodeCursor, encodeCursor } from "../contract/cursor.ts";
import { AuditError } from "../contract/errors.ts";
import { toWindow } from "../contract/fields.ts";
import type { DaysQuerySchema, VerifyPage } from "../contract/witness.ts";
import type { ApiEnv } from "./env.ts";
import { findLiveFindings } from "./live-findings.ts";
import { openWitnessedChain, WitnessCallLimitError, WitnessClient } from "./sink.ts";
import { createMeteredSource, pairMovesWithinCallLimit } from "./verify-budget.ts";

const VALUES_MAX_BYTES = 10_000_000;
const MIN_DAYS_PER_PAGE = 16;
/** The cursor's day once the window's days and their links are checked, and only the sink is left. */
const AFTER_ALL_DAYS = "9999-12-31";
const MORE_PAGES: Reason = { code: "stopped", text: "This page is not the last. Send `next` as `cursor` to continue." };

/** The state of a verification between its pages. Clients hold it as a cursor, so its field names are fixed. */
const PositionSchema = z.object({
  day: DaySchema,
  part: CountSchema,
  /** How many seals the next page reads. If days are large, most of a full batch would go unused. */
  daysAhead: z.int().check(z.minimum(1), z.maximum(DAYS_PER_BATCH)),
  tally: DayCountsSchema,
  /** What the earlier pages found in the day's earlier parts. */
  begun: z.optional(PartialDaySchema),
});
type Position = z.infer<typeof PositionSchema>;

/** What one page has checked. It is updated in place, so it is valid when the limit on witness calls ends the page. */
interface PageProgress extends Pick<Position, "part" | "tally" | "begun"> {
  days: VerifyPage["days"];
  finishedDayCount: number;
  /** The remaining days after the window whose seals link it to the current key. */
  linkDays: Day[];
  otherFindings: Finding[];
  isLastPage: boolean;
}

export async function verifyPage(
  env: ApiEnv,
  scope: ReadScope,
  query: z.output<typeof DaysQuerySchema>,
): Promise<VerifyPage> {
  const request = ["verify", toWindow(query)];
  const start = query.cursor === undefined ? null : decodeCursor(request, query.cursor, PositionSchema);
  const witness = new WitnessClient(env);
  const { chain } = await openWitnessedChain(witness);
  const window = listDaysToVerify(chain, toWindow(query));
  const isRemaining = (day: Day): boolean => day >= (start?.day ?? "");
  const remainingDays = window.filter(isRemaining);
  const { source, shouldStop } = createMeteredSource(env, scope, witness);
  const options = { shouldStop, values: { maxBytes: VALUES_MAX_BYTES } };

  const progress: PageProgress = {
    days: [],
    finishedDayCount: 0,
    part: 0,
    tally: start?.tally ?? EMPTY_DAY_COUNTS,
    linkDays: listDaysToPinnedKey(chain, window.at(-1)).filter(isRemaining),
    otherFindings: [],
    isLastPage: false,
  };
  try {
    const firstPart = start && remainingDays[0] === start.day ? start.part : 0;
    const days = remainingDays.slice(0, start?.daysAhead ?? DAYS_PER_BATCH);
    for await (const check of verifyDays(chain, source, days, { ...options, firstPart }))
      addDayCheck(progress, check, start?.begun);
    if (progress.finishedDayCount === remainingDays.length) await checkLinksAndSink(env, chain, window, progress);
  } catch (error) {
    const hasProgress = progress.finishedDayCount > 0 || progress.part > 0;
    if (!(error instanceof WitnessCallLimitError && hasProgress)) throw error;
  }

  const { finishedDayCount, part, begun, tally, isLastPage } = progress;
  const reported = chain.report?.body.findings.filter(({ day }) => day === null) ?? [];
  const otherFindings = dedupeFindings([...progress.otherFindings, ...reported]).filter(isOpen);
  const verdict = evaluateLog({
    chain,
    question: { of: "rows", dayCounts: tally },
    findings: otherFindings,
    callerReasons: isLastPage ? [] : [MORE_PAGES],
  });
  const day = remainingDays[finishedDayCount] ?? progress.linkDays[0] ?? AFTER_ALL_DAYS;
  const daysAhead = Math.min(DAYS_PER_BATCH, MIN_DAYS_PER_PAGE + 4 * finishedDayCount);
  return {
    ok: verdict.outcome === "ok",
    verdict,
    days: await pairMovesWithinCallLimit(chain, source, { days: progress.days, window }, options),
    otherFindings,
    next: isLastPage ? null : encodeCursor(request, { day, part, daysAhead, tally, begun } satisfies Position),
  };
}

function addDayCheck(progress: PageProgress, check: DayCheck, earlierParts: PartialDay | undefined): void {
  const day = check.firstPart > 0 && earlierParts ? mergePartialDay(check.result, earlierParts) : check.result;
  if (check.nextPart === null) {
    progress.days.push(day);
    progress.tally = countDay(progress.tally, day, check);
    progress.finishedDayCount++;
    return;
  }
  // A day is not called intact until its last part is, so an unfinished day is listed only for its findings.
  if (day.findings.length > 0) progress.days.push({ ...day, partial: true });
  progress.part = check.nextPart;
  progress.begun = summarizePartialDay(day);
}

/** The steps after the window's last day: one batch of links to the current key and, after the last of those, the sink. */
async function checkLinksAndSink(env: ApiEnv, chain: Chain, window: Day[], progress: PageProgress): Promise<void> {
  const breaks = await findChainBreaks(chain, progress.linkDays.slice(0, DAYS_PER_BATCH));
  progress.otherFindings.push(...breaks);
  progress.tally = { ...progress.tally, failing: progress.tally.failing + breaks.length };
  progress.linkDays = progress.linkDays.slice(DAYS_PER_BATCH);
  if (progress.linkDays.length > 0) return;
  const { findings, callerReasons } = await findLiveFindings(env, chain, { days: window, includesSeals: false });
  if (callerReasons[0]) throw new AuditError("unavailable", callerReasons[0].text);
  progress.otherFindings.push(...findings);
  progress.isLastPage = true;
}
