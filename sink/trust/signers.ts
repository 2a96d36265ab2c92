import type { Signed } from "../documents/document.ts";
import type { Keyring } from "../documents/seal.ts";

/**
 * The one rule for trusting a report, a checkpoint or an amendment: the pinned key signed it, or
 * a trusted document names its hash. A retired key may have leaked, so its signature alone proves nothing.
 */
export const isTrusted = (
  document: Signed<unknown>,
  { current }: Keyring,
  attestedHashes: ReadonlySet<string | null | undefined>,
): boolean => document.signer === current || attestedHashes.has(document.hash);
