import { type Authorities, hasTrustedPath } from "./authorities.ts";
import { parseReply, type Timestamp } from "./reply.ts";
import { findSigner } from "./signer.ts";

/** The message for each error code, to be prefixed with "The timestamp". */
export const TIMESTAMP_ERRORS = {
  malformed: "is not an RFC 3161 reply for a SHA-256",
  "not-granted": "was rejected by the authority",
  "wrong-certificate": "does not contain the certificate that its signature names",
  "bad-signature": "has an invalid signature",
  "not-for-timestamps": "is signed with a certificate that is not for time-stamping",
  untrusted: "has no chain to a trusted authority that was valid at the stamped time",
} as const;
export type TimestampErrorCode = keyof typeof TIMESTAMP_ERRORS;

/** Returns the timestamp if one of `authorities` attests it. The caller must compare its hash with the expected one. */
export async function verifyTimestamp(
  bytes: Uint8Array,
  authorities: Authorities,
): Promise<Timestamp | { errorCode: TimestampErrorCode }> {
  const reply = parseReply(bytes);
  if (typeof reply === "string") return { errorCode: reply };
  const signer = await findSigner(reply);
  if (typeof signer === "string") return { errorCode: signer };
  const pathOptions = { intermediates: reply.certificates, authorities, time: new Date(reply.stamp.time) };
  return (await hasTrustedPath(signer, pathOptions)) ? reply.stamp : { errorCode: "untrusted" };
}
