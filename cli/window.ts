import { formatTime } from "../sink/encoding/days.ts";
import { parseTime } from "../workers/contract/time.ts";
import { CliError } from "./errors.ts";

export interface WindowOptions {
  since?: string;
  until?: string;
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** Parses `--since` and `--until` into timestamps. An age such as 24h counts back from now. */
export function parseWindowOptions(options: WindowOptions): WindowOptions {
  const window: WindowOptions = {};
  for (const name of ["since", "until"] as const) {
    const text = options[name];
    if (text !== undefined) window[name] = parseBound(name, text);
  }
  if (window.since && window.until && window.since > window.until)
    throw new CliError("--since is after --until; swap them.");
  return window;
}

function parseBound(name: string, text: string): string {
  const ageMs = parseDurationMs(text);
  if (ageMs !== null) return formatTime(Math.max(0, Date.now() - ageMs));
  const parsed = parseTime(text, true);
  if ("time" in parsed) return parsed.time;
  throw new CliError(`--${name} ${parsed.problem}. An age such as 24h or 7d works too.`);
}

/** Returns null unless `text` is an integer followed by s, m, h, d or w. */
export function parseDurationMs(text: string): number | null {
  const [, count, unit] = /^(\d{1,6})([smhdw])$/.exec(text) ?? [];
  return unit ? Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS] : null;
}
