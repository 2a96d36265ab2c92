// A second verifier, which follows docs/sink-format.md and imports nothing of the product's.
// It keeps everything in memory, and omits the page's rules for malformed rows.
import { clipPeriodsToDay, parseSince, readCheckpoints } from "./reference/checkpoints.ts";
import { findState, formatReportName, listNames, openDocument } from "./reference/notes.ts";
import { checkPart, createFinding, readFingerprints, selectPartLines, subtractItems } from "./reference/parts.ts";
import {
  addDays,
  computeDayDigest,
  computeFingerprint,
  getDayStart,
  getFingerprintId,
  getRowKey,
  HOUR_MS,
  hashData,
  splitLines,
} from "./reference/rows.ts";
import { isUnstamped } from "./reference/timestamps.ts";

const getWindow = (day, firstDay) => ({
  since: day === firstDay ? null : getDayStart(day),
  until: getDayStart(addDays(day, 1)),
});
const createUnprovenFinding = (day, { since, until }) => createFinding("unproven", day, "", `${since}\n${until}`);

/** Step 3. */
function openSeal({ sink, nowMs }, { key, firstDay, retiredKeys }, day) {
  const keys = [key, ...retiredKeys.filter(({ lastDay }) => lastDay && day <= lastDay).map((retired) => retired.key)];
  const seal = openDocument(sink.get(`seals/${day}.note`), "seal", keys);
  const { since, until } = getWindow(day, firstDay);
  const isValid =
    seal?.day === day &&
    seal.firstDay === firstDay &&
    seal.since === since &&
    seal.until === until &&
    Date.parse(until) <= nowMs &&
    seal.digest === computeDayDigest(seal.parts.map(({ digest }) => digest));
  return isValid ? seal : null;
}

/** Steps 2 and 4: the finding on a day's seal, if there is one. */
function checkSeal(log, state, day, seal) {
  const bytes = log.sink.get(`seals/${day}.note`);
  const head = state.report?.head;
  const parent = openSeal(log, state, addDays(day, -1))?.hash;
  if (seal && (parent ?? seal.prev) === seal.prev && (day !== head?.day || seal.hash === head.seal)) return [];
  return [bytes ? createFinding("broken", day, "", hashData(bytes)) : createFinding("missing", day, "", "")];
}

/** The page's "Amendments": the part that `lines` are compared with, and the amendments that lead to it. */
function applyAmendments({ isCopy }, { amendments, report }, { day, index, part, lines }) {
  const versions = [{ part, followed: [] }];
  for (const amendment of amendments) {
    const { part: before, followed } = versions.at(-1);
    if (amendment.day === day && amendment.part === index && amendment.from === before.digest)
      versions.push({ part: amendment.parts[0], followed: [...followed, amendment] });
  }
  const isInProgress = ({ erasure }) => {
    const from = report?.erasures?.[erasure?.order];
    return erasure && from !== null && day >= (from ?? "");
  };
  const latest = versions.at(-1);
  const isAllowedVersion = ({ followed }) => isCopy || latest.followed.slice(followed.length).every(isInProgress);
  return versions.findLast((one) => isAllowedVersion(one) && one.part.digest === hashData(lines.join(""))) ?? latest;
}

/** How `lines` differ from a sealed part's, beyond the rows that its amendments name as erased. */
function checkErasures({ sink }, { day, index, part, lines }, followed) {
  const found = (kind, rows) => [createFinding(kind, day, index, `erasure ${hashData(lines.join(""))}`, rows)];
  const [sealed, now] = [readFingerprints(sink, day, part), lines.map(computeFingerprint)];
  if (!sealed) return found("unnamed");
  const erased = followed.flatMap(({ erasure }) => erasure.rows.map(({ id }) => id));
  const missing = subtractItems(sealed, now).filter((fingerprint) => !erased.includes(getFingerprintId(fingerprint)));
  const differing = [...new Set([...missing, ...subtractItems(now, sealed)].map(getFingerprintId))];
  return differing.length > 0 ? found("altered", differing) : [];
}

