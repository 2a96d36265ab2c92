import type { AmendmentSummary } from "../documents/amendment.ts";
import { createFinding, type Finding } from "../documents/finding.ts";
import { isExpired } from "../documents/report.ts";
import { getSealWindow, type Part, type Period } from "../documents/seal.ts";
import type { Day } from "../encoding/days.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { createForeignFinding } from "../findings/foreign.ts";
import { listAmendmentKeys, readAmendmentsByDay } from "../trust/amendments.ts";
import type { Chain } from "../trust/chain.ts";
import { type DayCheckpoints, readCheckpoints } from "../trust/checkpoints.ts";
import { checkSeals, DAYS_PER_BATCH, type SealCheck } from "../trust/seals.ts";
import { listCheckpointSegments, listSealedSegments, type Segment } from "./segment.ts";

/** What one day should contain, from signed objects alone: its seal and amendments, or else its checkpoints. */
export interface DayPlan extends SealCheck {
  segments: Segment[];
  /** What the signed objects show to be wrong with the day, whatever its rows are now. */
  findings: Finding[];
  /** For an unsealed day, the end of its last checkpoint. */
  witnessedUntil: string | null;
}

const MAX_FOREIGN_CHECKPOINTS = 10;

/** `recordedSeals` has seal hashes that are known from outside the sink, such as a mirror's. */
export async function planDays(
  chain: Chain,
  days: Day[],
  recordedSeals?: ReadonlyMap<Day, string>,
): Promise<DayPlan[]> {
  const isAfterTip = (day: Day): boolean => day > (chain.tip?.day ?? "");
  const [firstUnsealedDay] = days.filter(isAfterTip).sort();
  const [sealChecks, amendments, checkpoints] = await Promise.all([
    checkSeals(chain, days, recordedSeals),
    readAmendmentsByDay(chain, listAmendmentKeys(chain, days)),
    firstUnsealedDay && chain.copies ? readCheckpoints(chain, firstUnsealedDay) : null,
  ]);
  return sealChecks.map((check) =>
    check.seal || !isAfterTip(check.day)
      ? planSealedDay(chain, check, amendments.get(check.day) ?? [])
      : planUnsealedDay(check, checkpoints?.days.get(check.day)),
  );
}

/** Splits `days` so that the plans of one batch fit in memory. */
export const batchDays = (days: Day[]): Day[][] =>
  Array.from({ length: Math.ceil(days.length / DAYS_PER_BATCH) }, (_, index) =>
    days.slice(index * DAYS_PER_BATCH, (index + 1) * DAYS_PER_BATCH),
  );

export function planSealedDay(chain: Chain, check: SealCheck, amendments: AmendmentSummary[]): DayPlan {
  const { day, seal } = check;
  const replacementParts = amendments.find(({ part }) => part === null)?.parts ?? [];
  const sealed = seal?.body ?? { ...getSealWindow(day, chain.firstDay ?? day), parts: replacementParts };
  // A day expires only once these findings are acknowledged, so they need not be listed after that.
  const findings =
    !seal || isExpired(chain.report?.body, day)
      ? []
      : [
          ...seal.body.parts.flatMap((part, index) => createMalformedFinding(day, part, index) ?? []),
          ...(seal.body.unproven ?? []).map((period) => createUnprovenFinding(day, period)),
        ];
  return { ...check, segments: listSealedSegments(day, sealed, amendments), findings, witnessedUntil: null };
}

function planUnsealedDay(check: SealCheck, checkpoints: DayCheckpoints | undefined): DayPlan {
  const { day } = check;
  const { spans = [], missing = [], foreign = [] } = checkpoints ?? {};
  const findings = [
    ...missing.map((period) => createUnprovenFinding(day, period)),
    ...foreign
      .slice(0, MAX_FOREIGN_CHECKPOINTS)
      .map((object) => createForeignFinding(object, { day, bucketName: "The copies bucket" })),
  ];
  const witnessedUntil = spans.at(-1)?.until ?? null;
  return { ...check, segments: listCheckpointSegments(day, spans), findings, witnessedUntil };
}

function createMalformedFinding(day: Day, { malformed, digest }: Part, part: number): Finding | null {
  if (!malformed) return null;
  const message = `${formatQuantity(malformed.count, "row")} malformed when sealed, which only plain SQL can cause.`;
  return createFinding({ kind: "malformed", day, part, ...malformed, message, evidence: digest });
}

function createUnprovenFinding(day: Day, { since, until }: Period): Finding {
  const message = `The checkpoints or copies from ${since} to ${until} are missing, so those rows cannot be proven unchanged.`;
  return createFinding({ kind: "unproven", day, message, evidence: `${since}\n${until}` });
}
