import pLimit from "p-limit";
import { NEWLINE } from "../../sink/encoding/bytes.ts";
import {
  FIELD_MAX_BYTES,
  filterLinesByKey,
  type KeyRange,
  type Lines,
  parseLine,
  type RowKey,
  type StoredRow,
} from "../../sink/encoding/line.ts";
import { addSlack, type RowSource } from "../../sink/segments/row-source.ts";
import type { Segment } from "../../sink/segments/segment.ts";
import type { AuditClient } from "../../workers/client/client.ts";
import { encodeKey } from "../../workers/contract/cursor.ts";
import { PARALLEL_REQUESTS } from "./server-sink.ts";

/** Finding a row by its id takes a request, so beyond this many only a sample is looked up, to find where rows moved. */
const MAX_ID_LOOKUPS = 60;

type AdjacentSegments = [Segment, ...Segment[]];

/** Returns a server's rows, through its canonical export. Adjacent small segments share a request. */
export function createServerSource(client: AuditClient): RowSource {
  const exportRange = ({ since, until, after, through }: KeyRange): Lines => {
    // A malformed key may be too long for a URL, and its row may be missing, so such a bound is applied here.
    const [from, to] = [after, through].map((key) => (key && !isOversizedKey(key) ? encodeKey(key) : undefined));
    const lines = client.export({
      format: "canonical",
      since: since ?? undefined,
      until: until ?? undefined,
      after: from,
      through: to,
    });
    return [after, through].some((key) => key && isOversizedKey(key))
      ? filterLinesByKey(lines, { after: after ?? null, through: through ?? null })
      : lines;
  };
  let remainingLookups = MAX_ID_LOOKUPS;
  return {
    kind: "live",
    concurrency: PARALLEL_REQUESTS,
    getAvailability: async () => "available",
    readSegment: ({ range }) => exportRange(range),
    async readBatch(segments) {
      const results: (Uint8Array | null)[] = [];
      for (const group of groupAdjacentSegments(segments)) {
        const { until, through = null } = (group.at(-1) as Segment).range;
        const maxBytes = group.reduce((sum, { size }) => sum + addSlack(size).bytes, 0);
        let rest = await readUpTo(maxBytes, exportRange({ ...group[0].range, until, through }));
        for (const segment of group) {
          const end =
            rest && segment !== group.at(-1) ? findOffsetAtTime(rest, segment.range.until as string) : undefined;
          results.push(rest?.subarray(0, end) ?? null);
          rest = rest?.subarray(end) ?? null;
        }
      }
      return results;
    },
    async *findRows(ids) {
      const requestedIds = sampleEvenly(
        ids.filter((id) => id.isWellFormed()),
        Math.max(2, remainingLookups),
      );
      remainingLookups -= requestedIds.length;
      const fetchRow = async (id: string): Promise<StoredRow | null> =>
        parseLine((await readUpTo(Number.POSITIVE_INFINITY, client.export({ format: "canonical", id }))) ?? "");
      yield (await pLimit(PARALLEL_REQUESTS).map(requestedIds, fetchRow)).filter((row) => row !== null);
    },
    countRowsByDay: () => client.counts({ by: "day" }),
  };
}

/** Returns `count` evenly spaced items, including the first and the last, or all of them if there are no more. */
const sampleEvenly = <Item>(items: Item[], count: number): Item[] =>
  items.length <= count
    ? items
    : Array.from(
        { length: count },
        (_, index) => items[Math.round((index * (items.length - 1)) / (count - 1))] as Item,
      );

const isOversizedKey = (key: RowKey): boolean => key.some((half) => half.length > FIELD_MAX_BYTES);

/** Groups segments so that, within a group, each ends at the time at which the next begins. */
function groupAdjacentSegments(segments: Segment[]): AdjacentSegments[] {
  const groups: AdjacentSegments[] = [];
  for (const segment of segments) {
    const before = groups.at(-1)?.at(-1)?.range;
    const { since, after } = segment.range;
    if (before && !before.through && !after && before.until === since) groups.at(-1)?.push(segment);
    else groups.push([segment]);
  }
  return groups;
}

/** Returns null if `lines` exceeds `maxBytes`. */
async function readUpTo(maxBytes: number, lines: Lines): Promise<Buffer | null> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of lines) {
    bytes += chunk.length;
    if (bytes > maxBytes) return null;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Returns the offset of the first line at or after `time`. A line out of order falls in some segment, and changes its digest. */
function findOffsetAtTime(lines: Buffer, time: string): number {
  let [low, high] = [0, lines.length];
  while (low < high) {
    const start = low + lines.subarray(low, (low + high) >> 1).lastIndexOf(NEWLINE) + 1;
    const end = lines.indexOf(NEWLINE, start) + 1 || lines.length;
    if ((parseLine(lines.subarray(start, end))?.[1] ?? "") < time) low = end;
    else high = start;
  }
  return low;
}
