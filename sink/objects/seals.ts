import { formatSealKey, parseSealKey, SEALS_PREFIX } from "../documents/object-keys.ts";
import { isBacklogFinding } from "../trust/seals.ts";
import { type ObjectKind, readByHash } from "./object-kind.ts";

export const sealKind: ObjectKind = {
  prefixes: [SEALS_PREFIX],
  isValidKey: (key) => parseSealKey(key) !== null,
  parseDay: parseSealKey,

  checkDays: async ({ tip }, plans) => ({
    findings: plans.flatMap(({ finding }) => (finding && !isBacklogFinding(finding, tip) ? finding : [])),
  }),

  readForMirror(scope) {
    const hashesByKey = new Map(scope.seals.map(({ body, hash }) => [formatSealKey(body.day), hash]));
    return readByHash(scope, hashesByKey, { counter: "seals", problem: "changed" });
  },
};
