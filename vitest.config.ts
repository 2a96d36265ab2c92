import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // Each file keeps its state in its own log, so files can share a process and load their modules once.
  isolate: false,
  // Node loads the built command itself, untransformed.
  server: { deps: { external: [/\/dist\/cli\//] } },
  alias: { "cloudflare:workers": fileURLToPath(new URL("test/harness/cloudflare-workers.ts", import.meta.url)) },
};

export default defineConfig({
  test: {
    globalSetup: "test/harness/bundle.ts",
    // Each file mostly waits on its own workerd, so every core gets one.
    maxWorkers: "100%",
    projects: [
      { test: { ...shared, name: "core", include: ["test/**/*.test.ts"] } },
      // These need Chromium, wait on the clock, or run the command, wrangler and npm many times over.
      { test: { ...shared, testTimeout: 300_000, name: "e2e", include: ["test/**/*.e2e.ts"] } },
    ],
  },
});
