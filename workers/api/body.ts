import { AuditError, type ErrorCode } from "../contract/errors.ts";
import { parseJson } from "../contract/json.ts";
import { BODY_MAX_BYTES } from "../contract/limits.ts";
import { BodyGuard } from "./body-guard.ts";

/** The byte limit covers `POST_MAX_ROWS` rows of the maximum size, the largest body that a client sends by mistake. */
const DISCARD_LIMITS = { bytes: 24 * 1024 * 1024, ms: 1000 };

const createBodyError = (code: ErrorCode, message: string): AuditError =>
  new AuditError(code, message, { field: "body" });
const createTooLargeError = (): AuditError =>
  createBodyError("body_too_large", `The body is over ${BODY_MAX_BYTES} bytes. Send fewer rows a request.`);

/** Parses the JSON body. It rejects an excessive Content-Length before reading, and stops at any exceeded limit. */
export async function readBody(request: Request): Promise<unknown> {
  if (Number(request.headers.get("content-length")) > BODY_MAX_BYTES) throw createTooLargeError();
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw createBodyError("invalid_json", "The body is not UTF-8. Save or send it as UTF-8.");
    }
  };
  const guard = new BodyGuard();
  let text = "";
  let byteCount = 0;
  for await (const chunk of (request.body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>) {
    byteCount += chunk.length;
    if (byteCount > BODY_MAX_BYTES) throw createTooLargeError();
    const chunkText = decode(chunk);
    guard.scanChunk(chunkText);
    text += chunkText;
  }
  text += decode();
  return guard.commaOffsets.length > 0 ? createLazyRows(text, guard.commaOffsets) : parseBody(text);
}

/**
 * Returns an array that parses a row on each access, since a valid body can exhaust a Worker's memory if it is parsed
 * at once. The access throws if that row's text is not JSON.
 */
function createLazyRows(text: string, commaOffsets: number[]): unknown[] {
  const rows: unknown[] = [];
  for (let index = 0; index <= commaOffsets.length; index++) {
    const [before, after] = [commaOffsets[index - 1], commaOffsets[index]];
    // Replacing the commas around the row with brackets gives a list of one element.
    const parseRow = (): unknown => {
      const rowText = before === undefined ? text.slice(0, after) : `[${text.slice(before + 1, after)}`;
      const list = parseBody(after === undefined ? rowText : `${rowText}]`, before) as unknown[];
      if (list.length === 0) throw createInvalidJsonError(after ?? before);
      return list[0];
    };
    Object.defineProperty(rows, index, { get: parseRow, enumerable: true });
  }
  return rows;
}

/**
 * Reads and discards the rest of a rejected body. Otherwise the connection closes while the client is still sending,
 * and the client reports a reset and never reads the error response.
 */
export async function discardBody({ body, headers }: Request): Promise<void> {
  if (!body || body.locked || Number(headers.get("content-length")) > DISCARD_LIMITS.bytes) return;
  const reader = body.getReader();
  const readToEnd = async (): Promise<void> => {
    for (let byteCount = 0; byteCount <= DISCARD_LIMITS.bytes;) {
      const { done, value } = await reader.read();
      if (done) return;
      byteCount += value.length;
    }
  };
  await Promise.race([readToEnd().catch(() => {}), scheduler.wait(DISCARD_LIMITS.ms)]);
}

/** The parser's message may quote secrets from the body, so only the position is reported. */
function parseBody(text: string, offset = 0): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    const position = /at position (\d+)/.exec(String(error))?.[1];
    throw createInvalidJsonError(position === undefined ? undefined : offset + Number(position));
  }
}

function createInvalidJsonError(position: number | undefined): AuditError {
  const location = position === undefined ? "" : ` at position ${position}`;
  const message = `The body is not valid JSON${location}. Send one JSON object, or for several rows one array.`;
  return createBodyError("invalid_json", message);
}
