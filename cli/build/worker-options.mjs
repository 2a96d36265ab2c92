/**
 * How a Worker is bundled for the local instance: as wrangler bundles it for a deploy.
 * @type {import("esbuild").BuildOptions}
 */
export const WORKER_BUILD = {
  bundle: true,
  format: "esm",
  target: "esnext",
  conditions: ["workerd", "worker", "browser"],
  external: ["cloudflare:workers", "node:zlib"],
};
