import { Integer, Null, OctetString } from "asn1js";
import { AlgorithmIdentifier, id_sha256, MessageImprint, TimeStampReq } from "pkijs";
import { postOnce } from "../outbound/request.ts";
import { isUsableAt } from "./certificate.ts";
import { parseReply, REPLY_MAX_BYTES } from "./reply.ts";
import { findSigner } from "./signer.ts";
import { TIMESTAMP_ERRORS } from "./verify.ts";

const TIMEOUT_MS = 10_000;
const MAX_CLOCK_SKEW_MS = 10 * 60_000;

/** Its message is a complete sentence, and never includes the URL. */
export class TimestampError extends Error {}

export interface RequestOptions {
  /** The earliest time to accept, less `MAX_CLOCK_SKEW_MS`. Defaults to the current time. */
  sinceMs?: number;
  timeoutMs?: number;
}

/** Returns the authority's unmodified reply, after verifying everything except its certification path. */
export async function requestTimestamp(
  url: string,
  sha256Hex: string,
  { sinceMs = Date.now(), timeoutMs = TIMEOUT_MS }: RequestOptions = {},
): Promise<Uint8Array> {
  const nonce = BigInt(`0x${crypto.getRandomValues(new Uint8Array(8)).toHex()}`);
  const query = { contentType: "application/timestamp-query", body: encodeQuery(sha256Hex, nonce) };
  const response = await postOnce(url, { ...query, timeoutMs, maxBytes: REPLY_MAX_BYTES });
  if (!response) throw new TimestampError("The timestamp authority did not respond.");
  if (response.status !== 200) throw new TimestampError(`The timestamp authority returned HTTP ${response.status}.`);
  if (!response.body) throw createReplyError(`is longer than ${REPLY_MAX_BYTES} bytes`);

  const reply = parseReply(response.body);
  if (typeof reply === "string") throw createReplyError(TIMESTAMP_ERRORS[reply]);
  if (reply.stamp.hash !== sha256Hex) throw createReplyError("is for another hash");
  if (reply.nonce !== nonce) throw createReplyError("has a different nonce than the request");
  const signer = await findSigner(reply);
  if (typeof signer === "string") throw createReplyError(TIMESTAMP_ERRORS[signer]);
  const time = new Date(reply.stamp.time);
  if (time.getTime() < sinceMs - MAX_CLOCK_SKEW_MS || time.getTime() > Date.now() + MAX_CLOCK_SKEW_MS)
    throw createReplyError(`is dated ${reply.stamp.time}, which is outside the expected time range`);
  if (!isUsableAt(signer, time)) throw createReplyError("is signed with a certificate that is not valid");
  return response.body;
}

const createReplyError = (problem: string): TimestampError => new TimestampError(`The timestamp ${problem}.`);

function encodeQuery(sha256Hex: string, nonce: bigint): Uint8Array<ArrayBuffer> {
  const messageImprint = new MessageImprint({
    hashAlgorithm: new AlgorithmIdentifier({ algorithmId: id_sha256, algorithmParams: new Null() }),
    hashedMessage: new OctetString({ valueHex: Uint8Array.fromHex(sha256Hex) }),
  });
  const query = new TimeStampReq({ version: 1, messageImprint, nonce: Integer.fromBigInt(nonce), certReq: true });
  return new Uint8Array(query.toSchema().toBER());
}
