import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { resolvePackagePath } from "./package-root.ts";

interface Database {
  binding: string;
  database_name: string;
  database_id?: string;
  migrations_dir: string;
  migrations_table: string;
}

interface Bucket {
  binding: string;
  bucket_name: string;
}

interface Worker {
  name: string;
  main: string;
  assets: { directory: string };
  d1_databases: [Database];
}

/** The parts of the package's wrangler.toml that the command reads. */
export interface WranglerConfig extends Worker {
  compatibility_date: string;
  services: [{ binding: string; service: string; entrypoint: string }];
  ratelimits: { name: string; namespace_id: string; simple: { limit: number; period: 10 | 60 } }[];
  env: { witness: Worker & { triggers: { crons: string[] }; r2_buckets: [sink: Bucket, copies: Bucket] } };
}

export const readWranglerConfig = (): WranglerConfig =>
  parse(readFileSync(resolvePackagePath("wrangler.toml"), "utf8")) as unknown as WranglerConfig;
