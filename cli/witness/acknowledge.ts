import { canAcknowledge, isOpen, isRowChangeFinding } from "../../sink/documents/finding.ts";
import { formatTime } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import type { Finding } from "../../workers/client/client.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { CliError } from "../errors.ts";
import { formatFindingLine, MAX_LISTED_ROWS } from "../finding-text.ts";
import { isInteractive, requireConfirmation } from "../prompt.ts";
import { escapeText, print } from "../terminal.ts";
import { openTarget } from "./open-target.ts";
import { type Attribution, formatRequestSecret, PERMANENCE_WARNING, parseAttribution } from "./request-secret.ts";
import { setSecretsAndWait, type TargetOptions, type WitnessTarget } from "./target.ts";

export async function runAcknowledge(
  id: string,
  options: TargetOptions & Attribution & { yes?: boolean },
): Promise<void> {
  const entry = { id, ...parseAttribution(options), givenAt: formatTime(Date.now()) };
  const target = await openTarget(options);
  const isOpenAgain = target.status.findings.some((finding) => finding.id === id) || target.status.findingsId === id;
  const signed = target.status.acknowledged.find((finding) => [finding.id, finding.acknowledged?.id].includes(id));
  if (signed && !isOpenAgain)
    return print(`${id} is already acknowledged, by ${signed.acknowledged?.by}. Nothing was changed.`);

  const findings = await resolveFindings(id, target);
  const acknowledgeable = findings.filter(canAcknowledge);
  if (acknowledgeable.length === 0)
    throw new CliError(
      `${id} is a flood of inserted rows, which cannot be acknowledged. Take them out with \`signpost-audit repair\`.`,
    );
  for (const finding of findings)
    await print(
      `${formatFindingLine(finding)}${canAcknowledge(finding) ? "" : " It cannot be acknowledged, and stays open."}`,
    );
  await requireConfirmation(
    [...describeDiscardedValues(acknowledgeable), PERMANENCE_WARNING].join("\n"),
    "Acknowledge?",
    options.yes || !isInteractive(),
  );

  // Another client may have added an entry while the prompt was open.
  const status = await target.client.witness();
  const secret = formatRequestSecret("WITNESS_ACKNOWLEDGED", status, [
    ...status.acknowledging.filter((other) => other.id !== id),
    entry,
  ]);
  await setSecretsAndWait(target, secret, ({ acknowledging, acknowledged }) =>
    [...acknowledging, ...acknowledged.map((finding) => finding.acknowledged)].some(
      (stored) => stored?.id === id && stored.by === entry.by && stored.reason === entry.reason,
    ),
  );
  await print(
    `The witness signs this acknowledgement of ${formatQuantity(acknowledgeable.length, "finding")} ${target.nextRunText}.`,
  );
}

function describeDiscardedValues(findings: Finding[]): string[] {
  const changes = findings.filter((finding) => isRowChangeFinding(finding) && finding.kind !== "inserted");
  if (changes.length === 0) return [];
  const count = changes.reduce((sum, finding) => sum + finding.count, 0);
  const ids = changes.flatMap(({ rows }) => rows.map((row) => row.id)).slice(0, MAX_LISTED_ROWS);
  const rowSummary =
    count > 0
      ? `${formatQuantity(count, "row")}: ${ids.join(", ")}${count > ids.length ? " and more" : ""}`
      : "those rows";
  return [
    escapeText(`This discards the witness's copy of the old values of ${rowSummary}.`),
    "To put the old values back instead, stop here and run `signpost-audit repair`.",
  ];
}

/** Returns the open findings for `id`, from the last report or else from a new verification. */
async function resolveFindings(id: string, { status, client }: WitnessTarget): Promise<Finding[]> {
  if (id === status.findingsId) return status.findings;
  const selectFindings = (findings: Finding[]): Finding[] => {
    const match = findings.filter(isOpen).find((finding) => finding.id === id);
    // A moved row shares its findings with any other rows that were deleted or inserted beside it.
    return findings.filter(
      (finding) => finding === match || match?.includes?.includes(finding.id) || finding.includes?.[0] === id,
    );
  };
  const reported = selectFindings(status.findings);
  if (reported.length > 0) return reported;
  for await (const { days } of /^fnd_[0-9a-f]{32}$/.test(id) ? client.verify() : []) {
    const found = selectFindings(days.flatMap(({ findings }) => findings));
    // The witness acknowledges only what it has found itself.
    const failing = found.length > 0 ? days.filter(({ failing }) => failing) : [];
    if (failing[0]) await client.check({ day: failing[0].day, through: failing.at(-1)?.day });
    if (found.length > 0) return found;
  }
  throw new CliError(
    `${quoteText(id)} names no open finding. A further change gives a finding a new id: \`signpost-audit status\` and \`signpost-audit verify\` show the current ones.`,
  );
}
