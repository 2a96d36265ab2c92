import type { Head } from "../../../sink/documents/report.ts";
import { ALERTS, type AlertCode, type ReasonCode } from "../../../sink/documents/runbook.ts";
import { describeDeliveryFailure, postMessage } from "../../contract/webhook/post.ts";
import { distinguishesAlerts } from "../../contract/webhook/receivers.ts";
import type { Settings } from "../core/settings.ts";

interface Post {
  head: Head | null;
  /** Why it is an alert. With no reason, it is the heartbeat. */
  reasons: ReasonCode[];
  /** These name only settings, so they may be posted. */
  configurationProblems: string[];
}

/** The post leaves the account, so it says what kind of problem there is, with no counts and no names. */
function summarizeReason(code: ReasonCode): string {
  if (code === "undelivered") return "An earlier alert was not delivered.";
  return ALERTS[code in ALERTS ? (code as AlertCode) : "error"].meaning;
}

/** Posts to the heartbeat URL or the alert URL. Returns why that failed, without the URL, which is a secret. */
export async function sendPost(
  settings: Settings,
  { head, reasons, configurationProblems }: Post,
): Promise<string | null> {
  const isOk = reasons.length === 0;
  const { heartbeatUrl, alertUrl } = settings;
  // With no alert URL, a monitor that distinguishes alerts gets them too, and need not wait for a missed heartbeat.
  const isForMonitor = isOk || (alertUrl === null && heartbeatUrl !== null && distinguishesAlerts(heartbeatUrl));
  const [name, url] = isForMonitor ? ["WITNESS_HEARTBEAT_URL", heartbeatUrl] : ["WITNESS_ALERT_URL", alertUrl];
  if (url === null) return null;
  const summaries = [...new Set(reasons.map(summarizeReason)), ...configurationProblems];
  const summary = isOk ? "All is well." : `${summaries.join(" ")} Run \`signpost-audit status\`.`;
  // Slack keeps only `text`, and a head recorded there is evidence from outside the account.
  const text = `signpost-audit: ${summary}${head ? ` Head: ${head.day} ${head.seal}` : ""}`;
  const status = isOk ? "ok" : "alert";
  const undelivered = await postMessage(url, { status, day: head?.day ?? null, seal: head?.seal ?? null, text });
  return undelivered && `${name} ${describeDeliveryFailure(undelivered)}.`;
}
