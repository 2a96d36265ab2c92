import { fromUtf8 } from "../../sink/encoding/bytes.ts";
import { EXPORT_FAILED } from "../../workers/contract/limits.ts";
import { countLineBreaks, InputError } from "./source.ts";

export const createEncodingError = (line: number): InputError =>
  new InputError(
    'The file is not UTF-8 text. Save it as UTF-8, which a spreadsheet calls "CSV UTF-8". Export a workbook or a database first, and unpack an archive or end its name in .gz.',
    line,
  );

/** Decodes `bytes` as strict UTF-8, without a byte order mark. No chunk ends between a CR and its LF. */
export async function* readText(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [line, bufferedCr] = [1, ""];
  const decode = (chunk?: Uint8Array): string => {
    try {
      return bufferedCr + decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      // The chunk may start inside a character, which is not an error.
      const text = bufferedCr + fromUtf8(chunk ?? new Uint8Array());
      throw createEncodingError(line + countLineBreaks(text.slice(0, text.indexOf("\ufffd", line === 1 ? 0 : 3) + 1)));
    }
  };
  for await (const chunk of bytes) {
    const decoded = decode(chunk);
    bufferedCr = decoded.endsWith("\r") ? "\r" : "";
    const text = decoded.slice(0, decoded.length - bufferedCr.length);
    if (text.includes(`\n${EXPORT_FAILED}`))
      throw new InputError("The file is an export that failed midway, so rows are missing. Export it again.");
    line += countLineBreaks(text);
    yield text;
  }
  yield decode();
}
