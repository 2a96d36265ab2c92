import { createInterface } from "node:readline/promises";
import { CliError } from "./errors.ts";
import { print } from "./terminal.ts";

export const isInteractive = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Ctrl-C or Ctrl-D stops the command, and is never treated as an empty response. */
export async function askQuestion(question: string): Promise<string> {
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closeController = new AbortController();
  terminal.once("close", () => closeController.abort());
  try {
    return (await terminal.question(`${question} `, { signal: closeController.signal })).trim();
  } catch {
    throw new CliError("Stopped. Nothing was changed.");
  }
}

export async function askYesOrNo(question: string): Promise<boolean> {
  for (;;) {
    const answer = (await askQuestion(`${question} [y/n]`)).toLowerCase();
    if (["y", "yes", "n", "no"].includes(answer)) return answer.startsWith("y");
  }
}

/** Prints `summary` of an irreversible action, and throws unless confirmed. Without a terminal, `yes` is required. */
export async function requireConfirmation(summary: string, question: string, yes = false): Promise<void> {
  await print(summary);
  if (yes) return;
  if (!isInteractive()) throw new CliError("Nothing was changed. Give --yes to do this without being asked.");
  if (!(await askYesOrNo(question))) throw new CliError("Nothing was changed.");
}
