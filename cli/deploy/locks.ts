import { CHECKPOINTS_PREFIX, COPIES_PREFIX } from "../../sink/documents/object-keys.ts";
import { DAY_MS } from "../../sink/encoding/days.ts";
import type { BucketKind } from "./installation.ts";

export interface LockRule {
  id: string;
  enabled: boolean;
  prefix?: string;
  condition: { type: string; maxAgeSeconds?: number; date?: string };
}

export interface Lock {
  prefix: string;
  /** Null means indefinitely. */
  days: number | null;
  /** Describes the scope and duration of the lock, for messages. */
  describe(bucket: string): string;
}

/** Checkpoints get no lifecycle rule, because one would also expire those of a day that is not sealed yet. */
export const LOCKS: Record<BucketKind, Lock> = {
  sink: { prefix: "", days: null, describe: (bucket) => `every object in ${bucket} indefinitely` },
  copies: { prefix: CHECKPOINTS_PREFIX, days: 7, describe: (bucket) => `the checkpoints in ${bucket} for 7 days` },
};

/** The prefix must match exactly, because a wider rule on the copies bucket blocks erasure and must be removed. */
export function isLocked(kind: BucketKind, rules: LockRule[] | null): boolean {
  const { prefix, days } = LOCKS[kind];
  const isLongEnough = ({ type, maxAgeSeconds = 0 }: LockRule["condition"]): boolean =>
    type === "Indefinite" || (days !== null && maxAgeSeconds * 1000 >= days * DAY_MS);
  return rules?.some((rule) => rule.enabled && (rule.prefix ?? "") === prefix && isLongEnough(rule.condition)) ?? false;
}

/** Returns an active rule that would prevent retention and erasure from deleting a row's copy. */
export const findRuleOnCopiedRows = (rules: LockRule[] | null): LockRule | undefined =>
  rules?.find(({ enabled, prefix, condition: { date } }) => {
    const isExpired = date !== undefined && Date.parse(date) < Date.now();
    return enabled && !isExpired && (COPIES_PREFIX.startsWith(prefix ?? "") || prefix?.startsWith(COPIES_PREFIX));
  });
