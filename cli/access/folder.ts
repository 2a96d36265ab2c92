import type { FolderRule, Posture } from "../../workers/client/client.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError } from "../errors.ts";
import { formatTable, print, printJson } from "../terminal.ts";

const formatRuleTable = (rules: FolderRule[]): string =>
  formatTable([
    ["FOLDER", "POSTURE", "READERS"],
    ...rules.map(({ path, posture, readers }) => [path, posture, readers.map(quoteText).join(", ")]),
  ]);

export async function listFolders(options: ConnectionOptions & { json?: boolean }): Promise<void> {
  const rules = await connect(options).client.folders();
  if (options.json) return printJson(rules);
  await print(rules.length > 0 ? formatRuleTable(rules) : "No folder has a rule, so members read no folder's rows.");
}

export async function setFolder(
  path: string,
  posture: Posture,
  options: ConnectionOptions & { reader?: string[] },
): Promise<void> {
  // On an open folder, a list of readers would look like a restriction and have no effect.
  if (options.reader && posture !== "sealed") throw new CliError("--reader requires the posture sealed.");
  await print(formatRuleTable([await connect(options).client.putFolder({ path, posture, readers: options.reader })]));
}

export async function removeFolder(path: string, options: ConnectionOptions): Promise<void> {
  await connect(options).client.deleteFolder(path);
  await print(`Removed the rule of ${quoteText(path)}. The rules of the folders above it now decide.`);
}
