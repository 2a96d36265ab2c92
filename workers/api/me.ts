import type { Caller } from "../contract/access.ts";
import type { Me } from "../contract/witness.ts";
import type { ApiEnv } from "./env.ts";

/** Only a local instance sets LOCAL_COMMAND. It contains local paths, so only owners and auditors receive it. */
export function describeCaller({ LOCAL_COMMAND }: ApiEnv & { LOCAL_COMMAND?: string }, caller: Caller): Me {
  const isOwnerOrAuditor = caller.role === "owner" || caller.role === "auditor";
  return LOCAL_COMMAND && isOwnerOrAuditor ? { ...caller, local: JSON.parse(LOCAL_COMMAND) } : caller;
}
