import { type Finding, isOpen } from "../documents/finding.ts";
import { addDays, type Day, listDays, minTime } from "../encoding/days.ts";
import { batchDays } from "../segments/day-plan.ts";
import type { Chain } from "../trust/chain.ts";
import { checkSeals } from "../trust/seals.ts";

// A retired key may have leaked, and its holder could sign a whole false period. Only the links from that
// period to a seal of the pinned key show that it is the true one.

/** Returns the last day that a retired key sealed, if any did. */
export const getLastRetiredDay = ({ keyring }: Chain): Day | null =>
  keyring.retired.findLast(({ lastDay }) => lastDay !== null)?.lastDay ?? null;

/** Returns the days whose seals link a period that ends on `lastDay` to the pinned key. */
export function listDaysToPinnedKey(chain: Chain, lastDay: Day | undefined): Day[] {
  const { tip } = chain;
  const lastRetiredDay = getLastRetiredDay(chain);
  if (!lastDay || !lastRetiredDay || !tip) return [];
  return listDays(addDays(lastDay, 1), minTime(addDays(lastRetiredDay, 1), tip.day));
}

/** Returns the open findings on the seals of `days`, which come from `listDaysToPinnedKey`. */
export async function findChainBreaks(chain: Chain, days: Day[]): Promise<Finding[]> {
  const reason = "A retired key signed the period, and this link should tie it to the pinned key.";
  const breaks: Finding[] = [];
  for (const batch of batchDays(days)) {
    for (const { finding } of await checkSeals(chain, batch))
      if (finding && isOpen(finding)) breaks.push({ ...finding, message: `${finding.message} ${reason}` });
  }
  return breaks;
}
