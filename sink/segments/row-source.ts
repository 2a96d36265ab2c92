import type { Day } from "../encoding/days.ts";
import type { StoredRow } from "../encoding/line.ts";
import type { Segment, SegmentReader, Size } from "./segment.ts";

/** "never-copied": the source was made without the day's rows, which is no error if retention had deleted them. */
export type Availability = "available" | "missing" | "never-copied";

/** The rows that a verification checks: D1, the HTTP export or a file. A source that cannot be read throws. */
export interface RowSource extends SegmentReader {
  /** Retention and erasure change the live log. A file stays as it was written. */
  readonly kind: "live" | "file";
  /** How many reads may be in flight. */
  readonly concurrency: number;
  getAvailability(day: Day): Promise<Availability>;
  /** Reads several small segments in one round trip. An entry is null if its segment exceeds `addSlack(size)`. */
  readBatch?(segments: Segment[]): Promise<(Uint8Array | null)[]>;
  /** Yields the rows that have `ids`, in pages. A source for which that is slow may look up only a sample. */
  findRows?(ids: string[]): AsyncIterable<StoredRow[]>;
  /** Counts all rows by the first ten characters of `at`. */
  countRowsByDay?(): Promise<{ counts: { value: string | null; rows: number }[] }>;
}

/** The size up to which a changed segment still fits in its batch, and needs no read of its own. */
export const addSlack = ({ rows, bytes }: Size): Size => ({ rows: 2 * rows + 100, bytes: 2 * bytes + 32_000 });

/** The source for a verification of seals alone. */
export const NO_ROWS: RowSource = {
  kind: "file",
  concurrency: 1,
  getAvailability: async () => "never-copied",
  readSegment: () => [],
};
