import type { RowName } from "../../../sink/documents/finding.ts";
import { computeFingerprints, getRowName } from "../../../sink/documents/fingerprints.ts";
import { formatFingerprintsKey } from "../../../sink/documents/object-keys.ts";
import type { Content, Part } from "../../../sink/documents/seal.ts";
import type { Day } from "../../../sink/encoding/days.ts";
import { hashBytes } from "../../../sink/encoding/hash.ts";
import { isWellFormedRow, joinLines, type StoredRow } from "../../../sink/encoding/line.ts";
import { CopyWriter } from "../../../sink/storage/copies.ts";
import { createObject } from "../../../sink/storage/create-object.ts";
import type { ErrorLog } from "../core/errors.ts";
import type { Services } from "../core/services.ts";

const MAX_MALFORMED_NAMES = 10;

/** A destination for one part's lines, such as its copy. `Fields` is what it adds to the part's signed description. */
export interface PartOutput<Fields = unknown> {
  add(lines: Uint8Array): Promise<void>;
  /** Stores the output. It is not called for a part that is discarded. */
  finish(content: Content): Promise<Fields>;
}

export type FingerprintFields = Pick<Part, "fingerprints" | "malformed">;

/** Returns an output that stores a part's fingerprints in the sink. `onRow` is called once per row. */
export function createFingerprintOutput(
  { sink, errorLog }: Pick<Services, "sink" | "errorLog">,
  day: Day,
  onRow?: (row: StoredRow) => void,
): PartOutput<FingerprintFields> {
  const batches: string[][] = [];
  const malformed: RowName[] = [];
  const inspectRow = (row: StoredRow | null): void => {
    if (!row || !isWellFormedRow(row)) malformed.push(getRowName(row));
    if (row) onRow?.(row);
  };
  return {
    async add(lines) {
      batches.push(await computeFingerprints([lines], inspectRow));
    },
    async finish() {
      const bytes = joinLines(batches.flat());
      const fingerprints = await hashBytes(bytes);
      const key = formatFingerprintsKey(day, fingerprints);
      // The day is sealed even so, because the digest alone detects a change.
      if (await createObject(sink, key, bytes))
        errorLog.addError(
          new Error(`${key} already exists with other content, so only the part's copy can name its rows.`),
        );
      if (malformed.length === 0) return { fingerprints };
      return { fingerprints, malformed: { count: malformed.length, rows: malformed.slice(0, MAX_MALFORMED_NAMES) } };
    },
  };
}

/** Returns an output that writes to both. Its fields are those of `primary`. */
export const combineOutputs = <Fields>(primary: PartOutput<Fields>, secondary: PartOutput): PartOutput<Fields> => ({
  async add(lines) {
    await primary.add(lines);
    await secondary.add(lines);
  },
  finish: async (content) => (await Promise.all([primary.finish(content), secondary.finish(content)]))[0],
});

/** Returns an output that logs the first error of `output`, and then discards its input. */
export function makeOutputOptional(output: PartOutput, errorLog: ErrorLog): PartOutput {
  let hasFailed = false;
  const tryWrite = async (write: () => Promise<unknown>): Promise<void> => {
    if (!hasFailed) hasFailed = (await errorLog.attemptStep(write)) === null;
  };
  return {
    add: (lines) => tryWrite(() => output.add(lines)),
    finish: (content) => tryWrite(() => output.finish(content)),
  };
}

/** Returns the output of a sealed or amended part: its fingerprints and its copy. */
export const createSealedOutput = (services: Services, day: Day): PartOutput<FingerprintFields> =>
  combineOutputs(createFingerprintOutput(services, day), new CopyWriter(services.copies, day));
