import pLimit from "p-limit";
import type { Signed } from "../../sink/documents/document.ts";
import type { Seal } from "../../sink/documents/seal.ts";
import type { MirrorObject, MirrorScope } from "../../sink/objects/object-kind.ts";
import { OBJECT_KINDS } from "../../sink/objects/registry.ts";
import { withLatestAmendments } from "../../sink/trust/amendments.ts";
import type { Chain } from "../../sink/trust/chain.ts";
import { CliError } from "../errors.ts";
import { Progress } from "../terminal.ts";
import type { MirrorDirectory } from "./directory.ts";

/** Copies the sink's objects that a mirror lacks. Each object kind verifies its own before they are stored. */
export class SinkCopier {
  readonly added: Record<string, number> = { seals: 0, fingerprints: 0, reports: 0, amendments: 0, timestamps: 0 };
  /** Objects that a signed document names, and that the server lacks or has with other content. */
  readonly damaged = new Set<string>();
  /** Objects that are not this log's. */
  readonly foreign = new Set<string>();
  readonly progress = new Progress();
  readonly #directory: MirrorDirectory;
  readonly #seals: Signed<Seal>[];
  readonly #runExclusively = pLimit(1);
  #chain: Chain;

  constructor(chain: Chain, seals: Signed<Seal>[], directory: MirrorDirectory) {
    this.#chain = chain;
    this.#seals = seals;
    this.#directory = directory;
  }

  async copyObjects(): Promise<void> {
    const scope: MirrorScope = { chain: this.#chain, seals: this.#seals, lacksKey: (key) => !this.#directory.has(key) };
    for (const kind of OBJECT_KINDS)
      for await (const object of kind.readForMirror?.(scope) ?? []) await this.#addObject(object);
  }

  /** Copies any amendments that the witness has made since the chain was opened, and returns the chain with them. */
  copyNewAmendments(): Promise<Chain> {
    return this.#runExclusively(async () => {
      const knownCount = this.#chain.objects.size;
      this.#chain = await withLatestAmendments(this.#chain);
      if (this.#chain.objects.size > knownCount) await this.copyObjects();
      return this.#chain;
    });
  }

  async #addObject(object: MirrorObject): Promise<void> {
    const { key } = object;
    if ("problem" in object) {
      if (object.problem === "changed") throw new CliError(`${key} changed on the server while it was being copied.`);
      this[object.problem].add(key);
      return;
    }
    this.progress.update(() => `Copying ${key}`);
    await this.#directory.add(key, [object.bytes]);
    if (object.counter) this.added[object.counter] = (this.added[object.counter] ?? 0) + 1;
  }
}
