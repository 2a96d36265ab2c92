import { fromUtf8 } from "../../../sink/encoding/bytes.ts";
import { postOnce } from "../../../sink/outbound/request.ts";
import { retryCall } from "../../../sink/outbound/retry.ts";
import { createDelivery, type Delivery, type Message } from "./receivers.ts";

const TIMEOUT_MS = 5000;
/** Their sum exceeds the interval of Slack's rate limit, one post per second. */
const RETRY_DELAYS_MS = [250, 1000];
const ERROR_BODY_MAX_BYTES = 100;

export interface DeliveryFailure {
  /** The last attempt's HTTP status, or null if there was no response. */
  status: number | null;
}

/**
 * Posts `message` in the receiver's format, and retries transient errors. Returns null on delivery. `url` must satisfy
 * `isHttpUrl`. It is a secret, so the result never includes it.
 */
export async function postMessage(url: string, message: Message): Promise<DeliveryFailure | null> {
  const delivery = createDelivery(url, message);
  const status = await retryCall(
    () => sendDelivery(delivery),
    (outcome, retryCount) =>
      outcome.status === "fulfilled" && isTransientStatus(outcome.value) ? (RETRY_DELAYS_MS[retryCount] ?? null) : null,
  );
  return status !== null && status >= 200 && status < 300 ? null : { status };
}

/** Describes the failure, as a predicate for the name of the URL's setting. */
export const describeDeliveryFailure = ({ status }: DeliveryFailure): string =>
  status === null ? "did not respond" : `returned HTTP ${status}`;

const isTransientStatus = (status: number | null): boolean =>
  status === null || status >= 500 || [408, 429].includes(status);

async function sendDelivery({ url, body, errorStatuses }: Delivery): Promise<number | null> {
  const request = { contentType: "application/json", body: JSON.stringify(body), timeoutMs: TIMEOUT_MS };
  const response = await postOnce(url, { ...request, maxBytes: errorStatuses ? ERROR_BODY_MAX_BYTES : 0 });
  return (response?.body && errorStatuses?.get(fromUtf8(response.body).trim())) ?? response?.status ?? null;
}
