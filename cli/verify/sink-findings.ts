import { createFinding, dedupeFindings, type Finding, isOpen } from "../../sink/documents/finding.ts";
import { type ResolvedFinding, ResolvedFindings } from "../../sink/findings/resolved.ts";
import { listSealDays } from "../../sink/trust/chain.ts";
import { checkSink } from "../../sink/verify/check-sink.ts";
import { findChainBreaks, listDaysToPinnedKey } from "../../sink/verify/retired-keys.ts";
import { formatRowsKey, listRowFiles } from "../sources/directory.ts";
import { findMissingReport } from "../sources/missing-report.ts";
import type { VerificationTarget } from "./target.ts";

export interface SinkFindings {
  /** What is wrong although every day of the period may match its seal. */
  findings: Finding[];
  /** What was wrong in the period, by the witness's reports, and is no longer. */
  mended: ResolvedFinding[];
}

export async function collectSinkFindings(
  target: Pick<VerificationTarget, "chain" | "days" | "mirrorSink" | "mirrorDirectory" | "endsWithCopy">,
): Promise<SinkFindings> {
  const { chain, days, mirrorSink } = target;
  // Under a key that signed nothing here, every object would be a finding.
  if (!chain.head && !chain.report) return { findings: [], mended: [] };
  const resolved = new ResolvedFindings();
  const [breaks, sink, missingReports] = await Promise.all([
    findChainBreaks(chain, listDaysToPinnedKey(chain, days.at(-1))),
    checkSink(chain, {
      days,
      includesSeals: false,
      trustsListing: false,
      onReport: ({ body }) => resolved.addReport(body),
    }),
    mirrorSink ? findMissingReport(chain, mirrorSink) : [],
  ]);
  const report = chain.report?.body;
  const reported = (report?.findings ?? [])
    // A mirror has no checkpoints, so only the report covers the days after its last seal.
    .filter(({ day }) => day === null || (target.endsWithCopy && day > (days.at(-1) ?? day)))
    .map((found) => ({ ...found, message: `${found.message} Open in the witness's report of ${report?.ranAt}.` }));
  const subjects = new Set(reported.map(({ subject }) => subject));
  const observed = [...breaks, ...sink.findings, ...missingReports, ...findUnsealedRowFiles(target)].filter(
    ({ id }) => !subjects.has(id),
  );
  const period = new Set(days);
  const isInPeriod = ({ day, foundAt, mendedAt }: ResolvedFinding): boolean =>
    day === null ? mendedAt >= (days[0] ?? "") && foundAt.slice(0, 10) <= (days.at(-1) ?? "") : period.has(day);
  return {
    findings: dedupeFindings([...reported, ...observed]).filter(isOpen),
    mended: resolved.listFindings(isInPeriod).reverse(),
  };
}

/** Whoever reads a mirror's rows would take these for checked. */
function findUnsealedRowFiles({
  chain,
  mirrorDirectory,
}: Pick<VerificationTarget, "chain" | "mirrorDirectory">): Finding[] {
  const sealed = new Set(listSealDays(chain).map(formatRowsKey));
  return (mirrorDirectory === null ? [] : listRowFiles(mirrorDirectory))
    .filter((key) => !sealed.has(key))
    .map((key) => {
      const message = `No seal in the copy covers ${key}: either the file was added, or its seal was removed.`;
      return createFinding({ kind: "foreign", day: null, message, evidence: key });
    });
}
