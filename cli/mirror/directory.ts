import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Lines } from "../../sink/encoding/line.ts";
import { writeFileAtomically } from "../atomic-file.ts";
import { CliError } from "../errors.ts";

const STAGING_DIRECTORY = ".signpost-audit-partial";

interface AddOptions {
  mode?: number;
  mayReplace?: boolean;
  isValid?: (stagedPath: string) => Promise<boolean>;
}

/**
 * The writing side of a mirror. A file is staged completely and then renamed, so an interruption
 * leaves only staged files, which the next run clears. Every key is made by a format
 * function from a checked day, hash or number: no name that a server gives is ever a path.
 */
export class MirrorDirectory {
  readonly path: string;

  constructor(directory: string) {
    this.path = directory;
  }

  has(key: string): boolean {
    return existsSync(join(this.path, key));
  }

  /** Replaces no file unless told to. `isValid` may inspect the staged file first, and reject it. */
  async add(key: string, content: Lines, { mode = 0o666, isValid, mayReplace }: AddOptions = {}): Promise<void> {
    const [path, temporaryDirectory] = [join(this.path, key), join(this.path, STAGING_DIRECTORY)];
    for (const directory of [dirname(path), temporaryDirectory]) await mkdir(directory, { recursive: true });
    const commit = async (staged: string): Promise<void> => {
      if ((isValid && !(await isValid(staged))) || (!mayReplace && existsSync(path))) return;
      await rename(staged, path).catch((error) => {
        if (existsSync(staged)) throw error;
        throw new CliError(`Another mirror command is writing to ${this.path}. Run one at a time; nothing was lost.`);
      });
    };
    await writeFileAtomically(path, content, { mode, temporaryDirectory, commit });
  }

  clearStaging(): Promise<void> {
    return rm(join(this.path, STAGING_DIRECTORY), { recursive: true, force: true });
  }
}
