import api from "../../workers/api/index.ts";
import { setInjected, wrapEnv } from "./bindings.ts";

export default {
  async fetch(request, env) {
    const { pathname } = new URL(request.url);
    if (pathname === "/__test/inject-api") return Response.json(setInjected(await request.json()));
    if (pathname.startsWith("/__test/")) return env.TEST_WITNESS.fetch(request);
    return api.fetch(request, wrapEnv(env, "api"));
  },
};
