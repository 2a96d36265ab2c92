import { type Command, InvalidArgumentError, Option } from "commander";
import { withConnection, withFilters, withWindow } from "./options.ts";

const DIGEST_CONFLICTS =
  "actor action actionPrefix folder target detail search mentions via id limit order follow cursorFile".split(" ");

export function addReadingCommands(program: Command): void {
  addLogCommand(program);
  addCountsCommand(program);
  addExportCommand(program);
}

function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Give a positive integer.");
  return Number(text);
}

function addLogCommand(program: Command): void {
  const command = withFilters(withWindow(program.command("log").description("show rows, newest first")))
    .option("-n, --limit <rows>", "stop after this many (default: 100, or no end with --follow)", parsePositiveInteger)
    .addOption(new Option("--all", "show every row").conflicts("limit"))
    .addOption(new Option("--order <order>", "asc for oldest first").choices(["desc", "asc"]))
    .addOption(new Option("-f, --follow", "print new rows as they come").conflicts(["until", "order"]))
    .addOption(
      new Option("--cursor-file <file>", "follow, and save the cursor in this file to resume after a restart")
        .implies({ follow: true })
        .conflicts(["until", "order"]),
    )
    .addOption(new Option("--digest", "show the window's digest in place of its rows").conflicts(DIGEST_CONFLICTS))
    .option("--json", "print JSON Lines");
  withConnection(command).action(async (options) => (await import("../log/log.ts")).runLog(options));
}

function addCountsCommand(program: Command): void {
  const command = withFilters(
    withWindow(program.command("counts").description("count rows by action, actor, folder or day")),
  )
    .addOption(
      new Option("--by <column>", "what to count by").choices(["action", "actor", "folder", "day"]).default("action"),
    )
    .option("--json", "print JSON");
  withConnection(command).action(async (options) => (await import("../log/counts.ts")).runCounts(options));
}

function addExportCommand(program: Command): void {
  const command = withFilters(
    withWindow(program.command("export").description("write out every matching row, oldest first")),
  )
    .option("--format <format>", "jsonl, csv or canonical (default: by the file's name, else jsonl)")
    .option("-o, --output <file>", "write this file atomically (default: standard output)");
  withConnection(command).action(async (options) => (await import("../export/export.ts")).runExport(options));
}
