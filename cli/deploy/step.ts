import type { Account } from "./account.ts";
import type { Wrangler } from "./wrangler.ts";

export interface StepContext {
  account: Account;
  wrangler: Wrangler;
}

export interface Step {
  title: string;
  isDone: boolean;
  apply(context: StepContext): Promise<unknown>;
}
