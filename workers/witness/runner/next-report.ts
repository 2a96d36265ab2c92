import { FORMAT } from "../../../sink/documents/document.ts";
import { getDailyRun, type Report } from "../../../sink/documents/report.ts";
import { formatTime } from "../../../sink/encoding/days.ts";
import { type Chain, listRetiredKeys } from "../../../sink/trust/chain.ts";
import { createErrorAlerts } from "../core/errors.ts";
import type { Job, ReportDraft } from "../core/job.ts";
import type { RunPlan } from "../core/plan.ts";
import type { Services } from "../core/services.ts";
import { createFindingsAlerts, mergeAlerts } from "./alerts.ts";
import { mergeFindings } from "./findings.ts";
import type { CompletedJob } from "./job-runner.ts";
import { type DraftBase, readJobState, toDraftBase } from "./job-state.ts";

// Builds a report from the latest one and the jobs' results. These functions are pure, because they run again if a
// concurrent run reports first.

export interface RunResults {
  services: Services;
  plan: RunPlan;
  /** The chain after the observing jobs. Its report is the one that the run started from. */
  chain: Chain;
  /** All the jobs of this phase, whether or not they were due. */
  jobs: Job[];
  completed: CompletedJob[];
}

/** Returns the report after the observing jobs, or null if it has no news. A new daily run always reports. */
export function draftReport(results: RunResults, latest: Report | undefined): ReportDraft | null {
  const { services, plan, chain, jobs, completed } = results;
  const base = toDraftBase(latest);
  for (const job of jobs) Object.assign(base, readJobState(job, base));
  const observations = completed.flatMap(({ result }) => result.observation ?? []);
  const findingFields = mergeFindings({ services, plan, chain, observations }, latest);
  // A concurrent run may have sealed further than this one.
  const isBehind = base.head && base.head.day >= (chain.tip?.day ?? "");
  const draft = applyUpdates(completed, latest, {
    ...base,
    type: "report",
    format: FORMAT,
    origin: services.key.verifier.name,
    ranAt: formatTime(services.runTimeMs),
    ...(!isBehind && { head: chain.tip, firstDay: chain.firstDay }),
    witnessSince: chain.witnessSince ?? services.startDay,
    retiredKeys: listRetiredKeys(chain.keyring),
    ...findingFields,
    notices: [...createFindingsAlerts(findingFields.findings), ...createErrorAlerts(services.errorLog.errors)],
  });
  const next = { ...draft, notices: mergeAlerts(plan, draft.notices, base.notices) };
  return plan.dailyRun?.isNew || serializeSignificantState(next, results) !== serializeSignificantState(base, results)
    ? next
    : null;
}

/** Returns `latest` with the applying jobs' updates. `errors` are the errors of those jobs. */
export function draftFollowUp(
  { services, plan, jobs, completed }: RunResults,
  errors: unknown[],
  latest: Report,
): ReportDraft {
  // `latest` is repeated so that defaults only fill in missing fields, and an unchanged report serializes as before.
  const base = Object.assign({}, latest, ...jobs.map((job) => readJobState(job, latest)), latest);
  const draft = applyUpdates(completed, latest, base);
  const newAlerts = createErrorAlerts(errors).filter(({ text }) => !draft.notices.some((alert) => alert.text === text));
  const dailyRun = getDailyRun(latest);
  const needsRetry = plan.dailyRun && dailyRun && errors.length > 0 && services.errorLog.hasRetryableError();
  return {
    ...draft,
    notices: [...draft.notices, ...newAlerts],
    ...(needsRetry && { night: { ...dailyRun, isDone: false } }),
  };
}

function applyUpdates(completed: CompletedJob[], latest: Report | undefined, initial: ReportDraft): ReportDraft {
  const draft = { ...initial };
  for (const { result } of completed) {
    const { alerts = [], ...state } = result.update?.(draft, latest) ?? {};
    Object.assign(draft, state, { notices: [...draft.notices, ...alerts] });
  }
  return draft;
}

/** Returns the parts of a report whose change is worth another report. */
function serializeSignificantState(report: DraftBase, { jobs, plan }: RunResults): string {
  const { findings, acknowledged, notices, spentEntries, retiredKeys, head } = report;
  const findingIds = [findings, acknowledged].map((list) => list.map(({ id }) => id));
  const jobStates = jobs.map((job) => {
    const routineFields: string[] = job.listRoutineFields?.(plan) ?? [];
    return Object.entries(readJobState(job, report)).filter(([field]) => !routineFields.includes(field));
  });
  return JSON.stringify([findingIds, notices, spentEntries, retiredKeys, head, jobStates]);
}
