import type { AmendmentSummary } from "../documents/amendment.ts";
import type { Span } from "../documents/checkpoint.ts";
import { type Content, getPartRange, type Part, type PartitionedWindow } from "../documents/seal.ts";
import type { Day } from "../encoding/days.ts";
import type { KeyRange, Lines } from "../encoding/line.ts";

export interface Size {
  rows: number;
  bytes: number;
}

/** A key range of one day's rows, with its signed digests. Seals, amendments and checkpoints all yield these. */
export interface Segment {
  day: Day;
  /** Its position among the day's segments, which is a finding's `part`. */
  index: number;
  range: KeyRange;
  /** False if it comes from a checkpoint. */
  isSealed: boolean;
  /** What it should contain now. */
  content: Content;
  /** Its content as first witnessed, and after each amendment. The last is `content`. */
  versions: Content[];
  amendments: AmendmentSummary[];
  /** The size to plan a read for. It is that of `content`, unless retention has deleted the rows. */
  size: Size;
}

/** Anything that has a segment's lines. They are untrusted until they match a signed digest or fingerprint. */
export interface SegmentReader {
  /** The reader may overwrite a chunk with the next, so a caller that keeps a chunk of a file must copy it. */
  readSegment(segment: Segment): Lines;
}

/** Returns the segments of a seal's parts, with `amendments` applied in order. */
export function listSealedSegments(day: Day, sealed: SignedWindow, amendments: AmendmentSummary[] = []): Segment[] {
  return sealed.parts.map((_, index) => {
    const segment = createSegment(day, sealed, index);
    for (const amendment of amendments) {
      if (amendment.part !== index || amendment.from !== segment.content.digest) continue;
      segment.size = segment.content = amendment.parts[0] as Part;
      segment.versions.push(segment.content);
      segment.amendments.push(amendment);
    }
    return segment;
  });
}

/** Returns the segments of one day's checkpoints, numbered across all of `spans`. */
export const listCheckpointSegments = (day: Day, spans: Span[] = []): Segment[] =>
  spans
    .flatMap((span) => span.parts.map((_, index) => createSegment(day, span, index)))
    .map((segment, index) => ({ ...segment, index, isSealed: false }));

interface SignedWindow extends PartitionedWindow {
  parts: readonly (Content & Pick<Part, "last">)[];
}

function createSegment(day: Day, window: SignedWindow, index: number): Segment {
  const content = window.parts[index] as Content;
  const range = getPartRange(window, index);
  return { day, index, range, isSealed: true, content, versions: [content], amendments: [], size: content };
}
