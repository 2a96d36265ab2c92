// The page's "Copies", its findings' ids, and its steps 5 and 6.
import { gunzipSync } from "node:zlib";
import { readByHash } from "./notes.ts";
import { computeFingerprint, getFingerprintId, hashData, isAbove, splitLines } from "./rows.ts";

export const computeFindingId = (...facts) => `fnd_${hashData(facts.map(String).join("\n")).slice(0, 32)}`;
export const createFinding = (kind, day, part, evidence, rows = []) => ({
  id: computeFindingId(kind, day, part, evidence),
  kind,
  rows,
});

export function subtractItems(items, removed) {
  const left = new Map();
  for (const item of removed) left.set(item, (left.get(item) ?? 0) + 1);
  return items.filter((item) => left.set(item, (left.get(item) ?? 0) - 1).get(item) < 0);
}

/** The lines that fall in one part of a seal or a span. */
export const selectPartLines = (rows, { since, until, parts }, index) =>
  rows
    .filter(({ key: [at] }) => at >= (since ?? "") && at < until)
    .filter(({ key }) => index === 0 || isAbove(key, parts[index - 1].last))
    .filter(({ key }) => index === parts.length - 1 || !isAbove(key, parts[index].last))
    .map(({ line }) => line);

/** A part's lines, if the copies bucket has them with its digest. */
function readCopiedLines(copies, day, { bytes, digest }) {
  try {
    const chunks = bytes > 8_000_000 ? copies.get(`rows/${day}/${digest}.pieces`).toString().match(/.+/g) : [digest];
    const text = chunks.map((chunk) => gunzipSync(copies.get(`rows/${day}/${chunk}.jsonl.gz`))).join("");
    return hashData(text) === digest ? splitLines(text) : null;
  } catch {
    return null;
  }
}

export function readFingerprints(sink, day, part) {
  const stored = readByHash(sink, `fingerprints/${day}/${part.fingerprints}`);
  return stored === null ? null : splitLines(stored);
}

/** How `lines` differ from `part`, which is the day's `index`th. */
export function checkPart({ sink, copies }, day, index, part, lines) {
  const digest = hashData(lines.join(""));
  if (digest === part.digest) return [];
  const unnamed = [createFinding("unnamed", day, index, digest)];
  const witnessed =
    part.rows === 0
      ? []
      : (readFingerprints(sink, day, part) ?? readCopiedLines(copies, day, part)?.map(computeFingerprint));
  if (!witnessed) return unnamed;

  const now = lines.map(computeFingerprint);
  const [missing, added] = [subtractItems(witnessed, now), subtractItems(now, witnessed)];
  const filterBySharedId = (some, others) =>
    some.filter((one) => others.some((other) => getFingerprintId(other) === getFingerprintId(one)));
  const [alteredBefore, alteredAfter] = [filterBySharedId(missing, added), filterBySharedId(added, missing)];
  const named = Object.entries({
    altered: [...alteredBefore, ...alteredAfter],
    deleted: subtractItems(missing, alteredBefore),
    inserted: subtractItems(added, alteredAfter),
  })
    .filter(([, found]) => found.length > 0)
    .map(([kind, found]) =>
      createFinding(kind, day, index, found.join("").slice(0, -1), [...new Set(found.map(getFingerprintId))]),
    );
  return named.length > 0 ? named : unnamed;
}
