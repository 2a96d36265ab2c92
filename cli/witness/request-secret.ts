import { fitsBytes } from "../../sink/encoding/line.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { WitnessStatus } from "../../workers/client/client.ts";
import { CliError } from "../errors.ts";

// An acknowledgement or an erasure request is an entry in one of the witness's secrets, which its next run signs.

const SECRET_MAX_BYTES = 5000;

export const PERMANENCE_WARNING = "--by and --reason are signed into the sink, and are kept there for ever.";

export interface Attribution {
  by: string;
  reason: string;
}

export function parseAttribution(options: Attribution): Attribution {
  const attribution = { by: options.by.trim(), reason: options.reason.trim() };
  for (const name of ["by", "reason"] as const) if (attribution[name] === "") throw new CliError(`--${name} is empty.`);
  return attribution;
}

/** A write replaces the entire secret, so `entries` must include those that are still pending. */
export function formatRequestSecret(
  name: string,
  { problems }: WitnessStatus,
  entries: object[],
): Record<string, string> {
  const problem = problems.find((text) => text.startsWith(name));
  if (problem) throw new CliError(`${problem} Its entries cannot be preserved, so fix it or delete it first.`);
  const value = JSON.stringify(entries);
  if (fitsBytes(value, SECRET_MAX_BYTES)) return { [name]: value };
  throw new CliError(
    `${name} would exceed a secret's ${SECRET_MAX_BYTES} bytes, with ${formatQuantity(entries.length - 1, "other")} waiting. Shorten the reason, or wait for the next run.`,
  );
}
