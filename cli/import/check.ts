import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { Progress } from "../terminal.ts";
import type { ColumnMap } from "./columns.ts";
import { openSource, type SourceOptions } from "./open.ts";
import { checkRow, type RowOptions } from "./row.ts";
import { InputError, type SourceRow } from "./source.ts";
import type { Spool } from "./spool.ts";

const EXTRA_NAMES_MAX = 50;

/** The result of validating an importable file. */
export interface CheckResult {
  form: string;
  /** Includes rejected rows. */
  rowCount: number;
  redacted: number;
  /** The first `EXTRA_NAMES_MAX` columns that map to no field and are stored in `detail`. */
  keptInDetail: Set<string>;
  /** Columns of `--map` that no row had. */
  missing: string[];
}

/** Validates every row and adds it to `spool`, or throws an error that lists the file's errors. */
export async function checkFile(
  bytes: AsyncIterable<Uint8Array>,
  columns: ColumnMap,
  options: RowOptions & SourceOptions,
  spool: Spool,
  /** Rejects further rows, once all are in `spool`. */
  checkSpool?: () => Promise<void>,
): Promise<CheckResult> {
  const checked: CheckResult = { form: "", rowCount: 0, redacted: 0, keptInDetail: new Set(), missing: [] };
  const { rejections } = spool;
  using progress = new Progress();

  function addRow(source: SourceRow): void {
    checked.rowCount++;
    try {
      const mapped = columns.mapRow(source.read());
      const row = checkRow(mapped, options);
      spool.add(row, source, options.asNew ? tryOrNull(() => checkRow(mapped, { ...options, asNew: false })) : null);
      checked.redacted += Number(row.wasRedacted);
      if (checked.keptInDetail.size < EXTRA_NAMES_MAX)
        for (const [name] of mapped.extras) checked.keptInDetail.add(name);
    } catch (error) {
      rejections.addRow(error, source);
    }
  }

  try {
    const source = await openSource(bytes, columns, options);
    checked.form = source.form;
    for await (const rows of source.rows) {
      for (const row of rows) addRow(row);
      progress.update(() => `Checked ${formatQuantity(checked.rowCount, "row")}`);
    }
    spool.finish();
    await checkSpool?.();
    if (checked.rowCount === 0)
      throw new InputError("The file has no rows. CSV needs a header above them, such as at,actor,action.");
    if (checked.rowCount > rejections.rowCount) checked.missing = columns.findMissingColumns();
  } catch (error) {
    throw error instanceof InputError ? rejections.createError(error) : error;
  }
  if (rejections.rowCount > 0 && rejections.rejectsPath === undefined) throw rejections.createError();
  return checked;
}
