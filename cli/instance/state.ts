import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { writeFileAtomically } from "../atomic-file.ts";
import { CliError } from "../errors.ts";
import { readFileIfExists } from "./instance-file.ts";

const SecretsSchema = z.object({
  ownerToken: z.string(),
  /** The API Worker's API_SECRET. `dev` generates it if it is absent. */
  apiSecret: z.optional(z.string()),
  /** Set with the first `apiSecret`, so that deleting `apiSecret` does not make `dev` adopt tokens again. */
  hasTokenMacs: z.optional(z.boolean()),
  /** The witness's secrets, under the names that a deployment gives them. A number or a list counts as its JSON. */
  witness: z.record(
    z.string(),
    z.pipe(
      z.unknown(),
      z.transform((value) => (typeof value === "string" ? value : JSON.stringify(value))),
    ),
  ),
  /** Set when the log is in an application's own local database. */
  databaseId: z.optional(z.string()),
  /** "due" persists after an interrupted first start, so that the next start finishes loading the sample. */
  sample: z.enum(["due", "loaded", "none"]),
  sampleTokens: z.array(z.object({ role: z.string(), subject: z.string(), token: z.string() })),
});
export type Secrets = z.infer<typeof SecretsSchema>;

export const getSecretsPath = (stateDir: string): string => join(stateDir, "secrets.json");

/** A new directory gets a .gitignore, so that its key is not committed with the enclosing project. */
export function createStateDirectory(stateDir: string): void {
  const isNew = mkdirSync(stateDir, { recursive: true, mode: 0o700 }) !== undefined;
  if (isNew) writeFileSync(join(stateDir, ".gitignore"), "*\n");
}

/** Returns null on first use. A damaged file is never replaced, since it holds the only copy of the key. */
export function readSecrets(stateDir: string): Secrets | null {
  const path = getSecretsPath(stateDir);
  const text = readFileIfExists(path);
  if (text === null) return null;
  const secrets = SecretsSchema.safeParse(tryOrNull(() => JSON.parse(text.trim())));
  if (secrets.success) return secrets.data;
  const field = secrets.error.issues[0]?.path.join(".");
  const problem = field ? `has an invalid or missing ${field}` : "is not a JSON object";
  throw new CliError(`${path} ${problem}. Fix it, or delete its directory to start over.`);
}

/** Writes atomically with mode 0600. `commit` moves the temporary file to `path`. */
export const writePrivateJson = (path: string, value: object, commit = renameSync): Promise<void> =>
  writeFileAtomically(path, [`${JSON.stringify(value, null, 2)}\n`], { commit });
