/** What vitest.config.ts substitutes for the module `cloudflare:workers`. */
export class WorkerEntrypoint {
  constructor(context, env) {
    this.ctx = context;
    this.env = env;
  }
}
