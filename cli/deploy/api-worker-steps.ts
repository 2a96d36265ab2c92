import { formatDay } from "../../sink/encoding/days.ts";
import { generateApiSecret } from "../../workers/contract/api-secret.ts";
import { CliError } from "../errors.ts";
import { print, warn } from "../terminal.ts";
import type { Account } from "./account.ts";
import { collectBindings, findBinding } from "./bindings.ts";
import { type DeploymentState, hasBinding } from "./deployment-state.ts";
import type { Step } from "./step.ts";
import { adoptTokensBySql, readLiveTokens } from "./token-adoption.ts";

/** A secret that only `deploy` reads. It survives deletion of API_SECRET, and SQL cannot remove it to repeat adoption. */
const ADOPTION_MARKER = "TOKEN_MACS_SINCE";

/**
 * Returns the steps that adopt the existing tokens and deploy the API Worker. The old code ignores MACs, and the new
 * code is uploaded in one version with API_SECRET, so an adopted token is never rejected. If a run fails before that
 * upload, the next one generates another secret and overwrites the MACs.
 */
export function planApiWorkerSteps(state: DeploymentState): Step[] {
  const { installation } = state;
  const hasMarker = hasBinding(state, "api", ADOPTION_MARKER);
  const newSecret = hasBinding(state, "api", "API_SECRET") ? null : generateApiSecret();
  const deployStep: Step = {
    title: `Deploy the API Worker ${installation.workers.api}`,
    isDone: false,
    async apply({ account, wrangler }) {
      if (newSecret) await assertApiSecretUnset(account, installation.workers.api);
      const url = await wrangler.deploy("api", {
        ...(newSecret && { API_SECRET: newSecret }),
        ...(!hasMarker && { [ADOPTION_MARKER]: formatDay(Date.now()) }),
      });
      if (url) await print(`\n  Its address, for SIGNPOST_AUDIT_URL:\n  ${url}\n`);
    },
  };
  if (!newSecret) return [deployStep];

  const isUpgrade = hasBinding(state, "api", "SINK_READER") && !hasMarker;
  if (isUpgrade) {
    const adoptStep: Step = {
      title: "Adopt the existing tokens",
      isDone: false,
      async apply({ account, wrangler }) {
        await assertApiSecretUnset(account, installation.workers.api);
        await adoptTokensBySql(account, wrangler, installation, newSecret);
      },
    };
    return [adoptStep, deployStep];
  }
  const deployAndWarn: Step["apply"] = async (context) => {
    if ((await readLiveTokens(context.account, installation)).length > 0)
      warn("Existing tokens are rejected under a new API_SECRET. Review them with `signpost-audit token adopt`.");
    await deployStep.apply(context);
  };
  return [{ ...deployStep, apply: deployAndWarn }];
}

/** The deployment state may be minutes old, and replacing API_SECRET or its MACs would invalidate every token. */
async function assertApiSecretUnset(account: Account, workerName: string): Promise<void> {
  if (findBinding(collectBindings(await account.getWorker(workerName), "deployed-and-latest"), "API_SECRET"))
    throw new CliError("API_SECRET was set concurrently by another client, and is kept.");
}
