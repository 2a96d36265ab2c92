import witness, { SinkReader as RealSinkReader } from "../../workers/witness/index.ts";
import { injected, setInjected, wrapEnv } from "./bindings.ts";
import { runScheduled, STORE_CONTROLS } from "./controls.ts";

const readRealClockMs = Date.now;
Date.now = () => readRealClockMs() + injected.clockSkewMs;

export class SinkReader extends RealSinkReader {
  constructor(context, env) {
    super(context, wrapEnv(env, "reader"));
  }
}

const CONTROLS = {
  ...STORE_CONTROLS,
  "inject-witness": (_env, changes) => setInjected(changes),
  run: (env, controller) => runScheduled(witness, controller, wrapEnv(env, "witness")),
};

export default {
  async fetch(request, env) {
    const control = CONTROLS[new URL(request.url).pathname.split("/")[2]];
    try {
      return Response.json(await control(env, await request.json()));
    } catch (error) {
      return new Response(String(error), { status: 500 });
    }
  },
};
