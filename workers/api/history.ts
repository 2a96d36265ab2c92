import type * as z from "zod/mini";
import { formatReportKey, parseAmendmentKey, parseReportKey } from "../../sink/documents/object-keys.ts";
import { type Day, getDayEnd, getDayStart } from "../../sink/encoding/days.ts";
import { ResolvedFindings } from "../../sink/findings/resolved.ts";
import { listAmendmentKeys, readAmendments } from "../../sink/trust/amendments.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { readReports, sortReportKeys } from "../../sink/trust/reports.ts";
import type { History, HistoryQuerySchema } from "../contract/witness.ts";
import type { ApiEnv } from "./env.ts";
import { openWitnessedChain, WitnessCallLimitError, WitnessClient } from "./sink.ts";

/** The limit on amendments, and on reports. Each is a read from R2 and a signature to check. */
const MAX_OBJECTS = 1000;

/** Returns what has happened to a window's days that their verdicts no longer show. */
export async function getWitnessHistory(
  env: ApiEnv,
  { since = "", until = "9" }: z.output<typeof HistoryQuerySchema>,
): Promise<History> {
  const { chain } = await openWitnessedChain(new WitnessClient(env));
  const isInWindow = (day: Day): boolean => getDayEnd(day) > since && getDayStart(day) < until;
  const erasures = new Map<string, History["erasures"][number]>();
  const resolved = new ResolvedFindings();
  let complete = false;
  try {
    const hasEveryErasure = await collectErasures(chain, isInWindow, erasures);
    complete = (await collectResolvedFindings(chain, since, resolved)) && hasEveryErasure;
  } catch (error) {
    if (!(error instanceof WitnessCallLimitError)) throw error;
  }
  const mended = resolved.listFindings(({ day, foundAt, mendedAt }) =>
    day === null ? mendedAt >= since && foundAt < until : isInWindow(day),
  );
  return { mended, erasures: [...erasures.values()], complete };
}

/** Returns false if it left some amendments unread. */
async function collectErasures(
  chain: Chain,
  isInWindow: (day: Day) => boolean,
  erasures: Map<string, History["erasures"][number]>,
): Promise<boolean> {
  const keys = listAmendmentKeys(chain).filter((key) => isInWindow(parseAmendmentKey(key)?.day as Day));
  for await (const { amendment } of readAmendments(chain, keys.slice(-MAX_OBJECTS).reverse())) {
    if (!amendment?.body.erasure) continue;
    const { day, amendedAt, erasure } = amendment.body;
    const name = `${day} ${erasure.order}`;
    const rows = erasure.rows.length + (erasures.get(name)?.rows ?? 0);
    erasures.set(name, { ...erasure, day, rows, erasedAt: amendedAt });
  }
  return keys.length <= MAX_OBJECTS;
}

/** Returns false if it did not reach `since`. A spare is read only if its report is missing. */
async function collectResolvedFindings(
  { sink, keyring, objects }: Chain,
  since: string,
  resolved: ResolvedFindings,
): Promise<boolean> {
  const keys = sortReportKeys(objects.keys()).filter((key) => {
    const original = formatReportKey(parseReportKey(key) as number);
    return key === original || !objects.has(original);
  });
  for await (const { report } of readReports(sink, keyring, keys.slice(0, MAX_OBJECTS))) {
    if (!report) continue;
    resolved.addReport(report.body);
    if (report.body.ranAt < since) return true;
  }
  return keys.length <= MAX_OBJECTS;
}
