import { sha256 } from "@noble/hashes/sha2.js";
import { toUtf8 } from "./bytes.ts";

/** Returns the SHA-256 of a small input, in lower-case hex. Use `createHasher` for rows. */
export function sha256Hex(data: string | Uint8Array): string {
  return sha256(typeof data === "string" ? toUtf8(data) : data).toHex();
}

export interface Hasher {
  update(bytes: Uint8Array): Promise<unknown>;
  digestHex(): Promise<string>;
}

interface Runtime {
  crypto: {
    DigestStream?: new (algorithm: string) => WritableStream<Uint8Array> & { digest: Promise<ArrayBuffer> };
  };
  process: {
    getBuiltinModule(name: "node:crypto"): {
      createHash(algorithm: string): { update(bytes: Uint8Array): unknown; digest(encoding: "hex"): string };
      hash(algorithm: string, bytes: Uint8Array): string;
    };
  };
}

const runtime = globalThis as unknown as Runtime;

/** Loads the module at run time, so that the library imports no Node module in a Worker. */
const loadNodeCrypto = () => runtime.process.getBuiltinModule("node:crypto");

/** An incremental, native SHA-256, which Web Crypto lacks. */
export function createHasher(): Hasher {
  if (!runtime.crypto.DigestStream) {
    const hash = loadNodeCrypto().createHash("sha256");
    return { update: async (bytes) => hash.update(bytes), digestHex: async () => hash.digest("hex") };
  }
  const stream = new runtime.crypto.DigestStream("SHA-256");
  const writer = stream.getWriter();
  return {
    update: (bytes) => writer.write(bytes),
    async digestHex() {
      await writer.close();
      return new Uint8Array(await stream.digest).toHex();
    },
  };
}

export const hashBytes = async (bytes: Uint8Array): Promise<string> =>
  new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)).toHex();

/** Hashes many short inputs. In Node it avoids Web Crypto, which dispatches each input to another thread. */
export async function hashEach(inputs: Uint8Array[]): Promise<string[]> {
  if (runtime.crypto.DigestStream) return Promise.all(inputs.map(hashBytes));
  const { hash } = loadNodeCrypto();
  return inputs.map((bytes) => hash("sha256", bytes));
}

export const EMPTY_DIGEST = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
