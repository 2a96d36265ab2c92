import { applyD1Migrations, env } from "cloudflare:test";

await applyD1Migrations(env.DB, env.OWN_MIGRATIONS);
await applyD1Migrations(env.DB, env.LOG_MIGRATIONS, "audit_migrations");
