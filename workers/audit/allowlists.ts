// The exceptions to the two invariants. The checks in test/invariants read these lists, and fail on
// an entry that no longer matches anything.

export interface Exception {
  file: string;
  /** The function or method that contains the call. */
  within: string;
  reason: string;
}

/** I1: writes to D1 or R2 that do not go through `CommitService`. */
export const UNCOMMITTED_WRITES: readonly Exception[] = [
  {
    file: "sink/storage/bucket.ts",
    within: "create",
    reason:
      "R2 cannot join a D1 batch, and the sink must not depend on the table that it witnesses. " +
      "The put is create-only, so it changes nothing that exists, and each run's signed report is its record.",
  },
  {
    file: "sink/storage/bucket.ts",
    within: "remove",
    reason:
      "The copies bucket must drop the rows that retention and erasure delete from D1, which have their own " +
      "audit rows. Its objects are trusted only if they match a signature, so a deletion cannot forge anything.",
  },
];

/** I7: reads of the log that take no `ReadScope`. The witness needs none: an owner's scope hides nothing. */
export const SYSTEM_READERS: readonly Exception[] = [];
