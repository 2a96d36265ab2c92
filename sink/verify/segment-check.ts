import type { Finding } from "../documents/finding.ts";
import type { Content } from "../documents/seal.ts";
import type { ChangeSet } from "../findings/row-change.ts";
import type { Segment } from "../segments/segment.ts";

/** The result of comparing one segment's rows with what was signed. */
export interface SegmentCheck {
  segment: Segment;
  /** How many rows the source had. */
  rows: number;
  /** Their digest. Null if the segment is flooded. */
  digest: string | null;
  /** The index in `segment.versions` that the rows were compared with. */
  version: number;
  findings: Finding[];
  /** The changes behind `findings`, where the `retainChanges` option asked for them. */
  changeSets: ChangeSet[];
  /** Retention excuses its missing rows. */
  isExpired: boolean;
}

/** Returns the check of a segment whose rows match `segment.versions[version]`. */
export function createPassedCheck(segment: Segment, version: number): SegmentCheck {
  const { rows, digest } = segment.versions[version] as Content;
  return { segment, rows, digest, version, findings: [], changeSets: [], isExpired: false };
}
