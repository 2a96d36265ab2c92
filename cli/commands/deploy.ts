import { type Command, Option } from "commander";
import { JURISDICTIONS } from "../deploy/jurisdictions.ts";

const withInstallation = (command: Command): Command =>
  command
    .option("--name <name>", "the installation, which names its Workers and stores (default: signpost-audit)")
    .option("--account <id>", "the Cloudflare account (default: CLOUDFLARE_ACCOUNT_ID, else the only one)");

export const withDeployment = (command: Command): Command =>
  withInstallation(command).option("--url <url>", "the deployment's address (default: SIGNPOST_AUDIT_URL)");

export function addDeployCommands(program: Command): void {
  withInstallation(program.command("deploy"))
    .description("install or upgrade on Cloudflare; run it again to resume after a failure")
    .option("--database <name>", "keep the log in this existing D1 database, such as the application's")
    .addOption(new Option("--jurisdiction <name>", "create the database and the buckets there").choices(JURISDICTIONS))
    .option("--alert-url-file <file>", "contains the URL that alerts are posted to (default: WITNESS_ALERT_URL)")
    .option(
      "--heartbeat-url-file <file>",
      "contains the URL posted to after a successful daily run (default: WITNESS_HEARTBEAT_URL)",
    )
    .option("--no-alerts", "deploy even with neither URL")
    .option("--timestamps", "have a public authority timestamp each seal's hash, as a first deploy does by default")
    .option("--no-timestamps", "leave outside timestamps off")
    .option("--timestamp-url-file <file>", "contains another RFC 3161 authority's URL (default: WITNESS_TIMESTAMP_URL)")
    .option("--import-first", "leave the witness waiting, so that history can be imported")
    .addOption(new Option("--start", "start the witness without asking").conflicts("importFirst"))
    .option("--origin <name>", "the log's name, signed into every seal (default: the installation's name)")
    .addOption(
      new Option("--previous-key <key>", "the public key of a lost key, to continue its chain").conflicts("origin"),
    )
    .option("--dry-run", "print the plan and bundle both Workers, changing nothing")
    .action(async (options) => (await import("../deploy/deploy.ts")).runDeploy(options));

  withDeployment(program.command("doctor"))
    .description("check a deployment's set-up, and give the fix for each failed check")
    .option("--json", "print the checks as JSON")
    .action(async (options) => (await import("../deploy/doctor.ts")).runDoctor(options));
}
