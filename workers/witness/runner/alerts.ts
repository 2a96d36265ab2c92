import type { Finding } from "../../../sink/documents/finding.ts";
import type { Alert } from "../../../sink/documents/report.ts";
import { ALERT_CODES, type AlertCode } from "../../../sink/documents/runbook.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { RunPlan } from "../core/plan.ts";

/** These report something that happened once. They stay in the reports until the next daily run begins. */
const EVENT_CODES: AlertCode[] = ["unattributed", "late", "unreported", "remade", "retention"];
/** A check can clear only these. */
const FINDING_CODES: AlertCode[] = ["findings", "restore"];

export const createFindingsAlerts = ({ length }: Finding[]): Alert[] =>
  length > 0 ? [{ code: "findings", text: `${formatQuantity(length, "finding")} open.` }] : [];

/** Returns the next report's alerts: those that this run `raised`, and those of `previous` that it cannot clear. */
export function mergeAlerts({ isCron, dailyRun }: RunPlan, raised: Alert[], previous: Alert[]): Alert[] {
  const kept = previous.filter(({ code }) =>
    isCron ? !dailyRun?.isNew && EVENT_CODES.includes(code) : !FINDING_CODES.includes(code),
  );
  const isDuplicate = ({ code, text }: Alert): boolean =>
    kept.some((alert) => alert.code === code && (alert.text === text || !EVENT_CODES.includes(code)));
  return [...raised.filter((alert) => !isDuplicate(alert)), ...kept].sort(
    (a, b) => ALERT_CODES.indexOf(a.code) - ALERT_CODES.indexOf(b.code),
  );
}
