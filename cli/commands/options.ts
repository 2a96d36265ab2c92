import { type Command, InvalidArgumentError } from "commander";

export const STATE_HELP = "the local instance's directory (default: SIGNPOST_AUDIT_STATE, else .signpost-audit)";

/** The options that `connect` reads. A token is never an option, since other users can list a process's arguments. */
export const withConnection = (command: Command): Command =>
  command
    .option("--url <url>", "the API's address (default: SIGNPOST_AUDIT_URL, else the local instance)")
    .option("--state <dir>", STATE_HELP);

/** The options that `parseWindowOptions` reads. */
export const withWindow = (command: Command): Command =>
  command
    .option("--since <time>", "from this UTC date, RFC 3339 time, or age such as 24h or 7d")
    .option("--until <time>", "up to, but not including, this one");

/** Parses an option that may be given several times. */
export const collectValues = (value: string, previous: string[] = []): string[] => [...previous, value];

/** A second value would silently replace the first, and look like a search for both. */
function parseSingleValue(value: string, previous?: string): string {
  if (previous !== undefined) throw new InvalidArgumentError("This filter takes one value.");
  return value;
}

/** The options that `parseFilterOptions` reads. */
export const withFilters = (command: Command): Command =>
  command
    .option("--actor <actor>", "only this actor's rows; repeat it for any of several", collectValues)
    .option("--action <action>", "only this action; repeat it for any of several", collectValues)
    .option("--action-prefix <text>", "only actions with this prefix, such as auth.", parseSingleValue)
    .option("--target <target>", "only this target; repeat it for any of several", collectValues)
    .option("--folder <path>", "only this folder and its subfolders", parseSingleValue)
    .option("--detail <path=value>", "only this value in detail, such as ip=203.0.113.7", collectValues)
    .option("--search <text>", "only rows with this text in the actor, action, target or detail", parseSingleValue)
    .option(
      "--mentions <identifier>",
      "only rows with this whole identifier in any field, such as an email address",
      parseSingleValue,
    )
    .option("--via <token-id>", "only rows posted with this token", parseSingleValue)
    .option("--id <id>", "only this row", parseSingleValue);