/** Steps 5 to 7, and the timestamps. */
function checkSealedDay(log, state, day, seal) {
  const replacement = state.amendments.find((amendment) => amendment.day === day && amendment.part === null);
  const sealed = seal ?? { ...getWindow(day, state.firstDay), parts: replacement?.parts ?? [] };
  const isExpired = !log.isCopy && day < (state.report?.expiredBefore ?? "");
  const findings = isExpired ? [] : (seal?.unproven ?? []).map((period) => createUnprovenFinding(day, period));
  for (const [index, part] of sealed.parts.entries()) {
    const segment = { day, index, part, lines: selectPartLines(log.rows, sealed, index) };
    const { part: expected, followed } = applyAmendments(log, state, segment);
    const found = checkPart(log, day, index, expected, segment.lines);
    const accepted = followed
      .flatMap((amendment) => amendment.findings)
      .map(({ id, kind, rows }) => ({ id, kind, rows: rows.map((row) => row.id), isAccepted: true }));
    if (isExpired) findings.push(...found.filter(({ kind }) => kind !== "deleted" && segment.lines.length > 0));
    else if (found.length + accepted.length > 0) findings.push(...accepted, ...found);
    else if (log.caFile && followed.length > 0) findings.push(...checkErasures(log, segment, followed));
  }
  if (log.caFile && seal) {
    const [first, next] = [state.firstDay, addDays(day, 1)].map((other) => openSeal(log, state, other));
    if (isUnstamped(log, seal, { first, next })) findings.push(createFinding("unstamped", day, "", seal.hash));
  }
  return {
    findings,
    defaultVerdict: isExpired ? "expired" : "intact",
    isCompared: !isExpired && sealed.parts.length > 0,
  };
}

function checkUnsealedDay(log, day, { spans, lost, foreign }) {
  const parts = spans
    .filter(({ since }) => since.startsWith(day))
    .flatMap((span) => span.parts.map((part, index) => ({ part, lines: selectPartLines(log.rows, span, index) })));
  const findings = [
    ...parts.flatMap(({ part, lines }, index) => checkPart(log, day, index, part, lines)),
    ...clipPeriodsToDay(day, lost).map((period) => createUnprovenFinding(day, period)),
    ...foreign
      .filter((name) => parseSince(name).startsWith(day))
      .map((name) => createFinding("foreign", day, "", name)),
  ];
  return { findings, defaultVerdict: "pending", isCompared: parts.length > 0 };
}

/** Step 8. */
function checkSink({ sink }, { report, foreign }) {
  const runs = Array.from({ length: report?.run ?? 0 }, (_, index) => index + 1);
  const lostRuns = runs.filter((run) => !sink.has(formatReportName(run)));
  const lostAmendments = (report?.amendments?.count ?? 0) - listNames(sink, /^amendments\/\d/).length;
  return [
    ...foreign.map((name) => createFinding("foreign", null, "", name)),
    ...(lostRuns.length > 0 ? [createFinding("report-missing", null, "", lostRuns.join())] : []),
    ...(lostAmendments > 0 ? [createFinding("object-missing", null, "", `amendments ${lostAmendments}`)] : []),
  ];
}

/**
 * `sink` and `copies` map each key to its bytes, and `exported` is the text of a canonical export of the whole log.
 * `isCopy` says that those rows are a mirror's. With `caFile`, timestamps are checked.
 */
export function verifyLog({ sink, copies = null, exported, key, nowMs, isCopy = false, caFile = null }) {
  const rows = splitLines(exported).map((line) => ({ line, key: getRowKey(line) }));
  const log = { sink, copies, rows, nowMs, isCopy, caFile };
  const state = findState(sink, key);
  const { head, acknowledged = [], findings: open = [] } = state.report ?? {};
  const sealedDays = listNames(sink, /^seals\/.{10}\.note$/).map((name) => name.slice(6, 16));
  const lastSealed = [head?.day ?? "", ...sealedDays].sort().at(-1);
  const [due, today] = [nowMs - 30 * HOUR_MS, nowMs].map((ms) => new Date(ms).toISOString().slice(0, 10));
  const checkpoints = copies
    ? readCheckpoints(log, state, addDays(lastSealed, 1))
    : { spans: [], lost: [], foreign: [] };

  const days = [];
  let isAnyCompared = false;
  for (let day = state.firstDay; day <= today; day = addDays(day, 1)) {
    const seal = openSeal(log, state, day);
    const sealFindings = day <= lastSealed || day <= due ? checkSeal(log, state, day, seal) : [];
    const { findings, defaultVerdict, isCompared } =
      day <= lastSealed ? checkSealedDay(log, state, day, seal) : checkUnsealedDay(log, day, checkpoints);
    isAnyCompared ||= isCompared;
    const verdict =
      sealFindings[0]?.kind ?? (findings.some(({ kind }) => kind !== "unstamped") ? "tampered" : defaultVerdict);
    days.push({ day, verdict, findings: [...sealFindings, ...findings] });
  }

  const others = checkSink(log, state);
  const isExcused = ({ id, isAccepted }) =>
    isAccepted || acknowledged.some((found) => (found.subject ?? found.id) === id);
  const ok =
    isAnyCompared &&
    [...days.flatMap(({ findings }) => findings), ...others].every(isExcused) &&
    open.every(({ day }) => day !== null);
  return { ok, days, others };
}
