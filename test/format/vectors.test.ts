import { expect, test } from "vitest";
import { createFinding } from "../../sink/documents/finding.ts";
import { computeFingerprints } from "../../sink/documents/fingerprints.ts";
import * as layout from "../../sink/documents/object-keys.ts";
import { combinePartDigests } from "../../sink/documents/seal.ts";
import { EMPTY_DIGEST } from "../../sink/encoding/hash.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { formatCanonicalLine, joinLines } from "../../sink/encoding/line.ts";
import { openNote } from "../../sink/encoding/note.ts";
import { parseSince } from "./reference/checkpoints.ts";
import * as referenceNotes from "./reference/notes.ts";
import { computeFindingId } from "./reference/parts.ts";
import * as reference from "./reference/rows.ts";
import names from "./vectors/names.json";
import { key, notes } from "./vectors/notes.json";
import vectors from "./vectors/rows.json";

// The vectors were computed independently of both verifiers, with Python's json and hashlib and with OpenSSL.

test.each(vectors.rows)("a row: $about", async ({ row, line, fingerprint }) => {
  expect([formatCanonicalLine(row), reference.formatLine(row)]).toEqual([line, line]);
  const actual = joinLines(await computeFingerprints([Buffer.from(line)]));
  expect([Buffer.from(actual).toString(), reference.computeFingerprint(line)]).toEqual([fingerprint, fingerprint]);
});

test("the digests of no rows, and of a day of two parts", () => {
  const { digests, digest } = vectors.twoParts;
  expect([EMPTY_DIGEST, reference.hashData()]).toEqual([vectors.emptyDigest, vectors.emptyDigest]);
  const parts = digests.map((one) => ({ digest: one }));
  expect([combinePartDigests(parts), reference.computeDayDigest(digests)]).toEqual([digest, digest]);
});

test.each(notes)("a note: $about", async ({ note, text }) => {
  const opened = await openNote(Buffer.from(note), [await parseVerifierKey(key)]);
  expect([opened.text ?? null, referenceNotes.openNote(Buffer.from(note), key)]).toEqual([text, text]);
});

test("the keys of reports, checkpoints and amendments", () => {
  const { report, checkpoint, amendments } = names;
  const { formatReportName, formatAmendmentName } = referenceNotes;
  expect([layout.formatReportKey(report.run), formatReportName(report.run)]).toEqual([report.key, report.key]);
  expect([layout.formatSpareKey(report.run), formatReportName(report.run, "spares")]).toEqual([
    report.spare,
    report.spare,
  ]);
  expect({ key: layout.formatCheckpointKey(checkpoint.since), since: parseSince(checkpoint.key) }).toEqual(checkpoint);
  for (const amendment of amendments)
    expect([layout.formatAmendmentKey(amendment), formatAmendmentName(amendment)]).toEqual([
      amendment.key,
      amendment.key,
    ]);
});

test.each(names.findings)("the id of a finding: $kind", ({ id, subject, ...facts }) => {
  const actual = createFinding(facts);
  expect([actual.id, actual.subject]).toEqual([id, subject]);
  const plain = computeFindingId(facts.kind, facts.day, facts.part ?? "", facts.evidence);
  expect(subject ? [computeFindingId(plain, facts.content), plain] : [plain, undefined]).toEqual([id, subject]);
});
