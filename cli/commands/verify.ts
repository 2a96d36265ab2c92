import { type Command, Option } from "commander";
import { withConnection, withWindow } from "./options.ts";

const withPinnedKey = (command: Command): Command =>
  withConnection(command).option(
    "--key <key>",
    "the witness's public key (default: SIGNPOST_AUDIT_KEY; a check of the local instance needs none)",
  );

const withCheckOptions = (command: Command): Command =>
  withPinnedKey(command).option("--json", "print JSON, for programs");

export function addVerifyingCommands(program: Command): void {
  withCheckOptions(program.command("status"))
    .description("show what the witness last found; exits 1 if something needs attention")
    .action(async (options) => (await import("../verify/status.ts")).runStatus(options));

  withWindow(withCheckOptions(program.command("verify")))
    .description("check rows and seals against a pinned key; exits 0 if ok, 1 if not, 2 if it could not check")
    .addOption(
      new Option("--from <dir>", "check a mirror or a copy of the bucket, offline").conflicts(["url", "state"]),
    )
    .option("--rows <file>", "take the rows from this canonical export")
    .option("--mirror <dir>", "compare the seals with this mirror's, and take old values from it too")
    .addOption(new Option("--seals-only", "check signatures and links, and no rows").conflicts("rows"))
    .option("--no-alert", "if the check fails, do not ask the witness to check the same days and alert")
    .option(
      "--timestamp-ca <file>",
      "fail each day that no timestamp under these certificates shows to be sealed in time",
    )
    .action(async (options) => (await import("../verify/verify.ts")).runVerify(options));

  withWindow(withPinnedKey(program.command("repair")))
    .description("put changed rows back as they were witnessed, and take out inserted ones")
    .option("--mirror <dir>", "take old values from this mirror too")
    .option("-y, --yes", "do not ask first")
    .action(async (options) => (await import("../repair/repair.ts")).runRepair(options));

  withCheckOptions(program.command("mirror"))
    .description(
      "copy the sink into a directory, adding only; exits 1 on an open finding, or if the chain is shorter or differs",
    )
    .argument("<dir>", "the mirror's directory")
    .option("--rows", "copy each sealed day's rows too")
    .option("--apply-erasures", "take the rows that the log has erased out of the mirror too")
    .action(async (dir, options) => (await import("../mirror/mirror.ts")).runMirror(dir, options));

  program
    .command("keygen")
    .description("make a signing key for the witness, and the public key to pin")
    .argument("[origin]", "the log's name, which a later key must keep", "signpost-audit")
    .option("--out <file>", "write the private key to this new file, and not to the terminal")
    .option("--json", "print JSON, for programs")
    .action(async (origin, options) => (await import("../witness/keygen.ts")).runKeygen(origin, options));

  program
    .command("demo")
    .description("tamper with a throwaway log, and watch the rows being named, shown and put back")
    .action(async () => (await import("../local/demo.ts")).runDemo());
}
