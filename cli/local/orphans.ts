import { type ChildProcess, execFile, spawn } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { basename } from "node:path";

const PARENT_POLL_INTERVAL_MS = 200;
/** The scripts of `npx signpost-audit` and of a clone's `npm start`. */
const NPM_SCRIPT_PATTERN = /^\W?signpost-audit\W?$|main\.js dev$/;

/**
 * npm runs a script through a shell. A signal to npm may end that shell without reaching this process, and a
 * `kill -9` of npm leaves the shell waiting. So this process ends when either has exited.
 */
export function exitWithNpm(): void {
  if (!NPM_SCRIPT_PATTERN.test(process.env.npm_lifecycle_script ?? "")) return;
  const { ppid } = process;
  let npmPid = ppid;
  // Some shells replace themselves with the command, and then the parent is npm. Without `ps`, only it is watched.
  execFile("ps", ["-o", "ppid=", "-o", "args=", "-p", `${ppid}`], (_error, psOutput) => {
    npmPid = Number(/^\s*([1-9]\d*) +\S*sh -c /.exec(psOutput)?.[1] ?? ppid);
  });
  setInterval(() => (process.ppid !== ppid || hasExited(npmPid)) && process.exit(), PARENT_POLL_INTERVAL_MS).unref();
}

function hasExited(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    // As root, npm may run a script as another user, who is not allowed to signal it.
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/**
 * After a `kill -9` of this process workerd would keep running, holding the port and the database. So each later
 * workerd gets a watchdog shell that reads a pipe from this process, and kills workerd when the pipe closes.
 */
export function killWorkerdOnExit(): void {
  // On Windows, child processes already exit with Node.
  if (process.platform === "win32") return;
  // Miniflare does not expose its child's process id.
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => basename(child.spawnfile).startsWith("workerd") && startWatchdog(child));
  });
}

function startWatchdog(workerd: ChildProcess): void {
  const watchdog = spawn("/bin/sh", ["-c", `read _; kill -9 ${workerd.pid}`], { stdio: ["pipe", "ignore", "ignore"] });
  // Without a shell the instance still works, and only this safeguard is lost.
  watchdog.on("error", () => {}).unref();
  (watchdog.stdin as Socket).unref();
  workerd.once("exit", () => watchdog.kill());
}
