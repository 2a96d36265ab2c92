import { fromBER } from "asn1js";
import {
  Certificate,
  id_ContentType_SignedData,
  id_eContentType_TSTInfo,
  id_sha256,
  PKIStatus,
  SignedData,
  type SignerInfo,
  TimeStampResp,
  TSTInfo,
} from "pkijs";
import { tryOrNull } from "../encoding/bytes.ts";

// Parses an RFC 3161 TimeStampResp. This directory depends on pkijs, which is large, so import it dynamically.

/** A public authority's reply is about 6 KB, with three certificates. */
export const REPLY_MAX_BYTES = 65_536;
const MAX_CERTIFICATES = 16;

export interface Timestamp {
  /** The SHA-256 that was stamped, in lower-case hex. */
  hash: string;
  /** The time that the authority attests, in the format of `toISOString`. */
  time: string;
}

/** A granted reply, parsed but not verified. */
export interface Reply {
  stamp: Timestamp;
  nonce: bigint | undefined;
  /** The encoded TSTInfo, which contains `stamp` and `nonce`. */
  content: Uint8Array;
  signerInfo: SignerInfo;
  certificates: Certificate[];
}

/** Returns the reply's unverified timestamp, or null unless it is a granted timestamp of a SHA-256. */
export function readTimestamp(bytes: Uint8Array): Timestamp | null {
  const reply = parseReply(bytes);
  return typeof reply === "string" ? null : reply.stamp;
}

export function parseReply(bytes: Uint8Array): Reply | "malformed" | "not-granted" {
  return (bytes.length <= REPLY_MAX_BYTES && tryOrNull(() => decodeReply(bytes))) || "malformed";
}

function decodeReply(bytes: Uint8Array): Reply | "not-granted" | null {
  const { offset, result } = fromBER(bytes);
  if (offset !== bytes.length) return null;
  const { status, timeStampToken } = new TimeStampResp({ schema: result });
  if (status.status !== PKIStatus.granted && status.status !== PKIStatus.grantedWithMods) return "not-granted";
  if (timeStampToken?.contentType !== id_ContentType_SignedData) return null;

  const { encapContentInfo, signerInfos, certificates = [] } = new SignedData({ schema: timeStampToken.content });
  const { eContentType, eContent } = encapContentInfo;
  const [signerInfo, ...otherSigners] = signerInfos;
  if (eContentType !== id_eContentType_TSTInfo || !eContent) return null;
  if (!signerInfo || otherSigners.length > 0 || certificates.length > MAX_CERTIFICATES) return null;

  const content = new Uint8Array(eContent.getValue());
  const { version, messageImprint, genTime, nonce } = TSTInfo.fromBER(content);
  const hash = messageImprint.hashedMessage.valueBlock.valueHexView;
  if (version !== 1 || messageImprint.hashAlgorithm.algorithmId !== id_sha256 || hash.length !== 32) return null;
  return {
    stamp: { hash: hash.toHex(), time: genTime.toISOString() },
    nonce: nonce?.toBigInt(),
    content,
    signerInfo,
    certificates: certificates.filter((certificate) => certificate instanceof Certificate),
  };
}
