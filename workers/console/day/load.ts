import { formatSealKey } from "../../../sink/documents/object-keys.ts";
import { addDays } from "../../../sink/encoding/days.ts";
import type { AuditClient, DayVerdict, VerifyPage, WitnessDay, WitnessStatus } from "../../client/client.ts";
import { deduplicateFindings } from "../findings.ts";
import { getStatusVersion } from "../load.ts";

/** The result of /api/verify for one day. It includes the before and after values of changed rows. */
export interface Comparison extends Pick<VerifyPage, "verdict" | "otherFindings"> {
  day: DayVerdict;
}

export interface DayData {
  witness: WitnessStatus;
  reportedDay: WitnessDay | undefined;
  previousDay: WitnessDay | undefined;
  sealBytes: Uint8Array | null;
  /** The result of "Verify now". It is discarded when `getStatusVersion` no longer returns `statusVersion`. */
  verified?: { comparison: Comparison; statusVersion: string } | undefined;
}

export async function loadDay(client: AuditClient, day: string, verified: DayData["verified"]): Promise<DayData> {
  // Each day is its own window, so that a row that was moved into it from the day before is listed under it.
  const fetchDay = async (since: string): Promise<WitnessDay | undefined> =>
    (await Array.fromAsync(client.witnessDays({ since, until: addDays(since, 1) })))[0];
  const [witness, reportedDay, previousDay, sealBytes] = await Promise.all([
    client.witness(),
    fetchDay(day),
    fetchDay(addDays(day, -1)),
    client.sinkObject(formatSealKey(day)),
  ]);
  const isCurrent = verified?.statusVersion === getStatusVersion(witness);
  return {
    witness,
    reportedDay,
    previousDay,
    sealBytes,
    verified: isCurrent ? verified : undefined,
  };
}

/** Merges the pages of /api/verify, because a large day's findings span several requests. */
export async function compareDay(client: AuditClient, day: string): Promise<Comparison> {
  const pages = await Array.fromAsync(client.verify({ since: day, until: addDays(day, 1) }));
  const dayResults = pages.flatMap(({ days }) => days);
  const [lastPage, finalResult] = [pages.at(-1), dayResults.find(({ partial }) => !partial)];
  if (!lastPage || !finalResult) throw new Error(`The server returned no verdict for ${day}.`);
  return {
    day: { ...finalResult, findings: deduplicateFindings(dayResults.flatMap(({ findings }) => findings)) },
    verdict: lastPage.verdict,
    otherFindings: deduplicateFindings(pages.flatMap(({ otherFindings }) => otherFindings)),
  };
}

/** Runs the witness's check first, so that findings are signed, trigger alerts and appear in every tab. */
export async function verifyDay(client: AuditClient, day: string): Promise<DayData["verified"]> {
  await client.check({ day });
  const statusVersion = getStatusVersion(await client.witness());
  return { comparison: await compareDay(client, day), statusVersion };
}
