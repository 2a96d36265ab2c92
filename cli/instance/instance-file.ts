import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const DEFAULT_STATE_DIR = ".signpost-audit";

/** The connection details that a local instance writes to its state directory for the other commands. */
export interface InstanceFile {
  url: string;
  ownerToken: string;
  publicKey: string;
}

export const resolveStateDirectory = (stateOption?: string): string =>
  resolve(stateOption ?? (process.env.SIGNPOST_AUDIT_STATE || DEFAULT_STATE_DIR));

export const getInstanceFilePath = (stateDir: string): string => join(stateDir, "instance.json");

/** Returns null if no instance has run on `stateDir`. */
export function readInstanceFile(stateDir: string): InstanceFile | null {
  return JSON.parse(readFileIfExists(getInstanceFilePath(stateDir)) ?? "null");
}

export function readFileIfExists(path: string): string | null {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return null;
    throw error;
  }
}
