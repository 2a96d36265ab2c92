import { addDays } from "../../sink/encoding/days.ts";
import type { Me } from "../client/client.ts";

// Builds signpost-audit command lines that can be pasted into a shell unchanged.

/** The deployment or local instance that the commands connect to. */
export interface CommandTarget {
  url: string;
  local?: Me["local"];
}

export const PROGRAM_PREFIX = "signpost-audit ";

/** Quotes `text`, which may be untrusted, as a single shell argument. */
const quoteShellWord = (text: string): string =>
  /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** Replaces `doctor`, which supports only deployments, with `status` for a local instance. */
export const adaptCommand = ({ local }: CommandTarget, command: string): string =>
  local && command === "doctor" ? "status" : command;

/** A placeholder is an uppercase word, such as DIR, that the user must replace. */
export const hasPlaceholder = (command: string): boolean => / [A-Z]+\b/.test(command);

/** Returns the full command line for the subcommand `command`. */
export function formatCommand(target: CommandTarget, command: string, ...args: string[]): string {
  const { url, local } = target;
  const program = local?.program ?? ["npx", PROGRAM_PREFIX.trim()];
  const isOffline = /^(deploy|verify --from)/.test(command);
  const serverArgs = isOffline ? [] : local ? ["--state", local.stateDir] : ["--url", url];
  return [
    ...program.map(quoteShellWord),
    adaptCommand(target, command),
    ...[...serverArgs, ...args].map(quoteShellWord),
  ].join(" ");
}

export const formatVerifyCommand = (target: CommandTarget, key: string, day: string): string =>
  formatCommand(target, "verify", "--key", key, "--since", day, "--until", addDays(day, 1));

export const formatAcknowledgeCommand = (target: CommandTarget, id: string, by: string, reason: string): string =>
  formatCommand(target, "witness acknowledge", id, "--by", by, "--reason", reason);
