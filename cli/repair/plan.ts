import { type Finding, isOpen, isRowChangeFinding, isSealFinding } from "../../sink/documents/finding.ts";
import type { Day } from "../../sink/encoding/days.ts";
import { formatCanonicalLine, toStoredRow } from "../../sink/encoding/line.ts";
import type { RepairTargets } from "../../sink/findings/acknowledgements.ts";
import { listDaysToVerify, type VerifyOptions } from "../../sink/verify/check-days.ts";
import { POST_MAX_ROWS } from "../../workers/contract/limits.ts";
import type { RepairRow } from "../../workers/contract/witness.ts";
import { CliError } from "../errors.ts";
import type { VerificationTarget } from "../verify/target.ts";
import { checkTargetDays } from "../verify/verify.ts";

/** One pass names at most this many rows. The next pass continues. */
const ROWS_PER_PASS = 500_000;
/** In UTF-16 units, each at most three bytes, under a request's 10 MiB. */
const REQUEST_MAX_LENGTH = 3_000_000;
const LINE_MAX_LENGTH = 100_000;

export interface RepairPlan {
  /** The open findings on rows, with moves unpaired. */
  findings: Finding[];
  /** The rows to request, grouped by id. */
  rows: RepairRow[][];
  /** More changes may be found once these are repaired. */
  isPartial: boolean;
}

/** Finds what there is to repair in the target's period, and the other half of any row that was moved into it or out of it. */
export async function planRepair(target: VerificationTarget): Promise<RepairPlan> {
  const { findings, isTruncated, partCount } = await findChangedRows(target);
  if (partCount === 0 && findings.length === 0)
    throw new CliError("No day of the period is sealed or checkpointed, so there is nothing to compare its rows with.");
  const period = new Set<Day>(target.days);
  const possiblyMovedIds = new Set(
    findings.flatMap(({ kind, rows }) => (kind === "altered" ? [] : rows.map(({ id }) => id))),
  );
  const otherDays = listDaysToVerify(target.chain).filter((day) => !period.has(day));
  if (possiblyMovedIds.size > 0 && (otherDays.length > 0 || isTruncated)) {
    const lastDay = findings.at(-1)?.day ?? "";
    const days = [...otherDays, ...(isTruncated ? target.days.filter((day) => day > lastDay) : [])].sort();
    const others = await findChangedRows({ ...target, days }, { includesRow: (id) => possiblyMovedIds.has(id) });
    findings.push(
      ...others.findings.flatMap((finding) =>
        finding.rows.length > 0 ? { ...finding, count: finding.rows.length } : [],
      ),
    );
  }

  const byId = new Map<string, RepairRow[]>();
  for (const { day, part, rows } of findings) {
    for (const { id, before } of rows) {
      const line = target.earlierRows && before && formatCanonicalLine(toStoredRow(before));
      const row = { day: day as Day, part: part as number, id, ...(line && line.length < LINE_MAX_LENGTH && { line }) };
      byId.set(id, [...(byId.get(id) ?? []), row]);
    }
  }
  const isPartial = isTruncated || findings.some(({ kind, count, rows }) => kind === "flooded" || count > rows.length);
  return { findings, rows: [...byId.values()], isPartial };
}

async function findChangedRows(
  target: VerificationTarget,
  options?: VerifyOptions,
): Promise<{ findings: Finding[]; isTruncated: boolean; partCount: number }> {
  const findings: Finding[] = [];
  let [rows, partCount] = [0, 0];
  for await (const { result, segmentChecks } of checkTargetDays(target, options)) {
    partCount += segmentChecks.length;
    const open = result.findings.filter(isOpen);
    // A broken seal is not trusted, so it must not cause any row to change.
    const found = result.verdict === "broken" ? open.filter(isSealFinding) : open.filter(isRowChangeFinding);
    findings.push(...found);
    rows += found.reduce((sum, finding) => sum + finding.rows.length, 0);
    if (rows >= ROWS_PER_PASS) return { findings, isTruncated: true, partCount };
  }
  return { findings, isTruncated: false, partCount };
}

/** Returns the ids of the plan's rows, and their days, including the day that a moved row is on now. */
export function getRepairTargets({ findings }: RepairPlan): RepairTargets {
  const targets = { rowIds: new Set<string>(), days: new Set<Day>() };
  for (const { day, rows } of findings) {
    for (const { id, movedTo } of rows) {
      targets.rowIds.add(id);
      targets.days.add(day as Day);
      if (movedTo) targets.days.add(movedTo.slice(0, 10));
    }
  }
  return targets;
}

/** Both halves of a moved row go in one request, so that the server sees it as one. */
export function* splitIntoRequests(rows: RepairRow[][]): Generator<RepairRow[]> {
  let request: RepairRow[] = [];
  let length = 0;
  for (const rowGroup of rows) {
    const size = JSON.stringify(rowGroup).length;
    if (
      request.length > 0 &&
      (request.length + rowGroup.length > POST_MAX_ROWS || length + size > REQUEST_MAX_LENGTH)
    ) {
      yield request;
      [request, length] = [[], 0];
    }
    request.push(...rowGroup);
    length += size;
  }
  if (request.length > 0) yield request;
}
