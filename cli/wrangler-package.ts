import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import { peerDependencies } from "../package.json";
import { tryOrNull } from "../sink/encoding/bytes.ts";
import { CliError } from "./errors.ts";
import { resolvePackagePath } from "./package-root.ts";

/**
 * Returns the directory of the wrangler that `npx wrangler` runs in the working directory, or else of this package's
 * peer dependency. An older Miniflare crashes on state that a newer one wrote, so the project's own version comes first.
 */
export function findWranglerDirectory(): string {
  const range = peerDependencies.wrangler;
  const installCommand = "`npm install --save-dev wrangler@latest`";
  const manifestPath = tryOrNull(() =>
    createRequire(import.meta.url).resolve("wrangler/package.json", { paths: [process.cwd(), resolvePackagePath()] }),
  );
  if (manifestPath === null)
    throw new CliError(`This command requires wrangler ${range}, which is not installed. Run ${installCommand}.`);
  const directory = dirname(manifestPath);
  const { version } = JSON.parse(readFileSync(manifestPath, "utf8"));
  if (satisfies(version, range, { includePrerelease: true })) return directory;
  throw new CliError(
    `This command requires wrangler ${range}, but ${directory} has version ${version}. Run ${installCommand}.`,
  );
}
