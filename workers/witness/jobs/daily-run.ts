import * as z from "zod/mini";
import { getCheckTimes, ReportFieldsSchema } from "../../../sink/documents/report.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import { listChainDays } from "../../../sink/trust/chain.ts";
import { defineJob } from "../core/job.ts";
import type { RunPlan } from "../core/plan.ts";
import { verifyJob } from "./verify/job.ts";

/** Records whether the daily run's work is complete. If it is not, each hourly run resumes it. */
export const dailyRunJob = defineJob({
  dependencies: { verification: verifyJob },
  stateSchema: z.pick(ReportFieldsSchema, { night: true }),
  isDue: ({ dailyRun }) => dailyRun !== null,

  async run({ plan, chain, errorLog }, _state, { verification }) {
    const { at, isNew } = plan.dailyRun as NonNullable<RunPlan["dailyRun"]>;
    const finishedDays = new Set(
      verification?.checks.flatMap(({ result, nextPart }) => (nextPart === null ? result.day : [])),
    );
    return {
      update(draft) {
        if (at < (draft.night?.at ?? "")) return {};
        const checkTimes = getCheckTimes(draft);
        // A repeat of a daily run has the first one's time, so check times count only for days that it has not seen.
        const isChecked = (day: Day): boolean =>
          finishedDays.has(day) || ((!isNew || day > (chain.tip?.day ?? "")) && (checkTimes.get(day) ?? "") >= at);
        const isOverdue = draft.notices.some(({ code }) => code === "overdue");
        const isCovered = listChainDays({ firstDay: draft.firstDay, tip: draft.head }).every(isChecked);
        return { night: { at, isDone: isCovered && !isOverdue && !errorLog.hasRetryableError() } };
      },
    };
  },
});
