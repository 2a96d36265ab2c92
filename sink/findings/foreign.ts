import { createFinding, type Finding } from "../documents/finding.ts";
import type { Day } from "../encoding/days.ts";
import type { SinkObject } from "../storage/reader.ts";

interface ForeignOptions {
  /** The subject of the message. */
  bucketName?: string;
  day?: Day | null;
  /** A mirror's file times are not R2's, so they are left out of the id. */
  isMirror?: boolean | undefined;
}

/**
 * The id includes the upload time, so an acknowledgement does not cover a later write to the same key.
 * The key is untrusted text, so the message quotes it.
 */
export function createForeignFinding(
  { key, size, uploaded }: SinkObject,
  { bucketName = "The sink", day = null, isMirror }: ForeignOptions,
): Finding {
  const message = `${bucketName} holds ${JSON.stringify(key)}, which the witness did not write.`;
  const content = isMirror ? undefined : `${size} ${uploaded}`;
  return createFinding({ kind: "foreign", day, message, evidence: key, content });
}
