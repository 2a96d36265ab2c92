import { readFileSync } from "node:fs";
import { isHttpUrl } from "../../workers/contract/webhook/url.ts";
import { CliError } from "../errors.ts";
import { warn } from "../terminal.ts";
import { type DeploymentState, hasBinding } from "./deployment-state.ts";

/**
 * Returns the URL for the witness's secret `name`, from the file at `path` or else the environment. Returns null if
 * there is none or the secret is already set. The URL may contain credentials, so it is never an argument or printed.
 */
export function readSecretUrl(state: DeploymentState, name: string, path: string | undefined): string | null {
  const url = (path === undefined ? process.env[name] : new TextDecoder().decode(readFileSync(path)))?.trim() ?? "";
  if (path === undefined && !url) return null;
  if (!isHttpUrl(url)) throw new CliError(`${path ?? name} must contain one http or https URL, and nothing else.`);
  if (!hasBinding(state, "witness", name)) return url;
  warn(`${name} is already set, and is kept. \`wrangler secret put\` changes it.`);
  return null;
}
