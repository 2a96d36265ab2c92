import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";
import { createManifest, LocalWorkers } from "../../cli/local/miniflare.ts";
import { useAuthority } from "../harness/authority.ts";

const authority = useAuthority();
const HASH = "0f".repeat(32);

const WORKER = `
  import { parseAuthorities } from "./authorities.ts";
  import { requestTimestamp } from "./request.ts";
  import { verifyTimestamp } from "./verify.ts";
  export default {
    async fetch(request) {
      const { url, hash, pem } = await request.json();
      return Response.json(await verifyTimestamp(await requestTimestamp(url, hash), parseAuthorities(pem)));
    },
  };`;

test("a Worker gets and verifies a timestamp, from an EC or an RSA authority", async () => {
  const stdin = { contents: WORKER, resolveDir: "sink/timestamps" };
  const [{ text }] = (await build({ ...WORKER_BUILD, stdin, write: false })).outputFiles;
  const api = { manifest: createManifest({ "index.js": text }), assets: undefined };
  const workers = await LocalWorkers.start({ apiSecrets: {}, witnessSecrets: {}, overrides: { api } });
  onTestFinished(() => workers.stop());
  for (const isRsa of [false, true]) {
    authority.signer = authority.issue({ isRsa });
    const body = JSON.stringify({ url: authority.url, hash: HASH, pem: authority.root.pem });
    const response = await fetch(workers.url, { method: "POST", body });
    expect(await response.json()).toEqual({ hash: HASH, time: expect.any(String) });
  }
});
