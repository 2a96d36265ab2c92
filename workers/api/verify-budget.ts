import { pairMovesAcross } from "../../sink/findings/moves.ts";
import type { RowSource } from "../../sink/segments/row-source.ts";
import type { Usage } from "../../sink/verify/check-segments.ts";
import { pairMovesInWindow } from "../../sink/verify/counterparts.ts";
import { MeteredDatabase } from "../audit/database.ts";
import { createDatabaseSource } from "../audit/query/row-source.ts";
import type { ReadScope } from "../audit/read-scope.ts";
import type { ApiEnv } from "./env.ts";
import { WitnessCallLimitError, type WitnessClient } from "./sink.ts";

/** A request starts no more work once it reaches one of these. Each leaves room for the work in flight. */
const REQUEST_LIMITS = {
  bytes: 128 * 1024 * 1024,
  namedRows: 50_000,
  valueBytes: 4_000_000,
  queries: 500,
  witnessCalls: 18,
};

export interface MeteredSource {
  source: RowSource;
  shouldStop(usage: Usage): boolean;
}

/** Returns the live rows, and a function that says whether the request that checks them has used its budget. */
export function createMeteredSource(env: ApiEnv, scope: ReadScope, witness: WitnessClient): MeteredSource {
  let queries = 0;
  return {
    source: createDatabaseSource(new MeteredDatabase(env.DB, () => queries++), scope),
    shouldStop(usage) {
      const used = { ...usage, queries, witnessCalls: witness.calls };
      return Object.entries(REQUEST_LIMITS).some(([name, limit]) => used[name as keyof typeof used] >= limit);
    },
  };
}

/** `pairMovesInWindow`, which falls back to the findings of `days` alone if the request has no witness calls left. */
export const pairMovesWithinCallLimit: typeof pairMovesInWindow = (chain, source, scope, options) =>
  pairMovesInWindow(chain, source, scope, options).catch((error) => {
    if (error instanceof WitnessCallLimitError) return pairMovesAcross(scope.days);
    throw error;
  });
