import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { AuditError } from "../../workers/contract/errors.ts";
import { writeFileAtomically } from "../atomic-file.ts";
import { CliError } from "../errors.ts";
import type { Extent, ScratchFile } from "./scratch-file.ts";
import { InputError, type Origin } from "./source.ts";

const MAX_ERRORS = 20;

/**
 * Collects a file's row errors. With `--rejects`, a rejected row is written to `rejectsPath` and the import continues.
 */
export class Rejections {
  /** An error that occurs on many lines is reported once, with its first value. */
  readonly #errorsByKind = new Map<string, { location: string; message: string; repeatCount: number }>();
  readonly #rejectedExtents: Extent[] = [];
  readonly #scratch: ScratchFile;
  readonly rejectsPath: string | undefined;
  rowCount = 0;

  constructor(scratch: ScratchFile, rejectsPath?: string) {
    [this.#scratch, this.rejectsPath] = [scratch, rejectsPath];
  }

  /** Rethrows an `error` that is not about the input. Without `rejectsPath`, throws after `MAX_ERRORS` rows. */
  addRow(error: unknown, { line, record, text }: Origin): void {
    if (!(error instanceof InputError || error instanceof AuditError)) throw error;
    const { message } = error;
    const kind = message.replace(/"(?:[^"\\]|\\.)*"|\d+/g, "");
    const existing = this.#errorsByKind.get(kind);
    if (existing) existing.repeatCount++;
    else if (this.#errorsByKind.size < MAX_ERRORS)
      this.#errorsByKind.set(kind, {
        location: `line ${line}${record ? `, record ${record}` : ""}`,
        message,
        repeatCount: 0,
      });
    this.rowCount++;
    if (this.rejectsPath !== undefined)
      this.#rejectedExtents.push(this.#scratch.append(`${JSON.stringify({ line, record, reason: message, text })}\n`));
    else if (this.rowCount === MAX_ERRORS) throw new InputError(`The check stopped at ${MAX_ERRORS} errors.`);
  }

  describe(): string[] {
    return [...this.#errorsByKind.values()].map(
      ({ location, message, repeatCount }) =>
        `${location}${repeatCount > 0 ? ` (and ${formatQuantity(repeatCount, "other")})` : ""}: ${message}`,
    );
  }

  /** Returns the error that rejects the entire file, for its row errors or for `fatal`. */
  createError(fatal?: InputError): CliError {
    const lines = ["Nothing was imported.", ...this.describe()];
    if (fatal) lines.push(fatal.line === undefined ? fatal.message : `line ${fatal.line}: ${fatal.message}`);
    if (this.rowCount > 0 && this.rejectsPath === undefined)
      lines.push("Fix these rows, or add --rejects FILE to write them there and import the others.");
    return new CliError(lines.join("\n  "));
  }

  async save(): Promise<void> {
    if (this.rejectsPath !== undefined)
      await writeFileAtomically(this.rejectsPath, this.#scratch.readEach(this.#rejectedExtents));
  }
}
