import { createFinding, type Finding } from "../documents/finding.ts";
import {
  AMENDMENTS_PREFIX,
  formatAmendmentListKey,
  isAmendmentListKey,
  parseAmendmentKey,
} from "../documents/object-keys.ts";
import { fromUtf8 } from "../encoding/bytes.ts";
import type { Day } from "../encoding/days.ts";
import { hashBytes } from "../encoding/hash.ts";
import { formatQuantity } from "../encoding/quantities.ts";
import { readObjects } from "../storage/reader.ts";
import { listAmendmentKeys, readAmendments } from "../trust/amendments.ts";
import { type Chain, isPastDay } from "../trust/chain.ts";
import { getObjects, type ObjectKind, readByHash } from "./object-kind.ts";

const parseDay = (key: string): Day | null => parseAmendmentKey(key)?.day ?? null;

/** Amendments, and the lists by which a new key attests those of the key that it retires. */
export const amendmentKind: ObjectKind = {
  prefixes: [AMENDMENTS_PREFIX],
  isValidKey: (key, chain) => isPastDay(chain, parseDay(key)) || isAmendmentListKey(key),
  parseDay,

  async checkObjects({ chain, days, newKeys }) {
    const isNew = (key: string): boolean => newKeys?.has(key) ?? true;
    const invalidKeys: string[] = [];
    for await (const { key, amendment } of readAmendments(chain, listAmendmentKeys(chain, days).filter(isNew)))
      if (!amendment) invalidKeys.push(key);
    // A run that crashed or lost a race leaves a valid list that no key names.
    const listKeys = [...chain.objects.keys()].filter((key) => isAmendmentListKey(key) && isNew(key));
    for await (const [key, bytes] of readObjects(chain.sink, listKeys)) {
      const isList = bytes && /^[0-9a-f\n]+$/.test(fromUtf8(bytes));
      if (!isList || formatAmendmentListKey(await hashBytes(bytes)) !== key) invalidKeys.push(key);
    }
    return { foreign: getObjects(chain, invalidKeys), findings: findMissingAmendments(chain) };
  },

  async *readForMirror(scope) {
    const { chain, lacksKey } = scope;
    const listHashes = chain.keyring.retired.flatMap(({ amendments }) => amendments ?? []);
    const hashesByKey = new Map(listHashes.map((hash) => [formatAmendmentListKey(hash), hash]));
    yield* readByHash(scope, hashesByKey, { counter: "amendments", problem: "damaged" });
    for await (const { key, bytes, amendment } of readAmendments(chain, listAmendmentKeys(chain).filter(lacksKey)))
      yield amendment ? { key, bytes, counter: "amendments" } : { key, problem: "foreign" };
  },
};

function findMissingAmendments(chain: Chain): Finding[] {
  const missingCount = (chain.report?.body.amendments.count ?? 0) - listAmendmentKeys(chain).length;
  if (missingCount <= 0) return [];
  const message = `The sink has lost ${formatQuantity(missingCount, "amendment")}.`;
  return [createFinding({ kind: "object-missing", day: null, message, evidence: `amendments ${missingCount}` })];
}
