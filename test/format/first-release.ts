import { resolve } from "node:path";
import keys from "../fixtures/format-1/keys.json";
import { getMarchDay, loadFixture } from "./frozen.ts";
import { computeFingerprint, hashData, splitLines } from "./reference/rows.ts";

export const FIRST_RELEASE = resolve("test/fixtures/format-1");

export const loadFirstRelease = (log) => loadFixture(log, FIRST_RELEASE, { WITNESS_KEY: keys.privateKey });

export const exportRows = async (log, window = {}) =>
  (await log.sendRequest(`/api/audit/export?${new URLSearchParams({ format: "canonical", ...window })}`)).text();

/** Recomputes the fingerprints that the fixture omits because of their size. */
export async function restoreLargeFingerprints(log) {
  const lines = splitLines(await exportRows(log, { since: getMarchDay(4), until: getMarchDay(5) })).slice(0, 10_000);
  const fingerprints = lines.map(computeFingerprint).join("");
  await log.sink.put(`fingerprints/${getMarchDay(4)}/${hashData(fingerprints)}`, fingerprints);
}
