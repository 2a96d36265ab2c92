import { dedupeFindings, type Finding, isOpen, isSealFinding } from "../../sink/documents/finding.ts";
import type { Head } from "../../sink/documents/report.ts";
import type { Day } from "../../sink/encoding/days.ts";
import type { VerifierKey } from "../../sink/encoding/keys.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { pairMoves } from "../../sink/findings/moves.ts";
import { NO_ROWS } from "../../sink/segments/row-source.ts";
import type { SinkReader } from "../../sink/storage/reader.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { ALL_TIME, type DayCheck, listDaysToVerify, verifyDays } from "../../sink/verify/check-days.ts";
import { countDay, EMPTY_DAY_COUNTS } from "../../sink/verify/day-verdict.ts";
import { evaluateLog, type LogVerdict, type Reason } from "../../sink/verify/verdict.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatFinding, MAX_LISTED_ROWS } from "../finding-text.ts";
import { formatRowsKey, MIRRORED_DAYS_FILE, openDirectorySink, readSealHashes } from "../sources/directory.ts";
import { type KeyOptions, requirePinnedKey } from "../sources/pinned-key.ts";
import { createServerSource } from "../sources/server-rows.ts";
import { openServerChain } from "../sources/server-sink.ts";
import { escapeText, print, printJson } from "../terminal.ts";
import { collectSinkFindings } from "../verify/sink-findings.ts";
import { SinkCopier } from "./copy.ts";
import { MirrorDirectory } from "./directory.ts";
import { RowsCopier } from "./rows.ts";

interface MirrorOptions {
  rows?: boolean;
  applyErasures?: boolean;
}

interface MirrorResult {
  ok: boolean;
  verdict: LogVerdict;
  /** The server's chain does not continue the mirror's, so nothing was copied. */
  refused: boolean;
  head: Head | null;
  added: Record<string, number>;
  erased: RowsCopier["erased"];
  findings: Finding[];
  /** The verdict's other reasons. */
  problems: string[];
  /** Not this log's, and so not copied. */
  skipped: string[];
  /** Days whose rows retention removed before they were copied. */
  trimmedDays: number;
}

export async function runMirror(
  path: string,
  options: ConnectionOptions & KeyOptions & MirrorOptions & { json?: boolean },
): Promise<void> {
  const connection = connect(options);
  const result = await updateMirror(path, connection.client, await requirePinnedKey(options, connection), options);
  await (options.json ? printJson(result) : print(formatMirrorResult(path, result)));
  if (!result.ok) process.exitCode = EXIT.failed;
}

export async function updateMirror(
  path: string,
  client: AuditClient,
  key: VerifierKey,
  options: MirrorOptions,
): Promise<MirrorResult> {
  const chain = await openServerChain(client, key);
  const { checks, findings: chainFindings, refused } = await checkServerChain(chain, openDirectorySink(path));
  // These seals are valid whatever is wrong with the rows or the reports, so they are still copied.
  const seals = checks.flatMap(({ seal, result }) =>
    seal && !result.findings.filter(isSealFinding).some(isOpen) ? seal : [],
  );
  const directory = new MirrorDirectory(path);
  const sink = new SinkCopier(chain, seals, directory);
  const rows = new RowsCopier(chain, directory, createServerSource(client), () => sink.copyNewAmendments());
  if (!refused) {
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(() => directory.clearStaging());
    for (const { progress } of [sink, rows]) cleanup.use(progress);
    await directory.clearStaging();
    await sink.copyObjects();
    if (options.rows) await rows.copyDays(seals.map(({ body }) => body.day));
    await rows.applyErasures(options.applyErasures ?? false);
  }

  const findings = pairMoves(dedupeFindings([...chainFindings, ...rows.findings])).sort((a, b) =>
    (a.day ?? "").localeCompare(b.day ?? ""),
  );
  // `findings` already has those of the failing days.
  const dayCounts = {
    ...checks.reduce((sum, check) => countDay(sum, check.result, check), EMPTY_DAY_COUNTS),
    failing: 0,
  };
  const callerReasons = listDamage(sink, rows, options).map((text): Reason => ({ code: "mirror-damaged", text }));
  const verdict = evaluateLog({ chain, question: { of: "seals", dayCounts }, findings, callerReasons });
  return {
    ok: verdict.outcome === "ok",
    verdict,
    refused,
    head: chain.head && { day: chain.head.body.day, seal: chain.head.hash },
    added: { ...sink.added, ...rows.added },
    erased: rows.erased,
    findings,
    problems: verdict.reasons.flatMap(({ code, text }) =>
      code === "findings" || code === "nothing-checked" ? [] : text,
    ),
    skipped: [...sink.foreign].sort(),
    trimmedDays: rows.trimmedDays,
  };
}

