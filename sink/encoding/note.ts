import { concatBytes } from "@noble/hashes/utils.js";
import { parseCanonicalBase64, toUtf8, tryOrNull } from "./bytes.ts";
import type { SigningKey, VerifierKey } from "./keys.ts";

// A C2SP signed note: text that ends in a newline, a blank line, then one line per signature,
//   — <key name> <base64 of the 4-byte key id and the signature of the text>
const SIGNATURE_LINE = /^— ([^\s+]+) (\S+)$/u;
const MAX_SIGNATURES = 100;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that a note must not contain
const FORBIDDEN_CHARACTER = /[\u0000-\u0009\u000b-\u001f]/;
const strictDecoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export type NoteErrorCode = "not_a_note" | "unknown_key" | "bad_signature";
export type OpenedNote = { text: string; signer: VerifierKey } | { errorCode: NoteErrorCode };

export async function signNote(text: string, key: SigningKey): Promise<Uint8Array> {
  const signature = concatBytes(Uint8Array.fromHex(key.verifier.id), await key.sign(toUtf8(text)));
  return toUtf8(`${text}\n— ${key.verifier.name} ${signature.toBase64()}\n`);
}

/** Returns the note's text only if one of `keys` signed it. Signatures by other keys are ignored. */
export async function openNote(bytes: Uint8Array, keys: readonly VerifierKey[]): Promise<OpenedNote> {
  const note = splitNote(bytes);
  if (!note) return { errorCode: "not_a_note" };
  let signer: VerifierKey | undefined;
  for (const { name, id, signature } of note.signatures) {
    const key = keys.find((candidate) => candidate.name === name && candidate.id === id);
    if (!key) continue;
    if (!(await key.verify(signature, toUtf8(note.text)))) return { errorCode: "bad_signature" };
    signer ??= key;
  }
  return signer ? { text: note.text, signer } : { errorCode: "unknown_key" };
}

interface Signature {
  name: string;
  id: string;
  signature: Uint8Array;
}

function splitNote(bytes: Uint8Array): { text: string; signatures: Signature[] } | null {
  const note = tryOrNull(() => strictDecoder.decode(bytes));
  if (!note?.endsWith("\n") || FORBIDDEN_CHARACTER.test(note)) return null;
  const separatorIndex = note.lastIndexOf("\n\n");
  const lines = note.slice(separatorIndex + 2, -1).split("\n", MAX_SIGNATURES + 1);
  if (separatorIndex < 0 || lines.length > MAX_SIGNATURES) return null;
  const signatures: Signature[] = [];
  for (const line of lines) {
    const [, name, encoded = ""] = SIGNATURE_LINE.exec(line) ?? [];
    const raw = parseCanonicalBase64(encoded);
    if (!name || !raw || raw.length < 5) return null;
    signatures.push({ name, id: raw.subarray(0, 4).toHex(), signature: raw.slice(4) });
  }
  return { text: note.slice(0, separatorIndex + 1), signatures };
}
