import { type Finding, isOpen } from "../documents/finding.ts";
import { isExpired, listAllFindings } from "../documents/report.ts";
import { type Day, getDayEnd, getDayStart, isTime } from "../encoding/days.ts";
import { isMoveHalf, markMoves, pairMovesAcross } from "../findings/moves.ts";
import { batchDays, planDays } from "../segments/day-plan.ts";
import { NO_ROWS, type RowSource } from "../segments/row-source.ts";
import type { Chain } from "../trust/chain.ts";
import { type DayCheck, listDaysToVerify, type VerifyOptions, verifyDays } from "./check-days.ts";
import type { DayVerdict } from "./day-verdict.ts";

// The two halves of a move can be on different days. This checks the other half's day too, so that the finding
// is the same for any window.

const MAX_DAYS_PER_ROUND = 31;

type CounterpartOptions = Omit<VerifyOptions, "firstPart" | "checkTimestamp" | "onSegment">;

/** Checks the days outside `checkedDays` that may have the other halves of moves among `findings`. */
export async function* verifyCounterpartDays(
  chain: Chain,
  source: RowSource,
  { findings, checkedDays }: { findings: Finding[]; checkedDays: Day[] },
  options: CounterpartOptions = {},
): AsyncGenerator<DayCheck> {
  if (!findings.some(isMoveHalf)) return;
  const allDays = listDaysToVerify(chain);
  const uncheckedDays = new Set(allDays).difference(new Set(checkedDays));
  if (uncheckedDays.size === 0) return;
  const marked = markMoves(findings);
  let candidates = [
    ...listDestinationDays(marked, allDays),
    ...(await listOriginDays(chain, source, marked, { allDays, uncheckedDays })),
  ];
  // The second round follows the origins that the first one found to their other destinations.
  for (let round = 0; round < 2; round++) {
    const days = [...new Set(candidates).intersection(uncheckedDays)].slice(0, MAX_DAYS_PER_ROUND);
    candidates = [];
    for (const day of days) uncheckedDays.delete(day);
    for await (const check of verifyDays(chain, source, days.sort(), options)) {
      candidates.push(...listDestinationDays(check.result.findings, allDays));
      yield check;
    }
  }
}

/** Returns the verdicts of `days` with each move as one finding. `window` has every day that the caller shows. */
export async function pairMovesInWindow<Input extends Pick<DayVerdict, "day" | "findings">>(
  chain: Chain,
  source: RowSource,
  { days, window }: { days: Input[]; window: Day[] },
  options: CounterpartOptions = {},
): Promise<Input[]> {
  const scope = { findings: days.flatMap(({ findings }) => findings), checkedDays: days.map(({ day }) => day) };
  // A file may cover only the window, so the witness's reports and amendments supply its counterparts.
  const checks = verifyCounterpartDays(chain, source.kind === "live" ? source : NO_ROWS, scope, options);
  const findings = (await Array.fromAsync(checks, ({ result }) => result.findings)).flat();
  return pairMovesAcross(days, { findings, isShown: (day) => window.includes(day ?? "") });
}

function listDestinationDays(findings: Finding[], allDays: Day[]): Day[] {
  const times = findings.flatMap(({ kind, rows }) => (kind === "deleted" ? rows : []));
  return listContainingDays(
    times.flatMap(({ movedTo }) => movedTo ?? []),
    allDays,
  );
}

async function listOriginDays(
  chain: Chain,
  source: RowSource,
  findings: Finding[],
  { allDays, uncheckedDays }: { allDays: Day[]; uncheckedDays: Set<Day> },
): Promise<Day[]> {
  const reported = listAllFindings(chain.report?.body);
  const insertions = findings.filter(({ kind }) => kind === "inserted");
  const insertedRows = insertions.flatMap(({ rows }) => rows);
  const [findingIds, rowIds] = [new Set(insertions.map(({ id }) => id)), new Set(insertedRows.map(({ id }) => id))];
  const reportedOrigins = reported.filter(
    ({ kind, rows, includes = [] }) =>
      kind === "deleted" && (includes.some((id) => findingIds.has(id)) || rows.some(({ id }) => rowIds.has(id))),
  );
  const knownTimes = insertedRows.flatMap(({ movedFrom }) => movedFrom ?? []);
  // The witness has already searched for the origin of any insertion that it has reported.
  const unexplained = insertions.filter(
    (finding) =>
      isOpen(finding) && finding.count > (finding.movedRows ?? 0) && !reported.some(({ id }) => id === finding.id),
  );
  return [
    ...reportedOrigins.flatMap(({ day }) => day ?? []),
    ...listContainingDays(knownTimes, allDays),
    // A malformed `at` can sort outside the day that it names, where it is still counted.
    ...unexplained.flatMap(({ rows }) => rows.map(({ at }) => at.slice(0, 10))),
    ...(unexplained.length > 0 ? await findDaysWithMissingRows(chain, source, [...uncheckedDays]) : []),
  ];
}

/** Returns the days that have fewer live rows than their seal, and the unsealed days, for which no count can tell. */
async function findDaysWithMissingRows(chain: Chain, source: RowSource, days: Day[]): Promise<Day[]> {
  if (!source.countRowsByDay) return [];
  const liveCounts = new Map((await source.countRowsByDay()).counts.map(({ value, rows }) => [value, rows]));
  const candidates: Day[] = [];
  for (const batch of batchDays(days.filter((day) => !isExpired(chain.report?.body, day)))) {
    for (const { day, seal, segments } of await planDays({ ...chain, copies: null }, batch)) {
      const signedCount = segments.reduce((sum, { content }) => sum + content.rows, 0);
      if (!seal || (liveCounts.get(day) ?? 0) < signedCount) candidates.push(day);
    }
  }
  return candidates.reverse();
}

/** Returns the days whose key ranges contain `times`. The first day also covers everything before it. */
function listContainingDays(times: string[], allDays: Day[]): Day[] {
  // A day's first time sorts against a text by its own 24 characters, so only these prefixes need a search.
  const prefixes = new Set(times.map((time) => (isTime(time) ? getDayStart(time.slice(0, 10)) : time.slice(0, 24))));
  return [...prefixes].flatMap((prefix) => {
    const day = allDays.findLast((candidate) => getDayStart(candidate) <= prefix) ?? allDays[0];
    return day && prefix < getDayEnd(day) ? day : [];
  });
}
