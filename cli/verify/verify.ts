import type { Day } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { pairMovesAcross } from "../../sink/findings/moves.ts";
import { type DayCheck, type VerifyOptions, verifyDays } from "../../sink/verify/check-days.ts";
import { pairMovesInWindow } from "../../sink/verify/counterparts.ts";
import type { DayVerdict } from "../../sink/verify/day-verdict.ts";
import { RowsChangedError } from "../../sink/verify/false-erasures.ts";
import type { SegmentCheck } from "../../sink/verify/segment-check.ts";
import { connect } from "../connection.ts";
import { EXIT, isExpectedFailure } from "../errors.ts";
import { ExportFile } from "../sources/export-file.ts";
import { Progress, warn } from "../terminal.ts";
import { exitAfterFlush } from "../timeout.ts";
import { requestAlert } from "./alert.ts";
import { createJsonOutput, createTextOutput, type Output } from "./output.ts";
import { collectSinkFindings } from "./sink-findings.ts";
import { type Summary, Totals } from "./summary.ts";
import { openVerificationTarget, type VerificationOptions, type VerificationTarget } from "./target.ts";

const EXIT_CODES = { ok: EXIT.ok, failed: EXIT.failed, "could-not-check": EXIT.couldNotRun } as const;
const VALUES_MAX_BYTES = 64_000_000;
/** A moved row is found on two days, so days are buffered until their findings name this many rows. */
const BUFFER_MAX_ROWS = 200_000;

export async function runVerify(options: VerificationOptions & { json?: boolean; alert: boolean }): Promise<void> {
  const connection = options.from === undefined ? connect(options) : undefined;
  const output = options.json ? createJsonOutput() : createTextOutput();
  const failingDays: Day[] = [];
  const summary = await verifyTarget(await openVerificationTarget(options, connection), {
    ...output,
    writeDay(day) {
      if (day.failing) failingDays.push(day.day);
      return output.writeDay(day);
    },
  });
  process.exitCode = EXIT_CODES[summary.outcome];
  if (!connection || !options.alert || summary.outcome !== "failed") return;
  // The result is already printed, so a slow witness cannot withhold it.
  warn("Asking the witness to check this too, so that it alerts. --no-alert skips this.");
  warn(await requestAlert(connection.client, failingDays, summary));
  exitAfterFlush();
}

/** If a store fails, the check ends, and what it found up to then is still reported. */
export async function verifyTarget(target: VerificationTarget, output: Output): Promise<Summary> {
  const totals = new Totals(target);
  const buffered: (DayVerdict & { check: DayCheck })[] = [];
  const writeDays = async (days: typeof buffered): Promise<void> => {
    buffered.length = 0;
    for (const { check, ...day } of days) {
      totals.addDay(day, check);
      await output.writeDay(day);
    }
  };
  const flush = async (): Promise<void> =>
    writeDays(
      await pairMovesInWindow(target.chain, target.rows, { days: buffered, window: target.days }, getOptions(target)),
    );

  let stoppedBy: string | null = null;
  const sinkFindings = collectSinkFindings(target);
  sinkFindings.catch(() => {}); // Rethrown below, after the days.
  try {
    let bufferedRows = 0;
    for await (const check of checkTargetDays(target, { checkTimestamp: target.timestamps?.checkSeal })) {
      // A read failed within this day, and the next iteration throws. Such a day must not be called intact.
      if (check.nextPart !== null && check.result.findings.length === 0) continue;
      buffered.push({ ...check.result, check });
      bufferedRows += check.result.findings.reduce((sum, { rows }) => sum + rows.length, 0);
      if (bufferedRows > 0 && bufferedRows < BUFFER_MAX_ROWS) continue;
      await flush();
      bufferedRows = 0;
    }
    await flush();
    totals.sinkFindings = await sinkFindings;
    if (target.rows instanceof ExportFile) totals.rowsLeftOut = target.rows.countUncheckedRows();
  } catch (error) {
    if (!(error instanceof RowsChangedError || isExpectedFailure(error))) throw error;
    stoppedBy = error.message;
    await writeDays(pairMovesAcross(buffered));
  }
  const summary = totals.createSummary(stoppedBy);
  await output.writeSummary(summary);
  return summary;
}

/** Checks the target's days, and shows the progress. */
export async function* checkTargetDays(
  target: VerificationTarget,
  options: VerifyOptions = {},
): AsyncGenerator<DayCheck> {
  const { chain, rows, days } = target;
  using progress = new Progress();
  let rowCount = 0;
  const onSegment = (check: SegmentCheck): void => {
    rowCount += check.rows;
    progress.update(
      () => `Checking ${check.segment.day}, up to ${days.at(-1)}: ${formatQuantity(rowCount, "row")} so far`,
    );
  };
  yield* verifyDays(chain, rows, days, { ...getOptions(target), ...options, onSegment });
}

const getOptions = ({ recordedSeals, earlierRows }: VerificationTarget): VerifyOptions => ({
  recordedSeals,
  values: { maxBytes: VALUES_MAX_BYTES, mirror: earlierRows },
});
