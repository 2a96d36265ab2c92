import * as z from "zod/mini";
import { type AcknowledgementEntry, AcknowledgementEntrySchema } from "../../../sink/documents/finding.ts";
import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { addDays, type Day, formatDay, HOUR_MS, isDay } from "../../../sink/encoding/days.ts";
import {
  KeyError,
  parseSigningKey,
  parseVerifierKey,
  type SigningKey,
  type VerifierKey,
} from "../../../sink/encoding/keys.ts";
import { type ErasureRequest, ErasureRequestSchema } from "../../contract/erasure.ts";
import { quoteText } from "../../contract/errors.ts";
import { isHttpUrl } from "../../contract/webhook/url.ts";
import type { WitnessEnv } from "./env.ts";

/** D1's limit for one invocation on Workers Paid. */
const MAX_QUERIES = 1000;
const MIN_QUERIES = 20;
const RETENTION_MAX_DAYS = 36_500;

type SettingName = Exclude<keyof WitnessEnv, "DB" | "SINK" | "COPIES">;

export interface Settings {
  key: SigningKey | null;
  previousKey: VerifierKey | null;
  isStarted: boolean;
  since: Day | null;
  acknowledgements: AcknowledgementEntry[];
  heartbeatUrl: string | null;
  alertUrl: string | null;
  timestampUrl: string | null;
  erasures: ErasureRequest[];
  queryBudget: number;
  /** "invalid" purges nothing, and keeps the last valid value in the report. */
  retentionDays: number | null | "invalid";
  problems: string[];
}

/** An invalid setting counts as unset and is listed in `problems`, so that it disables only its own feature. */
export async function readSettings(env: WitnessEnv, nowMs: number): Promise<Settings> {
  const problems: string[] = [];
  const getText = (name: SettingName): string => {
    const value = env[name] ?? "";
    return (typeof value === "string" ? value : JSON.stringify(value)).trim();
  };
  const readSetting = async <T>(
    name: SettingName,
    parse: (text: string) => T | null | Promise<T>,
    problem: string,
  ): Promise<T | null> => {
    if (getText(name) === "") return null;
    try {
      const value = await parse(getText(name));
      if (value === null) problems.push(`${name} ${problem}.`);
      return value;
    } catch (error) {
      if (!(error instanceof KeyError)) throw error;
      problems.push(`${name} ${problem}: ${error.message}.`);
      return null;
    }
  };
  const readUrl = (name: SettingName): Promise<string | null> =>
    readSetting(name, (text) => (isHttpUrl(text) ? text : null), "must be an http or https URL");

  if (getText("WITNESS_KEY") === "")
    problems.push(
      "WITNESS_KEY is not set. Make a key with `signpost-audit keygen`, and set it as the witness's secret.",
    );
  const key = await readSetting("WITNESS_KEY", parseSigningKey, "is not a signing key");
  const retentionText = getText("AUDIT_RETENTION_DAYS");
  return {
    key,
    previousKey: await readSetting("WITNESS_PREVIOUS_KEY", (text) => parsePreviousKey(text, key), "cannot be used"),
    isStarted: getText("WITNESS_SINCE") !== "",
    since: await readSetting(
      "WITNESS_SINCE",
      (text) => parseStartDay(text, nowMs),
      "must be the UTC day on which the witness was started, such as 2027-01-02",
    ),
    acknowledgements:
      (await readSetting(
        "WITNESS_ACKNOWLEDGED",
        (text) => parseJsonArray(text, AcknowledgementEntrySchema),
        'must be JSON of the form [{"id", "by", "reason"}], none of them empty',
      )) ?? [],
    heartbeatUrl: await readUrl("WITNESS_HEARTBEAT_URL"),
    alertUrl: await readUrl("WITNESS_ALERT_URL"),
    timestampUrl: await readUrl("WITNESS_TIMESTAMP_URL"),
    erasures:
      (await readSetting(
        "WITNESS_ERASURES",
        // A request whose window reached into the future would keep erasing rows as they are written.
        (text) =>
          parseJsonArray(
            text,
            ErasureRequestSchema.check(z.refine(({ until }) => Date.parse(until) <= nowMs + HOUR_MS)),
          ),
        "is not as `signpost-audit erase` writes it, or has an order with `search`, so nothing is erased. Set it to [], and give any unfinished order again",
      )) ?? [],
    queryBudget:
      (await readSetting(
        "WITNESS_QUERY_BUDGET",
        (text) => parseInteger(text, MIN_QUERIES, MAX_QUERIES),
        `must be a whole number from ${MIN_QUERIES} to ${MAX_QUERIES}`,
      )) ?? MAX_QUERIES,
    retentionDays:
      (await readSetting(
        "AUDIT_RETENTION_DAYS",
        (text) => parseInteger(text, 1, RETENTION_MAX_DAYS),
        `is ${quoteText(retentionText)}, so nothing is trimmed. Set a whole number of days from 1 up, such as 365, or remove it`,
      )) ?? (retentionText === "" ? null : "invalid"),
    problems,
  };
}

async function parsePreviousKey(text: string, key: SigningKey | null): Promise<VerifierKey> {
  const previousKey = await parseVerifierKey(text);
  if (key && previousKey.name !== key.verifier.name)
    throw new KeyError("a new key must keep the name of the one it replaces");
  return previousKey;
}

/** A future day would extend the week in which an empty bucket starts a chain. Tomorrow allows for time zones. */
const parseStartDay = (text: string, nowMs: number): Day | null =>
  isDay(text) && text <= addDays(formatDay(nowMs), 1) ? text : null;

const parseJsonArray = <T>(text: string, itemSchema: z.ZodMiniType<T>): T[] | null =>
  tryOrNull(() => z.array(itemSchema).parse(JSON.parse(text)));

const parseInteger = (text: string, min: number, max: number): number | null =>
  /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : null;
