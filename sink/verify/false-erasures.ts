import { createFinding, type Finding } from "../documents/finding.ts";
import { computeFingerprints, parseFingerprintName } from "../documents/fingerprints.ts";
import type { Content } from "../documents/seal.ts";
import { createHasher } from "../encoding/hash.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { readStoredFingerprints } from "../segments/readers.ts";
import type { RowSource } from "../segments/row-source.ts";
import type { Segment } from "../segments/segment.ts";
import { readErasedIds } from "../trust/amendments.ts";
import type { Chain } from "../trust/chain.ts";
import type { SegmentCheck } from "./segment-check.ts";

/** The rows changed between two reads of one verification. */
export class RowsChangedError extends Error {}

/**
 * A timestamp or a mirror attests a seal even if the key is stolen, but not a later amendment. So a segment
 * that passed after erasures alone must have the sealed rows, less those that the amendments name.
 */
export async function findFalseErasures(chain: Chain, source: RowSource, checks: SegmentCheck[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { segment, version, digest, isExpired } of checks) {
    const applied = segment.amendments.slice(0, version);
    const isErasedOnly = applied.length > 0 && applied.every(({ kind }) => kind === "erased");
    if (isErasedOnly && !isExpired && digest === segment.versions[version]?.digest)
      findings.push(...(await compareWithSeal(chain, source, segment, digest)));
  }
  return findings;
}

async function compareWithSeal(chain: Chain, source: RowSource, segment: Segment, digest: string): Promise<Finding[]> {
  const { day, index, versions, amendments } = segment;
  const location = { day, part: index, evidence: `erasure ${digest}` };
  const stored = await readStoredFingerprints(chain.sink, day, versions[0] as Content);
  if (!stored) {
    const message =
      "The seal's fingerprints are missing or edited, so nothing shows that the erasure only deleted rows.";
    return [createFinding({ ...location, kind: "unnamed", message })];
  }

  const hasher = createHasher();
  const [sealed, actual] = [new Set(stored), new Set<string>()];
  for await (const chunk of source.readSegment(segment)) {
    await hasher.update(chunk);
    for (const fingerprint of await computeFingerprints([chunk])) actual.add(fingerprint);
  }
  if ((await hasher.digestHex()) !== digest)
    throw new RowsChangedError(`The rows of ${day} changed while they were being read. Try again.`);
  const erasedIds = await readErasedIds(chain, amendments);
  const differing = [
    ...[...sealed.difference(actual)].map(parseFingerprintName).filter(({ id }) => !erasedIds.has(id)),
    ...[...actual.difference(sealed)].map(parseFingerprintName),
  ];
  const rows = [...new Map(differing.map((row) => [row.id, row])).values()];
  const message = `${formatQuantity(rows.length, "row")} changed under cover of an erasure, which takes the witness's key.`;
  return rows.length > 0 ? [createFinding({ ...location, kind: "altered", rows, message })] : [];
}
