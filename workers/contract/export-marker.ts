import { concatBytes } from "@noble/hashes/utils.js";
import { toUtf8 } from "../../sink/encoding/bytes.ts";
import { EXPORT_FAILED } from "./limits.ts";

/** A line without its last 3 bytes is invalid in every export format. */
const BUFFERED_BYTES = 3;

/**
 * Yields `chunks`, and then `EXPORT_FAILED` if they throw. A terminated Worker or process cannot write the marker, so
 * the last bytes of each chunk are buffered until the next one, and its output ends in an incomplete line.
 */
export async function* withFailureMarker(
  chunks: AsyncIterable<Uint8Array>,
  onFailure: (error: unknown) => void,
): AsyncGenerator<Uint8Array> {
  let buffered: Uint8Array = new Uint8Array();
  try {
    for await (const chunk of chunks) {
      const bytes = concatBytes(buffered, chunk);
      buffered = bytes.slice(-BUFFERED_BYTES);
      yield bytes.subarray(0, -BUFFERED_BYTES);
    }
  } catch (error) {
    onFailure(error);
    buffered = concatBytes(buffered, toUtf8(EXPORT_FAILED));
  }
  if (buffered.length > 0) yield buffered;
}
