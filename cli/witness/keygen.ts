import { writeFileSync } from "node:fs";
import { generateKey, KeyError } from "../../sink/encoding/keys.ts";
import { CliError } from "../errors.ts";
import { print, printJson } from "../terminal.ts";

export async function runKeygen(origin: string, options: { out?: string; json?: boolean }): Promise<void> {
  const { privateKey, publicKey } = await generateKey(origin).catch((error) => {
    throw error instanceof KeyError
      ? new CliError(`${JSON.stringify(origin)} cannot be an origin: ${error.message}.`)
      : error;
  });
  const { out } = options;
  if (out !== undefined) writeKeyFile(out, privateKey);
  if (options.json) return printJson(out === undefined ? { privateKey, publicKey } : { publicKey });
  const lines = [
    "# Private. Set it as the witness's secret, and nowhere else.",
    out === undefined ? `WITNESS_KEY=${privateKey}` : `# WITNESS_KEY is in ${out}`,
    "# Public. Keep it outside the account, and pin it when you verify.",
    `SIGNPOST_AUDIT_KEY=${publicKey}`,
  ];
  await print(lines.join("\n"));
}

function writeKeyFile(path: string, key: string): void {
  try {
    writeFileSync(path, `${key}\n`, { flag: "wx", mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    throw new CliError(`${path} exists, and may hold a key in use. Name another file.`);
  }
}
