import { formatTime, minTime } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { Counts, Filters } from "../../workers/client/client.ts";
import { type ErasureRequest, ErasureRequestSchema } from "../../workers/contract/erasure.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { listFilters, listFilterValues } from "../../workers/contract/filters.ts";
import { normalizeForMentions } from "../../workers/contract/match/mentions.ts";
import { CliError } from "../errors.ts";
import { type FilterOptions, parseFilterOptions, warnAboutWildcards } from "../filters.ts";
import { requireConfirmation } from "../prompt.ts";
import { print } from "../terminal.ts";
import { parseWindowOptions, type WindowOptions } from "../window.ts";
import { formatErasurePreview, readErasurePreview } from "./erasure-preview.ts";
import { openTarget } from "./open-target.ts";
import { type Attribution, formatRequestSecret, PERMANENCE_WARNING, parseAttribution } from "./request-secret.ts";
import { setSecretsAndWait, type TargetOptions, type WitnessTarget } from "./target.ts";

/** Each name costs two scans of the log. */
const MAX_SEARCHED_NAMES = 5;

type EraseOptions = TargetOptions & FilterOptions & WindowOptions & Attribution & { yes?: boolean };

export async function runErase(options: EraseOptions): Promise<void> {
  const request = parseErasureRequest(options);
  const { id } = request;
  const target = await openTarget(options);
  if (!target.isStarted)
    throw new CliError("The witness is not started, so it can erase nothing. Run `signpost-audit witness start`.");
  const preview = await readErasurePreview(target.client, request);
  // A single word in a detail is more often a state than a name. An address or a full name has several.
  const detailNames = [...preview.detailTexts].filter((text) => normalizeWords(text).trim().includes(" "));
  assertNoErasedValue("reason", request.reason, [...preview.names, ...detailNames]);
  const warnings = await listWarnings(target, request);
  if (preview.rowCount === 0) {
    warnAboutWildcards(options);
    return print(["No row matches, so nothing was ordered.", ...warnings].join("\n"));
  }
  const summary = `This erases ${formatQuantity(preview.rowCount, "row")} on ${formatQuantity(preview.days.size, "day")} from the log and its copies, for good. Their ids and times stay in the sink.`;
  await requireConfirmation(
    [formatErasurePreview(preview), summary, ...warnings, PERMANENCE_WARNING].join("\n"),
    "Erase them?",
    options.yes,
  );

  const status = await target.client.witness();
  const secret = formatRequestSecret("WITNESS_ERASURES", status, [...status.erasing, request]);
  await setSecretsAndWait(target, secret, ({ erasing }) => erasing.some((pending) => pending.id === id));
  await print(
    `The order is ${id}. The witness erases the rows of sealed days ${target.nextRunText}. Newer rows go once their day is sealed, after 03:00 UTC.`,
  );
  await print(
    "`signpost-audit status` lists the order until it is done. Then run `mirror --apply-erasures` on each mirror.",
  );
  await print("The filters stay in the witness's secret WITNESS_ERASURES until you delete it, or erase again.");
}

function parseErasureRequest(options: EraseOptions): ErasureRequest {
  if (options.search !== undefined)
    throw new CliError(
      "erase does not take --search, because a substring also matches other people's rows. Use --mentions, which matches a whole identifier.",
    );
  const filters = parseFilterOptions(options);
  if (listFilters(filters).length === 0)
    throw new CliError("Say which rows to erase, with a filter such as --actor. For old rows, set a retention.");
  const attribution = parseAttribution(options);
  // A surname alone names a person too.
  const expandToWords = (value: string): string[] => [value, ...value.split(/\s+/).filter(({ length }) => length > 3)];
  const filterValues = listFilters(filters).flatMap(([, values]) => [values].flat().flatMap(expandToWords));
  assertNoErasedValue("reason", attribution.reason, filterValues, filters.mentions);
  assertNoErasedValue("by", attribution.by, filterValues, filters.mentions);
  const { since = null, until = "~" } = parseWindowOptions(options);
  const id = `era_${crypto.randomUUID().replaceAll("-", "")}`;
  const request: ErasureRequest = { id, ...attribution, filters, since, until: minTime(until, formatTime(Date.now())) };
  if (!ErasureRequestSchema.safeParse(request).success)
    throw new CliError("--by may have at most 500 characters, and --reason 2,000.");
  return request;
}

const sumRows = ({ counts }: Counts): number => counts.reduce((sum, { rows }) => sum + rows, 0);

/** Returns warnings about related rows that the request does not match, and about days that it must wait for. */
async function listWarnings(
  { client, status }: WitnessTarget,
  { filters, since, until }: ErasureRequest,
): Promise<string[]> {
  const lines: string[] = [];
  const window = { since: since ?? undefined, until, by: "day" } as const;
  const countRows = async (query: Filters): Promise<number> => sumRows(await client.counts({ ...query, ...window }));
  const { mentions, ...otherFilters } = filters;
  if (mentions !== undefined) {
    const query = { ...otherFilters, search: mentions };
    const keptCount = (await countRows(query)) - (await countRows({ ...query, mentions }));
    if (keptCount > 0)
      lines.push(
        `This keeps ${formatQuantity(keptCount, "row")} in which ${quoteText(mentions)} is only part of a longer identifier. \`log --search\` shows them.`,
      );
  }
  const names = mentions === undefined ? [...listFilterValues(filters.actor), ...listFilterValues(filters.target)] : [];
  for (const name of names.filter((name) => normalizeWords(name).trim() !== "").slice(0, MAX_SEARCHED_NAMES)) {
    const missedCount = (await countRows({ mentions: name })) - (await countRows({ ...filters, mentions: name }));
    if (missedCount > 0)
      lines.push(
        `The filters miss ${formatQuantity(missedCount, "row")} with a mention of ${quoteText(name)}. \`log --mentions\` shows them, and \`erase --mentions\` erases them.`,
      );
  }
  if (status.findings.some(({ day, kind }) => day !== null || kind === "future"))
    lines.push(
      "A day with an open finding waits until that is repaired or acknowledged, and rows that are missing from it are not counted here. `signpost-audit status` lists the findings.",
    );
  return lines;
}

const normalizeWords = (text: string): string =>
  ` ${text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()} `;

/**
 * Throws if `text` contains one of `values` as complete words, so that erasing "al" does not forbid "legal", or
 * contains `mentions` anywhere.
 */
function assertNoErasedValue(option: keyof Attribution, text: string, values: string[], mentions?: string): void {
  const match =
    values.find(
      (value) => normalizeWords(value).trim() !== "" && normalizeWords(text).includes(normalizeWords(value)),
    ) ?? (mentions && normalizeForMentions(text).includes(normalizeForMentions(mentions)) ? mentions : undefined);
  if (match === undefined) return;
  const fix = option === "by" ? "Name whoever handles the request." : "Use other words, such as a ticket's number.";
  throw new CliError(
    `--${option} holds ${quoteText(match)}, which is being erased, and --${option} is kept for ever. ${fix}`,
  );
}
