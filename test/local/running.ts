import { once } from "node:events";
import { resolve } from "node:path";
import { onTestFinished } from "vitest";
import { startCli } from "../harness/cli.ts";

/** Shared by every test, so that wrangler and Miniflare load faster. */
export const COMPILE_CACHE = resolve("node_modules/.cache/node-compile-cache");

/** Waits until a process that runs `dev` is ready. It is stopped by the end of the test at the latest. */
export async function waitUntilReady(child) {
  const closed = once(child, "close");
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await closed;
  };
  onTestFinished(() => stop());
  let output = "";
  await new Promise((onReady, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
        if (output.includes("Ctrl-C stops.")) onReady();
      });
    }
    closed.then(() => reject(new Error(`dev exited before it was ready:\n${output}`)));
  });
  const parseField = (label) => new RegExp(`^${label} +(\\S+)`, "m").exec(output)[1];
  return { output, stop, url: parseField("API"), token: parseField("Owner token"), key: parseField("Public key") };
}

export const startDev = (cwd, ...args) =>
  waitUntilReady(startCli(["dev", "--port", "0", ...args], { cwd, env: { NODE_COMPILE_CACHE: COMPILE_CACHE } }));
