import type { D1Database, R2Bucket } from "@cloudflare/workers-types";

export interface WitnessEnv {
  DB: D1Database;
  SINK?: R2Bucket;
  COPIES?: R2Bucket;
  WITNESS_KEY?: string;
  WITNESS_PREVIOUS_KEY?: string;
  WITNESS_SINCE?: string;
  WITNESS_ACKNOWLEDGED?: string;
  WITNESS_ERASURES?: string;
  WITNESS_TIMESTAMP_URL?: string;
  WITNESS_HEARTBEAT_URL?: string;
  WITNESS_ALERT_URL?: string;
  WITNESS_QUERY_BUDGET?: string;
  AUDIT_RETENTION_DAYS?: string;
}
