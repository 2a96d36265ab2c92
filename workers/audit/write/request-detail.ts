/** The client controls its headers, and must not be able to make `detail` too large to record. */
const MAX_LENGTH = 512;

export type RequestDetail = { ip: string | null; userAgent: string | null; rayId: string | null };

/** Returns a request's origin, for an event's `detail`. `ip` is set by Cloudflare, unlike X-Forwarded-For. */
export function requestDetail(request: { headers: { get(name: string): string | null } }): RequestDetail {
  const readHeader = (name: string): string | null =>
    request.headers.get(name)?.slice(0, MAX_LENGTH).toWellFormed() ?? null;
  return { ip: readHeader("cf-connecting-ip"), userAgent: readHeader("user-agent"), rayId: readHeader("cf-ray") };
}
