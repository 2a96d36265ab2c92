import { formatStartMarkerKey, START_MARKERS_PREFIX } from "../documents/object-keys.ts";
import { listVerifierKeys } from "../documents/seal.ts";
import type { ObjectKind } from "./object-kind.ts";

export const startMarkerKind: ObjectKind = {
  prefixes: [START_MARKERS_PREFIX],
  // A mirror has no checkpoints, so it needs no marker to show that they are missing.
  isUnlisted: true,
  isValidKey: (key, { keyring }) => listVerifierKeys(keyring).some(({ id }) => formatStartMarkerKey(id) === key),
};
