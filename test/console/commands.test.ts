import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createProgram } from "../../cli/commands/program.ts";
import { formatAcknowledgeCommand, formatCommand, formatVerifyCommand } from "../../workers/console/commands.ts";

const DEPLOYED = { url: "https://audit.example.test" };
const LOCAL = { url: "http://127.0.0.1:8787", local: { program: ["/my node", "main.js"], stateDir: "/it's here" } };

/** Splits `line` with a real shell and parses it with the CLI's definitions, without running the command. */
function parseCommandLine(line) {
  const words = String(execFileSync("sh", ["-c", `printf '%s\\0' ${line}`])).split("\0");
  const program = createProgram();
  let parsed = null;
  for (const command of program.commands.flatMap((parent) => (parent.commands.length > 0 ? parent.commands : parent))) {
    command.configureOutput({ writeErr() {} }).action(() => {
      parsed = { command: command.name(), args: command.args, ...command.opts() };
    });
  }
  program.parse(words.slice(2, -1), { from: "user" });
  return parsed;
}

const mentionedCommands = readdirSync("workers/console", { recursive: true })
  .filter((path) => /\.tsx?$/.test(path) && path !== "commands.ts")
  .map((path) => `workers/console/${path}`)
  .concat("sink/documents/runbook.ts")
  .flatMap((path) => readFileSync(path, "utf8").match(/(?<=`signpost-audit )[^`\\]+/g) ?? []);

test.each([LOCAL, DEPLOYED])("every command that the console names at $url is accepted by the CLI", (target) => {
  expect(mentionedCommands.length).toBeGreaterThan(8);
  for (const command of new Set(mentionedCommands))
    expect(() => parseCommandLine(formatCommand(target, command)), command).not.toThrow();
  expect(() => parseCommandLine(formatCommand(target, "verify --mirrors DIR"))).toThrow("unknown option");
  expect(parseCommandLine(formatVerifyCommand(target, "log+0a1b2c3d+AQ/x", "2026-12-31"))).toMatchObject({
    command: "verify",
    key: "log+0a1b2c3d+AQ/x",
    since: "2026-12-31",
    until: "2027-01-01",
  });
});

test("commands have --url for a deployment and --state for a local instance, and user input is quoted", () => {
  const [by, reason] = ["-O'Neil", 'it\'s "$HOME"; `id` *'];
  const acknowledgement = { command: "acknowledge", args: ["fnd_1"], by, reason };
  const { url } = DEPLOYED;
  expect(parseCommandLine(formatAcknowledgeCommand(DEPLOYED, "fnd_1", by, reason))).toEqual({
    ...acknowledgement,
    url,
  });
  expect(parseCommandLine(formatAcknowledgeCommand(LOCAL, "fnd_1", by, reason))).toEqual({
    ...acknowledgement,
    state: "/it's here",
  });
  for (const command of ["doctor", "repair", "token revoke ID"])
    expect(parseCommandLine(formatCommand(DEPLOYED, command)).url).toBe(url);
  expect(parseCommandLine(formatCommand(DEPLOYED, "verify --from DIR")).url).toBeUndefined();
  expect(parseCommandLine(formatCommand(LOCAL, "doctor")).command).toBe("status");
});
