// Builds dist/: the command, both Workers as the local instance runs them, and the library.
import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { buildConsole } from "./console.mjs";
import { WORKER_BUILD } from "./worker-options.mjs";

process.chdir(fileURLToPath(new URL("../../", import.meta.url)));
// Chunks and modules that the source no longer produces would otherwise stay.
for (const directory of ["dist/cli", "dist/library"]) await rm(directory, { recursive: true, force: true });

await Promise.all([
  // Bundled and split, so that a command starts quickly and loads only its own code.
  build({
    entryPoints: ["cli/main.ts"],
    outdir: "dist/cli",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node26",
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  }),
  build({
    ...WORKER_BUILD,
    entryPoints: { api: "workers/api/index.ts", witness: "workers/witness/index.ts" },
    outdir: "dist/workers",
  }),
  // One file per module, so that a host's bundler drops the modules that its Worker does not import.
  promisify(execFile)(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "cli/build/tsconfig.library.json"]),
  buildConsole(),
]);
