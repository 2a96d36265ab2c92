import { type Command, Option } from "commander";
import { collectValues, withConnection } from "./options.ts";

const collectNames = (names: string, previous: string[] = []): string[] => [
  ...previous,
  ...names.split(",").map((name) => name.trim()),
];

export function addImportCommand(program: Command): void {
  const command = program
    .command("import")
    .description("import past events from CSV, JSON, JSON Lines or an export")
    .argument("<file>", "the file, which may end in .gz, or - for standard input")
    .option("--map <field=column>", "take a field from another column, such as actor=user,at=created", collectValues)
    .option("--default <field=value>", "for rows that leave a field empty, such as actor=system", collectValues)
    .option("--array <path>", "the array that has the rows, if an API response has several, such as data.events")
    .option("--rejects <file>", "import the valid rows, and write the rejected ones here")
    .option("--always-redact <names>", "names in detail whose values are secret, such as ssn,iban", collectNames)
    .option("--always-keep <names>", "names in detail that mark no secret, such as token", collectNames)
    .addOption(
      new Option("--quotes <role>", "whether quotes in CSV enclose cells or are text").choices(["cells", "text"]),
    )
    .option("--dry-run", "check the file and send nothing")
    .option("--as-new", "record the rows now, with their own time in occurredAt")
    .addOption(new Option("--date-order <order>", "how to read 01/02/2027").choices(["dmy", "mdy"]))
    .option("--time-zone <zone>", "for times with no offset, such as UTC or Europe/Berlin")
    .option("--json", "print the result as JSON");
  withConnection(command).action(async (file, options) =>
    (await import("../import/command.ts")).runImport(file, options),
  );
}
