import { gunzipSync } from "node:zlib";
import { parseNoteBody } from "../harness/log.ts";

// Helpers that read the stored rows, checkpoints and copies.

export const toTimestamp = (date, time) => `${date}T${time.padEnd(8, ":00")}.000Z`;

/** Returns the canonical lines of the rows before `until`, by plain SQL, without the log's own rows. */
export const readCanonicalLines = async (log, until = "~") =>
  (await log.runSql("SELECT * FROM audit_log WHERE at < ? AND action NOT GLOB 'audit.*' ORDER BY at, id", until))
    .map((row) => `${JSON.stringify(Object.values(row))}\n`)
    .join("");

export const readCheckpoints = async (log) =>
  Promise.all(
    (await log.copies.list("checkpoints/")).reverse().map(async (key) => parseNoteBody(await log.copies.get(key))),
  );

export const readCopiedLines = async (log, prefix = "rows/") =>
  (await Promise.all((await log.copies.list(prefix)).filter((key) => key.endsWith(".gz")).map(log.copies.get)))
    .map((bytes) => gunzipSync(bytes).toString())
    .join("");

/** Returns the rows that `findings` name, in the format of POST /api/repair. */
export const toRepairRequests = (findings) =>
  findings.flatMap(({ day, part, rows }) => rows.map(({ id }) => ({ day, part, id })));