/** Checks the server's seals and sink. It is `refused` if it lacks or differs in a seal that the mirror has. */
async function checkServerChain(
  chain: Chain,
  mirrorSink: SinkReader,
): Promise<{ checks: DayCheck[]; findings: Finding[]; refused: boolean }> {
  const recordedSeals = await readSealHashes(mirrorSink);
  const days = listDaysToVerify(chain, ALL_TIME, recordedSeals.keys());
  const checks = await Array.fromAsync(verifyDays({ ...chain, copies: null }, NO_ROWS, days, { recordedSeals }));
  const dayFindings = checks.flatMap(({ result }) => result.findings).filter(isOpen);
  if (!chain.head && dayFindings.length === 0)
    throw new CliError("The sink holds no seal yet, so there is nothing to copy.");
  const refused = checks.some(({ result, seal }) => (recordedSeals.get(result.day) ?? seal?.hash) !== seal?.hash);
  if (refused) return { checks, findings: dayFindings, refused };
  const sealedDays = days.filter((day) => day <= (chain.tip?.day ?? ""));
  const sink = await collectSinkFindings({
    chain,
    days: sealedDays,
    mirrorSink,
    mirrorDirectory: null,
    endsWithCopy: true,
  });
  return { checks, findings: [...sink.findings, ...dayFindings], refused };
}

function listDamage({ damaged }: SinkCopier, { lostDays, erased }: RowsCopier, options: MirrorOptions): string[] {
  const formatLostDay = (day: Day): string =>
    `${formatRowsKey(day)} is missing from the mirror, and retention has removed its rows. Put it back, or take its day out of ${MIRRORED_DAYS_FILE}.`;
  const keptText = `${formatQuantity(erased.kept, "erased row")} could not be taken out, since the rest of the day does not verify.`;
  return [
    ...[...damaged].sort().map((key) => `${key} is missing or edited on the server.`),
    ...lostDays.toSorted().map(formatLostDay),
    ...(options.applyErasures && erased.kept > 0 ? [keptText] : []),
  ];
}

function formatUnreachedDays(days: Day[]): string[] {
  if (days.length === 0) return [];
  const files = `${days.slice(0, MAX_LISTED_ROWS).map(formatRowsKey).join(", ")}${days.length > MAX_LISTED_ROWS ? " and more" : ""}`;
  return [
    `An erasure reaches only rows that the log still had. The mirror also holds rows that retention or an acknowledged change took from the log, on ${formatQuantity(days.length, "day")}: ${files}.`,
    `Search those files yourself. To be rid of one, delete it and its line in ${MIRRORED_DAYS_FILE}, and run \`mirror --rows\`.`,
  ];
}

function formatMirrorResult(path: string, result: MirrorResult): string {
  const { ok, refused, head, added, erased, findings, problems, skipped, trimmedDays } = result;
  const formatAdded = (counter: string, noun: string): string => formatQuantity(added[counter] ?? 0, noun);
  const copied = [
    formatAdded("seals", "seal"),
    formatAdded("fingerprints", "fingerprint file"),
    formatAdded("reports", "report"),
    added.amendments && formatAdded("amendments", "amendment"),
    added.timestamps && formatAdded("timestamps", "timestamp"),
    added.rowDays && `${formatAdded("rows", "row")} of ${formatAdded("rowDays", "day")}`,
  ].filter(Boolean);
  const lastLine = [
    ok
      ? `OK: the mirror is up to ${head?.day}, whose seal has the SHA-256 ${head?.seal}.`
      : "FAILED: see above. Everything that checked out was copied.",
    trimmedDays > 0 && `It lacks the rows of ${formatQuantity(trimmedDays, "day")}, which retention removed first.`,
    erased.removed > 0 && `Took out ${formatQuantity(erased.removed, "erased row")}.`,
    erased.kept > 0 &&
      `It still holds ${formatQuantity(erased.kept, "row")} that the log has erased, which --apply-erasures takes out.`,
  ].filter(Boolean);
  const refusal = result.verdict.reasons.some(({ code }) => code === "wrong-key")
    ? "the server's seals are not the pinned key's"
    : `the server's chain is shorter than the one in ${path}, or differs from it`;
  const outcome = refused
    ? [`REFUSED: ${refusal}. Nothing was copied.`]
    : [`Added to ${path}: ${copied.join(", ")}.`, lastLine.join(" ")];
  const notes = [
    ...skipped.map((key) => `${key} is not this log's, and was skipped.`),
    ...formatUnreachedDays(erased.unreached),
    ...problems,
  ];
  return [...findings.map(formatFinding), ...[...notes, ...outcome].map(escapeText)].join("\n");
}
