import { cp } from "node:fs/promises";
import { build } from "esbuild";

/** Builds the API Worker's static assets. */
export async function buildConsole() {
  await Promise.all([
    cp("workers/console/static", "dist/console", { recursive: true }),
    build({
      entryPoints: [
        { in: "workers/console/main.tsx", out: "console" },
        { in: "workers/console/styles/index.css", out: "console" },
      ],
      outdir: "dist/console",
      bundle: true,
      minify: true,
      format: "esm",
      target: "es2023",
    }),
  ]);
}
