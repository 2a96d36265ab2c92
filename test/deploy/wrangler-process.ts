import { fork } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import pLimit from "p-limit";
import { version } from "wrangler/package.json";

/**
 * Runs the wrangler calls of commands started in one project directory in a single long-lived process. Commands
 * started elsewhere spawn wrangler for each call, as they do for a user.
 */
export class WranglerProcess {
  #child = null;
  #envKey = "";
  #projectDirectory = "";
  #serialize = pLimit(1);

  async start(projectDirectory) {
    this.#projectDirectory = projectDirectory;
    // The command prefers the wrangler package of its working directory.
    const packageDirectory = join(projectDirectory, "node_modules/wrangler");
    mkdirSync(join(packageDirectory, "bin"), { recursive: true });
    writeFileSync(join(packageDirectory, "package.json"), JSON.stringify({ name: "wrangler", version }));
    copyFileSync("test/deploy/wrangler-client.cjs", join(packageDirectory, "bin/wrangler.js"));
    this.server = createServer({ allowHalfOpen: true }, (socket) => {
      let request = "";
      socket.setEncoding("utf8").on("data", (chunk) => {
        request += chunk;
      });
      socket.on("end", async () =>
        socket.end(JSON.stringify(await this.#serialize(() => this.#run(JSON.parse(request))))),
      );
    });
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.env = { TEST_WRANGLER_PORT: `${this.server.address().port}` };
    return this;
  }

  async stop() {
    this.server.close();
    await this.#stopChild();
  }

  async #run({ env: callEnv, ...request }) {
    // The command deletes its own directory after each call, when this process may still be writing the log.
    const env = { ...callEnv, WRANGLER_LOG_PATH: this.#projectDirectory, WRANGLER_CACHE_DIR: this.#projectDirectory };
    // Wrangler caches its credentials and proxy settings, so a different environment needs a new process.
    const envKey = JSON.stringify(env);
    if (envKey !== this.#envKey) await this.#stopChild();
    this.#envKey = envKey;
    this.#child ??= this.#startChild(env);
    const { child, closed } = this.#child;
    child.send(request);
    return Promise.race([once(child, "message").then(([result]) => result), closed]);
  }

  #startChild(env) {
    const options = {
      cwd: this.#projectDirectory,
      env,
      execArgv: ["--no-warnings"],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    };
    const child = fork(resolve("test/deploy/wrangler-worker.cjs"), options);
    const closed = once(child, "exit").then(([code]) => {
      this.#child = null;
      return { code: code || 1, stdout: "", stderr: "The wrangler process exited during a command." };
    });
    return { child, closed };
  }

  async #stopChild() {
    this.#child?.child.kill();
    await this.#child?.closed;
  }
}
