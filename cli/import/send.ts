import { formatCount, formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient, AuditEvent, ImportRow } from "../../workers/client/client.ts";
import { AuditError } from "../../workers/contract/errors.ts";
import { parseJson } from "../../workers/contract/json.ts";
import { CliError } from "../errors.ts";
import { Progress } from "../terminal.ts";
import type { Rejections } from "./rejections.ts";
import type { ReadyRow } from "./spool.ts";

/** D1 runs one query at a time, so higher concurrency hides no further latency. */
const MAX_CONCURRENT_REQUESTS = 3;
/** Each conflict takes several requests to locate, and this many indicate wrong options. */
const MAX_ID_CONFLICTS = 100;

export const createImportClosedError = (): CliError =>
  new CliError(
    "The witness has been started, so rows can no longer be given a past time.\n" +
      "Add --as-new to record them now, each with its own time in occurredAt.",
  );

const ID_CONFLICT_ADVICE =
  "If these events were imported before, in another form or with other options, they are already in the log. " +
  "If they are other events whose ids happen to be the same, add --map id=";

export interface SendResult {
  rows: number;
  /** The number of rows that were new to the log. Null with `--as-new`, where the server does not report it. */
  added: number | null;
}

/** Sends each batch once. After a failure, it starts no more requests and waits for those in flight. */
export async function sendAll(
  client: AuditClient,
  batches: Generator<ReadyRow[]>,
  { asNew, total, rejections }: { asNew: boolean; total: number; rejections: Rejections },
): Promise<SendResult> {
  const sent = { rows: 0, added: 0 };
  using progress = new Progress();
  let conflictCount = 0;
  const send = async (batch: ReadyRow[]): Promise<void> => {
    try {
      const added = await sendBatch(client, batch, asNew);
      sent.added += added;
      sent.rows += batch.length;
      progress.update(() => `Sent ${formatCount(sent.rows)} of ${formatQuantity(total, "row")}`);
    } catch (error) {
      const isConflict = error instanceof AuditError && error.code === "id_conflict";
      if (!isConflict || rejections.rejectsPath === undefined || conflictCount >= MAX_ID_CONFLICTS) throw error;
      // Bisect the batch to find the row with the conflicting id, and reject it.
      if (batch.length > 1) return send(batch.splice(0, batch.length >> 1)).then(() => send(batch));
      conflictCount++;
      rejections.addRow(error, (batch[0] as ReadyRow).origin);
    }
  };
  // The senders share one generator, so an exception in one closes it for all.
  const runSender = async (): Promise<void> => {
    for (const batch of batches) await send(batch);
  };
  // New rows get the time of their request, so their batches are sent sequentially.
  const results = await Promise.allSettled(Array.from({ length: asNew ? 1 : MAX_CONCURRENT_REQUESTS }, runSender));
  for (const result of results)
    if (result.status === "rejected") throw describeSendError(result.reason, sent.rows, total);
  return { rows: sent.rows, added: asNew ? null : sent.added };
}

async function sendBatch(client: AuditClient, batch: ReadyRow[], asNew: boolean): Promise<number> {
  const rows = batch.flatMap(({ row, isStored }) => (isStored ? [] : row));
  if (rows.length === 0) return 0;
  if (!asNew) return (await client.importRows(rows as ImportRow[])).added;
  await client.record(rows.map((row) => ({ ...row, detail: row.detail && parseJson(row.detail) }) as AuditEvent));
  return 0;
}

function describeSendError(error: unknown, sent: number, total: number): unknown {
  if (!(error instanceof AuditError)) return error;
  const state = `The server confirmed ${formatCount(sent)} of ${formatQuantity(total, "row")}.`;
  if (error.code === "import_closed") return new CliError(`${state} ${createImportClosedError().message}`);
  const advice =
    error.code === "id_conflict" ? ID_CONFLICT_ADVICE : "Running the same command again adds only what is missing.";
  return new CliError(`${error.message}\n${state} ${advice}`);
}
