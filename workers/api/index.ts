import type { ApiEnv } from "./env.ts";
import { handleRequest } from "./router.ts";

export default {
  fetch: (request: Request, env: ApiEnv): Promise<Response> => handleRequest(request, env),
};
