import { createHash } from "node:crypto";
import { expect } from "vitest";
import { signDocument } from "../../sink/documents/document.ts";
import { parseSigningKey } from "../../sink/encoding/keys.ts";
import { addDays } from "../harness/days.ts";
import { parseNoteBody } from "../harness/log.ts";

// Helpers that read and modify the stores directly, and that summarize verification results.

export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
export const getSealKey = (date) => `seals/${date}.note`;
/** Returns the id that `seedDays` gives a row. */
export const getRowId = (date, index) => `${date}-${String(index).padStart(7, "0")}`;
export const getWindowThrough = (date) => ({ until: addDays(date) });
export const getDayWindow = (date) => ({ since: date, until: addDays(date) });

export const listVerdicts = ({ days }) => days.map(({ verdict }) => verdict);
export const listNamedRows = (findings) =>
  findings.flatMap(({ kind, rows }) => rows.map(({ id }) => `${kind} ${id}`)).sort();
export const listKinds = (findings) => findings.map(({ kind }) => kind);
export const readNoticeCodes = async (log) => (await log.readReport()).notices.map(({ code }) => code);
export const fetchWitnessDays = async (log, window) => {
  const days = [];
  for await (const day of log.owner.witnessDays(window)) days.push(day);
  return { days };
};

/** Returns SQL for `count` repetitions of the character `code`. D1's printf is limited to 100,000. */
export const buildRepeatSql = (count, code) => `replace(hex(zeroblob(${count / 2})), '0', char(${code}))`;

export const alterRow = (log, id, actor = "eve") =>
  log.runSql("UPDATE audit_log SET actor = ? WHERE id = ?", actor, id);
export const deleteRow = (log, id) => log.runSql("DELETE FROM audit_log WHERE id = ?", id);
export const countRowsOn = async (log, date) =>
  (await log.runSql("SELECT count(*) AS n FROM audit_log WHERE at >= ? AND at < ?", date, addDays(date)))[0].n;

export const acknowledgeFindings = (log, ...ids) =>
  log.configureWitness({
    WITNESS_ACKNOWLEDGED: JSON.stringify(ids.map((id) => ({ id, by: "ops", reason: "explained" }))),
  });

/** Returns the note at `key` with `changes` applied, validly signed by `privateKey`. */
export async function resignNote(log, key, changes, privateKey = log.key.privateKey) {
  return signDocument({ ...parseNoteBody(await log.sink.get(key)), ...changes }, await parseSigningKey(privateKey));
}

/** Returns a function that restores the current rows. */
export async function snapshotRows(log) {
  await log.runSql("DROP TABLE IF EXISTS kept; CREATE TABLE kept AS SELECT * FROM audit_log");
  return () => log.runSql("DELETE FROM audit_log; INSERT INTO audit_log SELECT * FROM kept");
}

/** Returns a function that restores the current objects of both buckets. */
export async function snapshotBuckets(log) {
  const restoreFunctions = await Promise.all(
    [log.sink, log.copies].map(async (bucket) => {
      const snapshot = new Map(
        await Promise.all((await bucket.list()).map(async (key) => [key, await bucket.get(key)])),
      );
      return async () => {
        await bucket.delete(...(await bucket.list()).filter((key) => !snapshot.has(key)));
        // An unchanged object keeps its upload time.
        await Promise.all(
          [...snapshot].map(async ([key, bytes]) => (await bucket.get(key))?.equals(bytes) || bucket.put(key, bytes)),
        );
      };
    }),
  );
  return () => Promise.all(restoreFunctions.map((restore) => restore()));
}

/** Runs `work`, and pauses its first D1 or R2 call that `matches` while `concurrentWork` runs. Returns both results. */
export async function interleaveAtCall(log, matches, concurrentWork, work) {
  let concurrentResult = null;
  await log.interceptCalls(async (call) => {
    if (concurrentResult || !matches(call)) return;
    concurrentResult = concurrentWork();
    await concurrentResult.catch(() => {});
  });
  const result = await work();
  await log.interceptCalls(null);
  expect(concurrentResult, "No call satisfied `matches`.").not.toBeNull();
  return [result, await concurrentResult];
}

export const isPut = (prefix) => (call) => call.op === "put" && call.key.startsWith(prefix);

/** Asserts, without product code, that each seal and each report has the hash of the previous one as `prev`. */
export async function expectOneChain(log, first, last) {
  const seals = await log.sink.list("seals/");
  expect([seals[0], seals.at(-1)]).toEqual([getSealKey(first), getSealKey(last)]);
  for (const keys of [seals, (await log.sink.list("runs/")).reverse()]) {
    const notes = await Promise.all(keys.map(log.sink.get));
    expect(notes.map((note) => parseNoteBody(note).prev)).toEqual([null, ...notes.slice(0, -1).map(sha256)]);
  }
}

/** Simulates the arrival of `futureDay` by moving its rows, and the last report's findings, to `pastDay`. */
export async function backdateFutureDay(log, futureDay, pastDay) {
  await log.runSql("UPDATE audit_log SET at = replace(at, ?, ?)", futureDay, pastDay);
  const [key] = await log.sink.list("runs/");
  const findings = JSON.stringify((await log.readReport()).findings).replaceAll(futureDay, pastDay);
  await log.sink.put(key, await resignNote(log, key, { findings: JSON.parse(findings) }));
}
