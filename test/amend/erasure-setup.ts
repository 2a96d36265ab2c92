import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { LAST } from "../commands/command-setup.ts";
import { addDays } from "../harness/days.ts";
import { getWindowThrough } from "../witness/direct-access.ts";

// Helpers for the tests of amendments.

export const NAME = "zelda@example.test";
export const FIRST = addDays(LAST, -1);
export const BEFORE_TODAY = { until: `${addDays(LAST)}T00:00:00.000Z` };

export const createErasureRequest = (filters, changes = {}) => ({
  id: `era_${randomBytes(16).toString("hex")}`,
  by: "dpo",
  reason: "ticket 41",
  filters,
  since: null,
  until: new Date().toISOString(),
  ...changes,
});

export const submitErasureRequests = (log, ...requests) =>
  log.configureWitness({ WITNESS_ERASURES: JSON.stringify(requests) });

export const acknowledgeAs = (log, ...entries) =>
  log.configureWitness({
    WITNESS_ACKNOWLEDGED: JSON.stringify(entries.map(([id, by]) => ({ id, by, reason: `${by}'s reason` }))),
  });

/** Seeds four rows per day. The actor of the second is NAME. */
export async function seedDaysWithName(log, first, days) {
  await log.seedDays(first, 4, { days });
  await log.runSql("UPDATE audit_log SET actor = ? WHERE id LIKE '%-0000001'", NAME);
}

export const runHourlyAfter = (log, date, time = "04:30:00") => log.fireCron("hourly", `${addDays(date)}T${time}Z`);

/** Returns every row id, object key and log line whose content includes `text`. Copies are decompressed. */
export async function findLocationsOf(log, text) {
  const rows = await log.runSql("SELECT id FROM audit_log WHERE instr(concat(actor, action, target, detail), ?)", text);
  const locations = [...rows.map(({ id }) => id), ...log.logLines.filter((line) => line.includes(text))];
  for (const bucket of [log.sink, log.copies]) {
    const keys = await bucket.list();
    for (const [index, bytes] of (await Promise.all(keys.map(bucket.get))).entries())
      if ((keys[index].endsWith(".gz") ? gunzipSync(bytes) : bytes).includes(text)) locations.push(keys[index]);
  }
  return locations;
}

/** Seals two days, and submits an erasure request for the next run. Returns the request. */
export async function sealAndRequestErasure(log, changes = BEFORE_TODAY) {
  await seedDaysWithName(log, FIRST, 2);
  await log.sealThrough(LAST);
  const request = createErasureRequest({ actor: NAME }, changes);
  await submitErasureRequests(log, request);
  return request;
}

export async function expectErased(log, erased = [1, 1]) {
  const result = await log.verifyWindow(getWindowThrough(LAST));
  expect(result).toMatchObject({ ok: true, days: erased.map((count) => ({ verdict: "intact", erased: count })) });
  expect(await log.owner.witness()).toMatchObject({ findings: [], erasing: [] });
  expect(await findLocationsOf(log, NAME)).toEqual([]);
}
