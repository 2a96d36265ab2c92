import { Command } from "commander";
import { version } from "../../package.json";
import { addAccessCommands } from "./access.ts";
import { addDeployCommands } from "./deploy.ts";
import { addImportCommand } from "./import.ts";
import { addLocalCommands } from "./local.ts";
import { addReadingCommands } from "./read.ts";
import { addVerifyingCommands } from "./verify.ts";

/** Every command and its options. Each imports its code when it runs, which keeps start-up short. */
export function createProgram(): Command {
  const program = new Command("signpost-audit")
    .description("A tamper-evident audit log for applications on Cloudflare D1.")
    .version(version)
    .exitOverride();
  addReadingCommands(program);
  addImportCommand(program);
  addAccessCommands(program);
  addVerifyingCommands(program);
  addLocalCommands(program);
  addDeployCommands(program);
  return program;
}
