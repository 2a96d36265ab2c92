import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

const bindings = {
  OWN_MIGRATIONS: await readD1Migrations("migrations"),
  LOG_MIGRATIONS: await readD1Migrations("node_modules/signpost-audit/migrations"),
};

export default defineConfig({
  plugins: [cloudflareTest({ wrangler: { configPath: "wrangler.toml" }, miniflare: { bindings } })],
  test: { setupFiles: ["apply-migrations.ts"] },
});
