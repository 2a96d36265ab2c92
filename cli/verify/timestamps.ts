import { readFileSync } from "node:fs";
import type { Signed } from "../../sink/documents/document.ts";
import { createFinding, type Finding } from "../../sink/documents/finding.ts";
import { formatTimestampKey, TIMESTAMPS_PREFIX } from "../../sink/documents/object-keys.ts";
import { isBackfilled, type Seal } from "../../sink/documents/seal.ts";
import { addDays, DAY_MS, type Day, formatTime, getDayEnd } from "../../sink/encoding/days.ts";
import { readObject, withReadAhead } from "../../sink/storage/reader.ts";
import { AuthoritiesError, parseAuthorities } from "../../sink/timestamps/authorities.ts";
import { TIMESTAMP_ERRORS, verifyTimestamp } from "../../sink/timestamps/verify.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { checkSeals } from "../../sink/trust/seals.ts";
import { CliError } from "../errors.ts";

const WITHIN_MS = 2 * DAY_MS;
const OTHER_SEAL = "is for another seal";

export interface Timestamps {
  /** Days that a timestamp shows to have existed in time, and days that were sealed from history and cannot be. */
  readonly counts: { stamped: number; backfilled: number };
  /** Returns a finding unless a timestamp shows that `seal` existed in time. */
  checkSeal(seal: Signed<Seal>): Promise<Finding | null>;
}

/** `path` is a file of the authorities' certificates. */
export function openTimestamps(path: string, chain: Chain): Timestamps {
  const authorities = readAuthorities(path);
  const sink = withReadAhead(
    chain.sink,
    [...chain.objects.keys()].filter((key) => key.startsWith(TIMESTAMPS_PREFIX)),
  );
  const counts = { stamped: 0, backfilled: 0 };

  let startedOn: Promise<Day> | undefined;

  /** Whoever rewrites some days could call them backfilled, so the chain's first seal says which are. */
  async function isFromHistory(seal: Seal): Promise<boolean> {
    if (!isBackfilled(seal)) return false;
    startedOn ??= checkSeals(chain, [seal.firstDay]).then(([first]) => (first?.seal?.body ?? seal).witnessSince);
    return seal.day < (await startedOn);
  }

  /** Returns what is wrong with the timestamp on a seal, as evidence for `day`. Null if it is valid. */
  async function findProblem({ body, hash }: Signed<Seal>, day: Day): Promise<string | null> {
    const key = formatTimestampKey(body.day);
    const bytes = chain.objects.has(key) ? await readObject(sink, key) : null;
    if (!bytes) return "is not there";
    const stamp = await verifyTimestamp(bytes, authorities);
    if ("errorCode" in stamp) return TIMESTAMP_ERRORS[stamp.errorCode];
    if (stamp.hash !== hash) return OTHER_SEAL;
    return stamp.time <= formatTime(Date.parse(getDayEnd(day)) + WITHIN_MS) ? null : `is as late as ${stamp.time}`;
  }

  return {
    counts,
    async checkSeal(seal) {
      const { day } = seal.body;
      const problem = await findProblem(seal, day);
      if (problem !== OTHER_SEAL && (await isFromHistory(seal.body))) {
        counts.backfilled++;
        return null;
      }
      // The next day's seal names this one. Any later seal is made too late to count.
      const next = problem && (await checkSeals(chain, [addDays(day, 1)]))[0]?.seal;
      if (!problem || (next && next.body.prev === seal.hash && !(await findProblem(next, day)))) {
        counts.stamped++;
        return null;
      }
      const message = `No timestamp shows that this seal existed within 48 hours of the day's end. Its own ${problem}.`;
      return createFinding({ kind: "unstamped", day, message, evidence: seal.hash });
    },
  };
}

function readAuthorities(path: string): ReturnType<typeof parseAuthorities> {
  try {
    return parseAuthorities(readFileSync(path, "utf8"));
  } catch (error) {
    throw error instanceof AuthoritiesError ? new CliError(`${path} ${error.message}`) : error;
  }
}
