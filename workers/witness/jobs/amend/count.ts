import * as z from "zod/mini";
import {
  expandDaySpans,
  listAllFindings,
  type Report,
  ReportFieldsSchema,
  toDaySpans,
} from "../../../../sink/documents/report.ts";
import type { Day } from "../../../../sink/encoding/days.ts";
import { listAmendmentKeys } from "../../../../sink/trust/amendments.ts";
import { defineJob, getStoredReport } from "../../core/job.ts";
import { acceptJob } from "./accept.ts";
import { eraseJob } from "./erase.ts";

const MAX_SPANS = 20;

/** Records how many amendments the sink has, so that a deletion is detected, and which days have accepted changes. */
export const amendmentCountJob = defineJob({
  dependencies: { accepted: acceptJob, erased: eraseJob },
  stateSchema: z.pick(ReportFieldsSchema, { amendments: true }),

  async run(context, { amendments: previous }, { accepted, erased }) {
    // A foreign object under an amendment's key must not be counted, or deleting it would look like a loss.
    // Nor may a new amendment make up for a missing one.
    const isListingReliable = !listAllFindings(getStoredReport(context)).some(
      ({ kind }) => kind === "foreign" || kind === "object-missing",
    );
    const count = isListingReliable
      ? listAmendmentKeys(context.chain).length
      : previous.count + (accepted?.createdCount ?? 0) + (erased?.createdCount ?? 0);
    const newDays = accepted?.days ?? [];
    return {
      update({ amendments, expiredBefore }) {
        const days = [...expandDaySpans(amendments.accepted), ...newDays];
        // Expired days are dropped only along with another change, so that they cause no report of their own.
        const keptDays = newDays.length === 0 ? days : days.filter((day) => day >= (expiredBefore ?? ""));
        return { amendments: { count: Math.max(amendments.count, count), accepted: toBoundedSpans(keptDays) } };
      },
    };
  },
});

/** Returns spans that cover `days`. The oldest are merged, so that scattered days do not enlarge every later report. */
function toBoundedSpans(days: Day[]): Report["amendments"]["accepted"] {
  const spans = toDaySpans(days);
  const [oldest, lastMerged] = [spans[0], spans.at(-MAX_SPANS)];
  return oldest && lastMerged ? [{ from: oldest.from, to: lastMerged.to }, ...spans.slice(1 - MAX_SPANS)] : spans;
}
