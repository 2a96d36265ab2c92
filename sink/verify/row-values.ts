import type { Finding, NamedRow } from "../documents/finding.ts";
import { getRowName } from "../documents/fingerprints.ts";
import { formatCanonicalLine, type RowContent, toRowContent } from "../encoding/line.ts";
import { type RowChange, toRowName } from "../findings/row-change.ts";
import { findRowsByFingerprint } from "../segments/readers.ts";
import type { RowSource } from "../segments/row-source.ts";
import type { Segment, SegmentReader } from "../segments/segment.ts";

/** Requests each named row's values from before and after its change. */
export interface ValueOptions {
  /** Once this many bytes of values have been loaded, further rows are only named. */
  maxBytes: number;
  /** A fallback for witnessed values that the copies bucket lacks. */
  mirror?: RowSource | null;
}

/** Where a segment's changed rows may be found, as they were witnessed and as they are now. */
export interface ValueReaders {
  before: SegmentReader;
  after: SegmentReader;
}

/** Adds values to the rows that findings name, within one verification's byte limit. */
export class RowValueLoader {
  loadedBytes = 0;
  readonly #options: ValueOptions;

  constructor(options: ValueOptions = { maxBytes: 0 }) {
    this.#options = options;
  }

  async loadValues(segment: Segment, changes: RowChange[], readers: ValueReaders): Promise<NamedRow[]> {
    const { maxBytes, mirror } = this.#options;
    const expected = new Set(changes.flatMap((change) => change.expected ?? []));
    const actual = new Set(changes.flatMap((change) => change.actual ?? []));
    const fallback = mirror && (await mirror.getAvailability(segment.day)) === "available" ? [mirror] : [];
    // Each side gets half of the remaining bytes, so that the first rows have both.
    const beforeMaxBytes = actual.size > 0 ? (this.loadedBytes + maxBytes) / 2 : maxBytes;
    const beforeRows = await this.#loadRows([readers.before, ...fallback], segment, expected, beforeMaxBytes);
    const afterRows = await this.#loadRows([readers.after], segment, actual, maxBytes);
    return changes.map((change) => {
      const [before, after] = [beforeRows.get(change.expected), afterRows.get(change.actual)];
      return { ...toRowName(change), ...(before && { before }), ...(after && { after }) };
    });
  }

  /** Looks up the rows of `deleted` findings by id, and sets `movedTo` on each that `source` has at another time. */
  async locateMovedRows(source: RowSource, findings: Finding[]): Promise<void> {
    const deletedRows = findings.flatMap(({ kind, rows }) => (kind === "deleted" ? rows : []));
    if (!source.findRows || deletedRows.length === 0) return;
    const rowsById = Map.groupBy(deletedRows, ({ id }) => id);
    for await (const page of source.findRows([...rowsById.keys()])) {
      for (const liveRow of page) {
        const { at } = getRowName(liveRow);
        // A row at its witnessed time was restored after the comparison, and has not moved.
        for (const row of rowsById.get(liveRow[0])?.filter((named) => named.at !== at) ?? []) {
          row.movedTo = at;
          if (this.loadedBytes >= this.#options.maxBytes) continue;
          row.after = toRowContent(liveRow);
          this.loadedBytes += formatCanonicalLine(liveRow).length;
        }
      }
    }
  }

  async #loadRows(
    readers: SegmentReader[],
    segment: Segment,
    fingerprints: Set<string>,
    maxBytes: number,
  ): Promise<Map<string | undefined, RowContent>> {
    const rows = new Map<string | undefined, RowContent>();
    if (this.loadedBytes >= maxBytes) return rows;
    for await (const { fingerprint, row, byteCount } of findRowsByFingerprint(readers, segment, fingerprints)) {
      rows.set(fingerprint, toRowContent(row));
      this.loadedBytes += byteCount;
      if (this.loadedBytes >= maxBytes) break;
    }
    return rows;
  }
}
