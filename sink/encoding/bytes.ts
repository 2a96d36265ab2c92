export const NEWLINE = 0x0a;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

export const toUtf8 = (text: string): Uint8Array => encoder.encode(text);
export const fromUtf8 = (bytes: Uint8Array): string => decoder.decode(bytes);

/** The options of `toBase64` for unpadded base64url. */
export const BASE64_URL = { alphabet: "base64url", omitPadding: true } as const;

/** Returns null unless `text` is canonical, padded base64. `fromBase64` accepts white space even in strict mode. */
export function parseCanonicalBase64(text: string): Uint8Array | null {
  const bytes = tryOrNull(() => Uint8Array.fromBase64(text));
  return bytes?.toBase64() === text ? bytes : null;
}

/** Returns the result of `parse`, or null if it throws. For parsers that throw only on invalid input. */
export function tryOrNull<T>(parse: () => T): T | null {
  try {
    return parse();
  } catch {
    return null;
  }
}
