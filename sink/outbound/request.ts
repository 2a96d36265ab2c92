import { toUtf8 } from "../encoding/bytes.ts";

// HTTP requests to a URL that an operator configured. Such a URL is often a secret.

export interface OutboundRequest {
  contentType: string;
  body: string | Uint8Array<ArrayBuffer>;
  /** Covers the request and the response body. */
  timeoutMs: number;
  /** The maximum size of the response body. With 0, the body is not read. */
  maxBytes: number;
}

export interface OutboundResponse {
  status: number;
  /** Null if the body exceeds `maxBytes`, or `maxBytes` is 0. */
  body: Uint8Array<ArrayBuffer> | null;
}

/** Sends one POST. Returns null if there is no response, and discards fetch's error, which may include the URL. */
export async function postOnce(url: string, request: OutboundRequest): Promise<OutboundResponse | null> {
  try {
    const target = new URL(url);
    const headers = { "content-type": request.contentType, ...createBasicAuthHeaders(target) };
    target.username = "";
    target.password = "";
    const { status, body } = await fetch(target.href, {
      method: "POST",
      // A followed redirect becomes a GET, whose 200 would pass for delivery.
      redirect: "manual",
      headers,
      body: request.body,
      signal: AbortSignal.timeout(request.timeoutMs),
    });
    return { status, body: await readLimitedBody(request.maxBytes, body) };
  } catch {
    return null;
  }
}

/** Converts a URL's `user:password@` to a header, since Workers silently ignore it and Node rejects it. */
function createBasicAuthHeaders({ username, password }: URL): Record<string, string> {
  if (username === "" && password === "") return {};
  // A "%" that starts no escape sequence is literal, as in curl.
  const decoded = decodeURIComponent(`${username}:${password}`.replace(/%(?![0-9a-f]{2})/gi, "%25"));
  return { authorization: `Basic ${toUtf8(decoded).toBase64()}` };
}

async function readLimitedBody(
  maxBytes: number,
  body: ReadableStream<Uint8Array> | null,
): Promise<OutboundResponse["body"]> {
  const bytes = new Uint8Array(maxBytes);
  const reader = body?.getReader();
  for (let length = 0; maxBytes > 0;) {
    const chunk = (await reader?.read())?.value;
    if (!chunk) return bytes.slice(0, length);
    if (length + chunk.length > maxBytes) break;
    bytes.set(chunk, length);
    length += chunk.length;
  }
  await reader?.cancel().catch(() => {});
  return null;
}
