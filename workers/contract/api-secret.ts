import { BASE64_URL, toUtf8 } from "../../sink/encoding/bytes.ts";

// The API Worker's secret API_SECRET is used only to derive keys, one for each purpose.

export const generateApiSecret = (): string => crypto.getRandomValues(new Uint8Array(32)).toBase64(BASE64_URL);

/** Returns 32 bytes of HKDF-SHA-256 output, with `purpose` as the info parameter and an empty salt. */
export async function deriveKeyBytes(apiSecret: string, purpose: string): Promise<ArrayBuffer> {
  const encode = (text: string) => toUtf8(text) as Uint8Array<ArrayBuffer>;
  const inputKey = await crypto.subtle.importKey("raw", encode(apiSecret), "HKDF", false, ["deriveBits"]);
  const parameters = { name: "HKDF", hash: "SHA-256", salt: encode(""), info: encode(purpose) };
  return crypto.subtle.deriveBits(parameters, inputKey, 256);
}
