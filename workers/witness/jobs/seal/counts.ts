import type { Integrity } from "../../../../sink/documents/seal.ts";
import { FIELD_MAX_BYTES, type StoredRow, type Window } from "../../../../sink/encoding/line.ts";
import { auditIntegrity } from "../../../audit/query/integrity.ts";
import { REDACTED } from "../../../contract/redact/values.ts";
import type { LogAccess } from "../../core/services.ts";

/** The memory for distinct actors, in characters, and the overhead of each. */
const ACTORS_MAX_LENGTH = 12_000_000;
const OVERHEAD_PER_ACTOR = 40;

/** Counts a day's rows as they are sealed, so that the counts are of the sealed rows and cost no query. */
export class IntegrityCounter {
  readonly #actors = new Set<string>();
  #remainingLength = ACTORS_MAX_LENGTH;
  #unattributed = 0;
  #oldest: string | null = null;
  #newest: string | null = null;

  readonly addRow = ([, at, actor]: StoredRow): void => {
    this.#newest = at;
    this.#oldest ??= at;
    if (actor === REDACTED) this.#unattributed++;
    if (typeof actor !== "string" || this.#remainingLength < 0 || this.#actors.has(actor)) return;
    this.#remainingLength -= actor.length + OVERHEAD_PER_ACTOR;
    this.#actors.add(actor);
  };

  /**
   * Queries D1 only for a day that took several runs, or whose actors exceed the memory limit. If that query fails,
   * the day is sealed with this run's counts.
   */
  async getIntegrity(
    { db, scope }: LogAccess,
    window: Window,
    { rowCount, isResumed }: { rowCount: number; isResumed: boolean },
  ): Promise<Integrity> {
    const counted = {
      entries: rowCount,
      oldest: this.#oldest?.slice(0, FIELD_MAX_BYTES) ?? null,
      newest: this.#newest?.slice(0, FIELD_MAX_BYTES) ?? null,
      actors: this.#actors.size,
      unattributed: this.#unattributed,
    };
    if (!isResumed && this.#remainingLength >= 0) return counted;
    return { ...(await auditIntegrity(db, scope, window).catch(() => counted)), entries: rowCount };
  }
}
