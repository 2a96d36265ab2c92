import { NEXT_STEPS } from "../../sink/documents/runbook.ts";
import type { VerifierKey } from "../../sink/encoding/keys.ts";
import { formatCount, formatQuantity } from "../../sink/encoding/quantities.ts";
import { createVerdict, type Reason } from "../../sink/verify/verdict.ts";
import { type WitnessStatus, WitnessStatusSchema } from "../../workers/contract/witness.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatFinding, formatNextSteps } from "../finding-text.ts";
import { getActiveKey } from "../sources/active-key.ts";
import { findPinnedKey, type KeyOptions } from "../sources/pinned-key.ts";
import { escapeText, formatTable, print, printJson } from "../terminal.ts";

/** Prints the witness's status, as the server reports it. `verify` is the check that trusts neither. */
export async function runStatus(options: ConnectionOptions & KeyOptions & { json?: boolean }): Promise<void> {
  const connection = connect(options);
  const pinned = await findPinnedKey(options, connection);
  const status = WitnessStatusSchema.safeParse(await connection.client.witness()).data;
  if (!status)
    throw new CliError(
      `${connection.url} did not answer as this release's API does. Check the address, or upgrade it with \`signpost-audit deploy\`.`,
    );
  // Between a rotation and the next run, either key is the right one to have pinned.
  // A local instance publishes its new key a moment after it first signs with it.
  const isLocalRotation = [connection.local?.publicKey, status.keys.retired.at(-1)?.key].every(
    (key) => key === pinned?.text,
  );
  const isPinnedKeyValid =
    !pinned ||
    isLocalRotation ||
    pinned.text === status.keys.current ||
    pinned.text === (await getActiveKey(connection.client, status));
  const { reasons, unchecked } = status.verdict;
  const verdict = createVerdict(
    [...(isPinnedKeyValid ? [] : [createWrongKeyReason(pinned, status)]), ...reasons],
    unchecked,
  );
  const ok = verdict.outcome === "ok";
  await (options.json
    ? printJson({ ok, attention: verdict.reasons.map(({ text }) => text), ...status, verdict })
    : print(formatStatus(connection.url, { ...status, verdict })));
  if (!ok) process.exitCode = EXIT.failed;
}

function createWrongKeyReason(pinned: VerifierKey, { keys }: WitnessStatus): Reason {
  const advice = keys.retired.some(({ key }) => key === pinned.text) ? " If you rotated it, pin the new key." : "";
  return { code: "wrong-key", text: `The witness's key is not the pinned one, ${pinned.text}.${advice}` };
}

function formatStatus(url: string, status: WitnessStatus): string {
  const { head, lastRun, retention, notifies, findings, findingsId, acknowledging, erasing, verdict } = status;
  const kept = retention.days === null ? "for ever" : `for ${formatQuantity(retention.days, "day")}`;
  const announced =
    retention.announced && `; for ${formatQuantity(retention.announced.days, "day")} from ${retention.announced.from}`;
  const expired = status.expiredBefore && `; expired before ${status.expiredBefore}`;
  const table = formatTable([
    ["Log", `${status.origin} at ${url}`],
    ["Key", status.keys.current],
    ["Witness", status.started ? `started on ${status.witnessSince ?? "an unknown day"}` : "not started"],
    ["Sealed", head ? `${status.firstDay} to ${head.day}` : "nothing yet"],
    ...(head ? [["Newest seal", `made at ${head.sealedAt}, SHA-256 ${head.seal}`]] : []),
    ["Witnessed", status.witnessedUntil ? `rows up to ${status.witnessedUntil}` : "no rows yet"],
    ["Last run", lastRun ? `run ${lastRun.run} at ${lastRun.ranAt}: ${lastRun.status}` : "none yet"],
    ["Next daily run", status.nextRunAt],
    ["Findings", `${formatCount(findings.length)} open, ${formatCount(status.acknowledged.length)} acknowledged`],
    ...(erasing.length > 0
      ? [
          [
            "Erasures",
            `${formatQuantity(erasing.length, "order")} waiting for an hourly run, or for a day's seal: ${erasing.map(({ id }) => id).join(", ")}`,
          ],
        ]
      : []),
    ["Timestamps", status.hasTimestamps ? "on" : "off"],
    ["Rows kept", `${kept}${announced ?? ""}${expired ?? ""}`],
    [
      "Notifies",
      `alert URL ${notifies.alert ? "set" : "not set"}, heartbeat URL ${notifies.heartbeat ? "set" : "not set"}`,
    ],
  ]);
  const findingsHint = [
    findingsId && `The id ${findingsId} acknowledges all that the last run found.`,
    acknowledging.length > 0 &&
      `The next run signs ${formatQuantity(acknowledging.length, "waiting acknowledgement")}.`,
  ]
    .filter(Boolean)
    .join(" ");
  const formatReason = ({ code, text }: Reason): string =>
    `- ${escapeText(text)} ${code === "findings" ? findingsHint : NEXT_STEPS[code]}`.trimEnd();
  const outcome =
    verdict.outcome === "ok"
      ? "OK: nothing needs attention, by the server's own account. `signpost-audit verify` checks for itself."
      : ["NEEDS ATTENTION", ...verdict.reasons.map(formatReason)].join("\n");
  const sections = [
    table,
    findings.map(formatFinding).join("\n"),
    formatNextSteps(findings.map(({ kind }) => kind)),
    escapeText(verdict.unchecked.join(" ")),
    outcome,
  ];
  return sections.filter(Boolean).join("\n\n");
}
