// Installs the dependencies on a bare clone, or after the lock file has changed. It can import none of them.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const root = new URL("../../", import.meta.url);

/** @param {string} path */
const getModifiedMs = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (getModifiedMs("node_modules/.package-lock.json") < getModifiedMs("package-lock.json")) {
  console.error("Installing dependencies…");
  execSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund", { cwd: root, stdio: ["ignore", 2, 2] });
}
