import { build } from "esbuild";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";

/** Bundles the real Workers inside the wrappers that let a test inject faults into their bindings. */
export default async function bundleWrappedWorkers() {
  await build({
    ...WORKER_BUILD,
    entryPoints: { api: "test/harness/api-worker.ts", witness: "test/harness/witness-worker.ts" },
    outdir: "node_modules/.cache/signpost-audit",
  });
}
