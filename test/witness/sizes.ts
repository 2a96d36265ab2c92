import { createHash } from "node:crypto";
import { expect } from "vitest";
import { addDays } from "../harness/days.ts";
import { getDayWindow } from "./direct-access.ts";

// Helpers for budgets.e2e.ts and sizes.e2e.ts.

/** Returns the digest of each 10,000 rows of `date`, using only plain SQL and node:crypto. */
export async function computePlainDigests(log, date, rowsPerQuery = 10_000) {
  const hashes = [];
  for (let count = 0, after = [date, ""]; ;) {
    const rows = await log.runSql(
      `SELECT id, at, actor, action, folder, target, occurred_at, via, detail FROM audit_log
       WHERE (at, id) > (?, ?) AND at < ? ORDER BY at, id LIMIT ${rowsPerQuery}`,
      ...after,
      addDays(date),
    );
    if (rows.length === 0) return hashes.map((hash) => hash.digest("hex"));
    for (const row of rows) {
      if (count++ % 10_000 === 0) hashes.push(createHash("sha256"));
      hashes.at(-1).update(`${JSON.stringify(Object.values(row))}\n`);
    }
    after = [rows.at(-1).at, rows.at(-1).id];
  }
}

/** Returns the successive digests that the API gives an owner for `date`. */
export async function fetchOwnerDigests(log, date) {
  const values = [];
  for (let digestAfter: string | undefined; digestAfter !== null;) {
    const { digest } = await log.owner.page({ ...getDayWindow(date), limit: 1, digest: true, digestAfter });
    values.push(digest.value);
    digestAfter = digest.next;
  }
  return values;
}

/** Repeats the daily run until `date` is sealed, and returns the run count. Each run must succeed and make progress. */
export async function runUntilSealed(log, date) {
  for (let runs = 1, previousProgress = ""; ; runs++) {
    expect(await log.runDailyAfter(date)).toBeNull();
    const { head, unfinished, notices } = await log.readReport();
    const codes = notices.map(({ code }) => code);
    if (head?.day === date) return runs;
    expect(codes).toContain("overdue");
    const progress = `${head?.day ?? ""} ${String(unfinished?.parts.length ?? 0).padStart(6)}`;
    expect(progress > previousProgress, `${progress} after ${previousProgress}`).toBe(true);
    previousProgress = progress;
  }
}
