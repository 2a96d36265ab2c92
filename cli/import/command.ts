import { createReadStream, fstatSync, statSync } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { formatCount, formatQuantity } from "../../sink/encoding/quantities.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { checkNames } from "../../workers/contract/redact/names.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatTable, print, printJson } from "../terminal.ts";
import { type CheckResult, checkFile } from "./check.ts";
import { ColumnMap, FIELDS } from "./columns.ts";
import { readForgedRows } from "./forged.ts";
import { createImportClosedError, type SendResult, sendAll } from "./send.ts";
import { InputError } from "./source.ts";
import { Spool } from "./spool.ts";
import { getEarliestAt, StoredRowIndex } from "./stored-rows.ts";
import { isTimeZone } from "./times.ts";

type CheckOptions = Parameters<typeof checkFile>[2];

export interface ImportOptions extends ConnectionOptions, CheckOptions {
  map?: string[];
  default?: string[];
  rejects?: string;
  dryRun?: boolean;
  json?: boolean;
}

export async function runImport(file: string, options: ImportOptions): Promise<void> {
  const { asNew = false, timeZone, rejects } = options;
  const columns = new ColumnMap(options.map, options.default);
  checkNames(options.alwaysRedact ?? [], "--always-redact");
  checkNames(options.alwaysKeep ?? [], "--always-keep");
  if (timeZone !== undefined && !isTimeZone(timeZone))
    throw new CliError(`--time-zone ${quoteText(timeZone)} is not a zone. Give UTC, or one like Europe/Berlin.`);
  const client = options.dryRun ? null : connect(options).client;
  if (client) await assertMayImport(client, asNew);

  using spool = new Spool(rejects);
  const { rejections } = spool;
  const checked = await checkFile(readBytes(file, rejects), columns, options, spool, async () => {
    if (client) await compareWithLog(client, spool, options);
  });
  await rejections.save();
  if (!options.json) await print(describeFile(checked));
  const erased = client && asNew ? await (await import("./erased.ts")).readErasedIdKeys(client) : undefined;
  const total = checked.rowCount - rejections.rowCount;
  const sending = client && sendAll(client, spool.readBatches(erased), { asNew, total, rejections });
  const sent = sending && (await sending.finally(() => rejections.save()));
  if (options.json) await printJson(createSummary(checked, sent, rejections.rowCount));
  else await print(sent ? describeSent(checked.rowCount - rejections.rowCount, sent) : describeDryRun(spool));
  const headline = `Rejected ${formatQuantity(rejections.rowCount, "row")}, now in ${quoteText(rejects ?? "")}.`;
  if (rejections.rowCount > 0) throw new CliError([headline, ...rejections.describe()].join("\n  "), EXIT.failed);
}

/** Marks the rows of `spool` that the log already has. With `asNew`, it also rejects those that may be forged. */
async function compareWithLog(client: AuditClient, spool: Spool, options: ImportOptions): Promise<void> {
  const { asNew = false } = options;
  const times = spool.getLookupTimes();
  using stored = new StoredRowIndex(options);
  await stored.load(client, times, asNew);
  spool.matchStoredRows(stored);
  if (asNew && times[0] !== undefined) spool.rejectForgedRows(await readForgedRows(client, getEarliestAt(times[0])));
}

/** Fails before validating a long file that the server would reject. */
async function assertMayImport(client: AuditClient, asNew: boolean): Promise<void> {
  const { role } = await client.me();
  if (role !== "owner") throw new CliError(`An import needs an owner's token. This one's role is ${role}.`);
  if (asNew) return;
  // An unconfigured witness cannot respond, which does not close the import.
  const witness = await client.witness().catch(() => null);
  if (witness?.started || witness?.head) throw createImportClosedError();
}

async function* readBytes(file: string, rejects: string | undefined): AsyncGenerator<Uint8Array> {
  const input = file === "-" ? fstatSync(0) : statSync(file);
  const output = rejects && statSync(rejects, { throwIfNoEntry: false });
  if (input.isDirectory()) throw new CliError(`${quoteText(file)} is a directory. Specify one file.`);
  if (output && output.ino === input.ino && output.dev === input.dev)
    throw new CliError("--rejects names the file that is being imported, and would replace it. Give another name.");
  const bytes = file === "-" ? process.stdin : createReadStream(file);
  try {
    yield* /\.gz$/i.test(file) ? pipeline(bytes, createGunzip({ chunkSize: 64 * 1024 }), () => {}) : bytes;
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    throw new InputError("The file is truncated, corrupt or not gzip. Download it again, or remove .gz from its name.");
  }
}

function describeFile({ form, rowCount, redacted, keptInDetail, missing }: CheckResult): string {
  const lines = [`Read ${formatQuantity(rowCount, "row")} as ${form}.`];
  if (keptInDetail.size > 0)
    lines.push(`Other columns go into detail: ${[...keptInDetail].map(quoteText).join(", ")}.`);
  if (missing.length > 0) lines.push(`No row has these columns of --map: ${missing.map(quoteText).join(", ")}.`);
  if (redacted > 0) lines.push(`Secrets are redacted in ${formatQuantity(redacted, "row")}.`);
  return lines.join("\n");
}

function describeSent(validCount: number, { rows, added }: SendResult): string {
  const lines =
    added === null
      ? [
          `Sent ${formatQuantity(rows, "row")} to be recorded as new. Any that the log already had were not added again.`,
        ]
      : [
          `Added ${formatQuantity(added, "row")}${added < rows ? `; ${formatCount(rows - added)} already in the log` : ""}.`,
        ];
  if (rows < validCount)
    lines.push(
      `Left out ${formatQuantity(validCount - rows, "row")}: imported before, erased, or twice in the file with one id.`,
    );
  return lines.join("\n");
}

function describeDryRun(spool: Spool): string {
  const [[first] = []] = spool.readBatches();
  if (!first) return "Nothing was sent.";
  const fields = FIELDS.flatMap((field) => (first.row[field] === undefined ? [] : [[`  ${field}`, first.row[field]]]));
  const checkResult = spool.rejections.rowCount === 0 ? "The file passes the check. " : "";
  return `The first row would be:\n${formatTable(fields)}\n${checkResult}Nothing was sent.`;
}

const createSummary = (
  { form, rowCount, redacted, keptInDetail }: CheckResult,
  sent: SendResult | null,
  rejected: number,
): object => ({
  form,
  rows: rowCount,
  redacted,
  keptInDetail: [...keptInDetail],
  rejected,
  sent: sent?.rows ?? 0,
  added: sent ? sent.added : 0,
});
