import { EMPTY_DAY } from "../../sink/encoding/days.ts";
import type { AuditClient, Finding } from "../../workers/client/client.ts";
import { withTimeout } from "../timeout.ts";

const CHECK_TIMEOUT_MS = 10_000;

/**
 * Requests an immediate check of tokens, folder rules and the schema, and returns the open findings that have no day.
 * Returns an empty list on an error or a timeout, because neither may block a revocation.
 */
export async function requestAccessCheck(client: AuditClient): Promise<Finding[]> {
  const check = client.check({ day: EMPTY_DAY }).then(() => client.witness());
  const status = await withTimeout(check, CHECK_TIMEOUT_MS).catch(() => null);
  return status?.findings?.filter(({ day }) => day === null) ?? [];
}
