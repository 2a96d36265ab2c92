import { type Command, InvalidArgumentError, Option } from "commander";
import { withDeployment } from "./deploy.ts";
import { STATE_HELP, withFilters, withWindow } from "./options.ts";

export function addLocalCommands(program: Command): void {
  program
    .command("dev")
    .description("run both Workers on this machine, with sample history on first use")
    .option("--empty", "no sample history, and the witness not started, so that history can be imported")
    .option("--database-id <id>", "keep the log in the local D1 database that `wrangler dev` uses in this directory")
    .option("--port <port>", "the port on 127.0.0.1; 0 takes a free one", parsePort, 8787)
    .option("--state <dir>", STATE_HELP)
    .action(async (options) => (await import("../local/dev.ts")).runDev(options));

  const witness = program.command("witness").description("start, run or instruct the local or the deployed witness");
  withTarget(witness.command("start"))
    .description("show the log's row count and date range, and start sealing it; this closes the import")
    .option("-y, --yes", "do not ask first")
    .action(async (options) => (await import("../witness/start.ts")).runStart(options));
  withLocal(witness.command("run"))
    .description("take a checkpoint and start the local witness's daily run now; exits with 1 if the run fails")
    .addOption(new Option("--remote").hideHelp())
    .action(async (options) => (await import("../witness/run.ts")).runWitness(options));
  withAttribution(witness.command("acknowledge"), "who accepts it")
    .description("accept a finding, so that it stays listed and no longer fails")
    .argument("<id>", "a finding's id, or the one that names all the open findings")
    .action(async (id, options) => (await import("../witness/acknowledge.ts")).runAcknowledge(id, options));
  withTarget(witness.command("rotate"))
    .description("replace the signing key, and continue the chain under the new one")
    .action(async (options) => (await import("../witness/rotate.ts")).runRotate(options));

  withAttribution(withWindow(withFilters(program.command("erase"))), "who requests it")
    .description("have the witness erase the matching rows permanently, leaving their days intact")
    .action(async (options) => (await import("../witness/erase.ts")).runErase(options));
}

const REMOTE_OPTIONS = ["remote", "name", "account", "url"];

const withLocal = (command: Command): Command =>
  command
    .addOption(new Option("--local", "the local instance (the default)").conflicts(REMOTE_OPTIONS))
    .addOption(new Option("--state <dir>", STATE_HELP).conflicts(REMOTE_OPTIONS));

const withTarget = (command: Command): Command =>
  withDeployment(withLocal(command).option("--remote", "the deployment; each option below implies it"));

const withAttribution = (command: Command, byHelp: string): Command =>
  withTarget(command)
    .requiredOption("--by <name>", byHelp)
    .requiredOption("--reason <text>", "why; this is signed into the sink permanently")
    .option("-y, --yes", "do not ask first");

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is an integer from 0 to 65535.");
}
