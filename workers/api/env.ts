import type { D1Database, RateLimit } from "@cloudflare/workers-types";
import type { WitnessReader } from "../contract/witness.ts";

export interface ApiEnv {
  DB: D1Database;
  SINK_READER?: WitnessReader;
  OWNER_TOKEN?: string;
  /** The input to key derivation. Without it, no issued token is accepted. */
  API_SECRET?: string;
  /** Names in `detail`, separated by commas. */
  DETAIL_ALWAYS_REDACT?: string;
  DETAIL_ALWAYS_KEEP?: string;
  TOKEN_RATE_LIMIT?: RateLimit;
  SIGN_IN_RATE_LIMIT?: RateLimit;
}
