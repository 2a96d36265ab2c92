import { CommitService } from "../audit/write/commit-service.ts";
import type { DetailOptions } from "../audit/write/detail.ts";
import type { Caller } from "../contract/access.ts";
import { AuditError } from "../contract/errors.ts";
import { isSingleName } from "../contract/redact/names.ts";
import type { ApiEnv } from "./env.ts";

/** Returns a service that records `caller` as the author of each write. */
export const createCommitService = (env: ApiEnv, caller: Caller): CommitService =>
  new CommitService(env.DB, { actor: caller.subject, via: caller.tokenId }, () => readNameLists(env));

const SETTINGS = ["DETAIL_ALWAYS_REDACT", "DETAIL_ALWAYS_KEEP"] as const;
const SETTING_NAME_PATTERN = /^DETAILS?_|ALWAYS|REDACT/i;

/** Reads the redactor's name lists. It throws on an invalid setting, since a sealed row cannot be redacted later. */
function readNameLists(env: ApiEnv): DetailOptions {
  const reject = (problem: string): never => {
    throw new AuditError("not_configured", `Nothing was stored: the API Worker's secret ${problem}.`);
  };
  const unknownName = Object.keys(env).find(
    (key) => SETTING_NAME_PATTERN.test(key) && !SETTINGS.some((name) => name === key),
  );
  if (unknownName) reject(`${unknownName} is not known. Delete it, and set ${SETTINGS.join(" or ")}`);
  const [alwaysRedact, alwaysKeep] = SETTINGS.map((setting) => {
    const names = String(env[setting] ?? "")
      .split(/[,\n]/)
      .map((name) => name.trim())
      .filter(Boolean);
    return names.every(isSingleName) ? names : reject(`${setting} must be names and commas, such as ssn,date_of_birth`);
  });
  return { alwaysRedact, alwaysKeep };
}
