import { describeDeliveryFailure, postMessage } from "../../workers/contract/webhook/post.ts";
import { isHttpUrl } from "../../workers/contract/webhook/url.ts";
import { CliError } from "../errors.ts";
import { askQuestion, isInteractive } from "../prompt.ts";
import { print, warn } from "../terminal.ts";
import { type DeploymentState, hasBinding, isDeployComplete } from "./deployment-state.ts";
import { readSecretUrl } from "./secret-url.ts";

export interface AlertOptions {
  /** False with `--no-alerts`. */
  alerts: boolean;
  alertUrlFile?: string;
  heartbeatUrlFile?: string;
}

const CHANNELS = [
  {
    name: "WITNESS_ALERT_URL",
    fileOption: "alertUrlFile",
    question: "URL to post alerts to, such as a Slack webhook (Enter for none):",
  },
  {
    name: "WITNESS_HEARTBEAT_URL",
    fileOption: "heartbeatUrlFile",
    question: "URL of a heartbeat monitor, posted to after each successful daily run (Enter for none):",
  },
] as const;

export const hasAlertChannel = (state: DeploymentState): boolean =>
  CHANNELS.some(({ name }) => hasBinding(state, "witness", name));

/** Returns the URLs from files or the environment that the witness does not have yet, by secret name. */
export function readAlertUrls(state: DeploymentState, options: AlertOptions): Record<string, string> {
  const urls: Record<string, string> = {};
  for (const { name, fileOption } of CHANNELS) {
    const url = readSecretUrl(state, name, options[fileOption]);
    if (url) urls[name] = url;
  }
  return urls;
}

/** Returns the URLs to set, by secret name. Each has accepted a test post. */
export async function chooseAlertUrls(state: DeploymentState, options: AlertOptions): Promise<Record<string, string>> {
  const urls = readAlertUrls(state, options);
  for (const [name, url] of Object.entries(urls)) {
    const problem = await sendTestPost(name, url);
    if (problem) throw new CliError(`${problem} Nothing was changed.`);
  }
  if (!options.alerts || Object.keys(urls).length > 0 || hasAlertChannel(state) || isDeployComplete(state)) return urls;
  if (!isInteractive()) {
    throw new CliError(
      "The witness would have no alert or heartbeat URL. Set WITNESS_ALERT_URL or WITNESS_HEARTBEAT_URL, give --alert-url-file or --heartbeat-url-file, or give --no-alerts.",
    );
  }
  for (const { name, question } of CHANNELS) {
    const url = await askForUrl(name, question);
    if (url) urls[name] = url;
  }
  return urls;
}

async function askForUrl(name: string, question: string): Promise<string> {
  for (;;) {
    const url = await askQuestion(question);
    const problem = url && (isHttpUrl(url) ? await sendTestPost(name, url) : "That is not an http or https URL.");
    if (!problem) return url;
    warn(problem);
  }
}

/** Returns an error message, or null on success. */
async function sendTestPost(name: string, url: string): Promise<string | null> {
  const text = `signpost-audit: This is a test of ${name}, sent by \`signpost-audit deploy\`.`;
  const undelivered = await postMessage(url, { status: "test", day: null, seal: null, text });
  if (undelivered)
    return `${name} ${describeDeliveryFailure(undelivered)}${undelivered.status ? " to" : ""} a test post.`;
  await print(`Sent a test to ${name}.`);
  return null;
}
