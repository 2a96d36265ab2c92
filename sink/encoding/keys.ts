import { concatBytes } from "@noble/hashes/utils.js";
import { BASE64_URL, parseCanonicalBase64, toUtf8 } from "./bytes.ts";
import { sha256Hex } from "./hash.ts";

// Keys are written as Go's sumdb/note writes them:
//   public   <name>+<id>+<base64 of 0x01 and the 32-byte public key>
//   private  PRIVATE+KEY+<name>+<id>+<base64 of 0x01 and the 32-byte seed>
// <id> is the first 8 hex digits of the SHA-256 of the name, a newline, 0x01 and the public key.
const ED25519 = Uint8Array.of(0x01);
const PRIVATE_PREFIX = "PRIVATE+KEY+";
const NAME_PATTERN = /^[^\s+\p{Cc}]+$/u;
const PKCS8_HEADER = Uint8Array.fromHex("302e020100300506032b657004220420");

type Bytes = Uint8Array<ArrayBuffer>;

export interface VerifierKey {
  /** The log's origin. */
  name: string;
  id: string;
  /** The encoded public key. */
  text: string;
  verify(signature: Uint8Array, message: Uint8Array): Promise<boolean>;
}

export interface SigningKey {
  verifier: VerifierKey;
  sign(message: Uint8Array): Promise<Uint8Array>;
}

/** Its message never includes the key, which may be a private key. */
export class KeyError extends Error {}

export async function parseVerifierKey(text: string): Promise<VerifierKey> {
  if (text.includes(PRIVATE_PREFIX)) throw new KeyError("this is a private key; give the public one");
  const { name, id, material } = splitKey(text.trim(), "<name>+<id>+<base64>");
  const key = await createVerifierKey(name, material);
  assertKeyId(key, id);
  return key;
}

export async function parseSigningKey(text: string): Promise<SigningKey> {
  const format = `${PRIVATE_PREFIX}<name>+<id>+<base64>`;
  if (!text.trim().startsWith(PRIVATE_PREFIX)) throw new KeyError(`a key has the form ${format}`);
  const { name, id, material } = splitKey(text.trim().slice(PRIVATE_PREFIX.length), format);
  const key = await createSigningKey(name, material);
  assertKeyId(key.verifier, id);
  return key;
}

export async function generateKey(name: string): Promise<{ privateKey: string; publicKey: string }> {
  if (!NAME_PATTERN.test(name))
    throw new KeyError("a key's name must not be empty or contain white space or a plus sign");
  const seed = crypto.getRandomValues(new Uint8Array(32));
  const { verifier } = await createSigningKey(name, seed);
  return { privateKey: PRIVATE_PREFIX + formatKey(name, verifier.id, seed), publicKey: verifier.text };
}

const formatKey = (name: string, id: string, material: Uint8Array): string =>
  `${name}+${id}+${concatBytes(ED25519, material).toBase64()}`;

function splitKey(text: string, format: string): { name: string; id: string; material: Uint8Array } {
  const [name = "", id = "", ...rest] = text.split("+");
  const bytes = parseCanonicalBase64(rest.join("+"));
  if (!NAME_PATTERN.test(name) || bytes?.length !== 33 || bytes[0] !== ED25519[0]) {
    throw new KeyError(`a key has the form ${format}, and is an Ed25519 key`);
  }
  return { name, id, material: bytes.slice(1) };
}

function assertKeyId(key: VerifierKey, expectedId: string): void {
  if (key.id !== expectedId)
    throw new KeyError("the key's id does not match its name and bytes; copy the complete key again");
}

async function createVerifierKey(name: string, publicKey: Uint8Array): Promise<VerifierKey> {
  const id = sha256Hex(concatBytes(toUtf8(`${name}\n`), ED25519, publicKey)).slice(0, 8);
  const key = await crypto.subtle.importKey("raw", publicKey as Bytes, "Ed25519", false, ["verify"]);
  return {
    name,
    id,
    text: formatKey(name, id, publicKey),
    verify: async (signature, message) =>
      signature.length === 64 && crypto.subtle.verify("Ed25519", key, signature as Bytes, message as Bytes),
  };
}

async function createSigningKey(name: string, seed: Uint8Array): Promise<SigningKey> {
  const key = await crypto.subtle.importKey("pkcs8", concatBytes(PKCS8_HEADER, seed) as Bytes, "Ed25519", true, [
    "sign",
  ]);
  const { x } = (await crypto.subtle.exportKey("jwk", key)) as { x: string };
  return {
    verifier: await createVerifierKey(name, Uint8Array.fromBase64(x, BASE64_URL)),
    sign: async (message) => new Uint8Array(await crypto.subtle.sign("Ed25519", key, message as Bytes)),
  };
}
