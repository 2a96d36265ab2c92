import { sleep } from "../../sink/outbound/retry.ts";
import type { FolderRule, IssuedToken, NewFolderRule, NewToken, Token } from "../contract/access.ts";
import { AuditError } from "../contract/errors.ts";
import type { AuditEvent, Imported, ImportRow, Recorded } from "../contract/events.ts";
import { withIds } from "../contract/ids.ts";
import { findDetailProblem } from "../contract/json.ts";
import { ADOPTION_MAX_TOKENS } from "../contract/limits.ts";
import type { AuditPage, AuditQuery, AuditRow, Counts, CountsQuery, ExportQuery } from "../contract/reads.ts";
import type { AdoptableToken } from "../contract/token-adoption.ts";
import type {
  Bucket,
  CheckBody,
  Checked,
  DaysQuery,
  History,
  Me,
  Repaired,
  RepairRow,
  SinkObject,
  SinkPage,
  VerifyPage,
  WitnessDay,
  WitnessDays,
  WitnessStatus,
} from "../contract/witness.ts";
import { streamExport } from "./export.ts";
import {
  ApiError,
  type ApiRequest,
  type ClientOptions,
  createForeignResponseError,
  readBytes,
  readJson,
  sendRequest,
} from "./transport.ts";

export type {
  Caller,
  FolderRule,
  IssuedToken,
  NewFolderRule,
  NewToken,
  Posture,
  Role,
  Token,
} from "../contract/access.ts";
export { AuditError, type ErrorCode } from "../contract/errors.ts";
export type { AuditEvent, Imported, ImportRow, Recorded } from "../contract/events.ts";
export { parseJson, stringifyJson } from "../contract/json.ts";
export type {
  AuditPage,
  AuditQuery,
  AuditRow,
  Counts,
  CountsQuery,
  Digest,
  ExportQuery,
  Filters,
  Integrity,
} from "../contract/reads.ts";
export type { AdoptableToken } from "../contract/token-adoption.ts";
export type {
  Checked,
  DayVerdict,
  Finding,
  History,
  LogVerdict,
  Me,
  Reason,
  Repaired,
  RepairRow,
  SinkObject,
  Verdict,
  VerifyPage,
  WitnessDay,
  WitnessStatus,
} from "../contract/witness.ts";
export { ApiError, type ClientOptions } from "./transport.ts";

type SinkQuery = {
  prefix?: string | undefined;
  search?: string | undefined;
  order?: "key" | "newest" | undefined;
  cursor?: string | undefined;
  limit?: number | undefined;
};

/** A typed client of the HTTP API, for Node, Workers and browsers. Every failure is an `AuditError`. */
export class AuditClient {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
  }

  me(): Promise<Me> {
    return this.#requestJson({ path: "/api/me" });
  }

  /** Stores up to 1,000 events atomically. A retry cannot record an event twice. */
  record(events: AuditEvent | AuditEvent[]): Promise<Recorded> {
    return this.#storeRows("/api/audit", [events].flat());
  }

  importRows(rows: ImportRow[]): Promise<Imported> {
    return this.#storeRows("/api/audit/import", rows);
  }

  page(query: AuditQuery = {}): Promise<AuditPage> {
    return this.#requestJson({ path: "/api/audit", query });
  }

  /** Yields every matching row, fetching each page on demand. */
  async *rows(query: Omit<AuditQuery, "follow"> = {}): AsyncGenerator<AuditRow> {
    for await (const page of this.#iteratePages<AuditPage>("/api/audit", { limit: 1000, ...query })) yield* page.rows;
  }

  /**
   * Polls indefinitely and yields each row once, oldest first. To resume after a restart, save a page's `next` after
   * processing its rows, and pass it as `cursor`.
   */
  async *follow(
    query: Omit<AuditQuery, "follow" | "order" | "until"> = {},
    intervalMs = 2000,
  ): AsyncGenerator<AuditPage> {
    const limit = query.limit ?? 1000;
    for await (const page of this.#iteratePages<AuditPage>("/api/audit", { ...query, limit, follow: true })) {
      yield page;
      if (page.rows.length < limit) await sleep(intervalMs, this.#options.signal);
    }
  }

  /** Counts the matching rows per action, actor, folder or day. */
  counts(query: CountsQuery): Promise<Counts> {
    return this.#requestJson({ path: "/api/audit/counts", query });
  }

  /** Yields the export in chunks of complete rows. Resumes a truncated response, and throws if it cannot. */
  export(query: ExportQuery = {}): AsyncGenerator<Uint8Array> {
    return streamExport(this.#options, query);
  }

  sinkPage(query: SinkQuery = {}, bucket: Bucket = "sink"): Promise<SinkPage> {
    return this.#requestJson({ path: `/api/${bucket}`, query });
  }

  async *sinkObjects(prefix = ""): AsyncGenerator<SinkObject> {
    for await (const page of this.#iteratePages<SinkPage>("/api/sink", { prefix })) yield* page.objects;
  }

  /** Returns null if `bucket` has no object at `key`. */
  async sinkObject(key: string, bucket: Bucket = "sink"): Promise<Uint8Array | null> {
    try {
      const path = `/api/${bucket}/${encodeURIComponent(key)}`;
      return await sendRequest(this.#options, { path }, readBytes);
    } catch (error) {
      if (error instanceof ApiError && error.code === "not_found" && error.field === "key") return null;
      throw error;
    }
  }

  witness(): Promise<WitnessStatus> {
    return this.#requestJson({ path: "/api/witness" });
  }

  async *witnessDays(window: DaysQuery = {}): AsyncGenerator<WitnessDay> {
    for await (const page of this.#iteratePages<WitnessDays>("/api/witness/days", window)) yield* page.days;
  }

  /** Returns the resolved findings and the erasures in `window`. */
  witnessHistory(window: Omit<DaysQuery, "cursor"> = {}): Promise<History> {
    return this.#requestJson({ path: "/api/witness/history", query: window });
  }

  /** Runs server-side verification and yields its pages. The last page's `ok` is the overall result. */
  verify(window: DaysQuery = {}): AsyncGenerator<VerifyPage> {
    return this.#iteratePages("/api/verify", window);
  }

  /** Asks the witness to check `day`, or `day` to `through`. It reports and alerts if their findings changed. */
  async check(days: Omit<CheckBody, "cursor">): Promise<Omit<Checked, "next">> {
    const result: Omit<Checked, "next"> = { days: [], reported: false };
    for (let cursor: string | undefined | null; cursor !== null;) {
      const page: Checked = await this.#requestJson({
        method: "POST",
        path: "/api/witness/check",
        body: { ...days, cursor },
      });
      result.days.push(...page.days);
      result.reported ||= page.reported;
      cursor = page.next;
    }
    return result;
  }

  /** Restores up to 1,000 rows that findings name to their witnessed values. */
  repair(rows: RepairRow[]): Promise<Repaired> {
    return this.#requestJson({ method: "POST", path: "/api/repair", body: rows });
  }

  async tokens(): Promise<Token[]> {
    return (await this.#requestJson<{ tokens: Token[] }>({ path: "/api/tokens" })).tokens;
  }

  createToken(token: NewToken): Promise<IssuedToken> {
    return this.#requestJson({ method: "POST", path: "/api/tokens", body: token, isNonIdempotent: true });
  }

  /** Lists the unrevoked, unexpired tokens that have no valid MAC. It requires OWNER_TOKEN. */
  async adoptableTokens(): Promise<AdoptableToken[]> {
    return (await this.#requestJson<{ tokens: AdoptableToken[] }>({ path: "/api/tokens/adoption" })).tokens;
  }

  /** Adopts the `tokens` that are unchanged since `adoptableTokens` listed them, and returns their ids. */
  async adoptTokens(tokens: AdoptableToken[]): Promise<string[]> {
    const adoptedIds: string[] = [];
    for (let start = 0; start < tokens.length; start += ADOPTION_MAX_TOKENS) {
      const fingerprints = tokens.slice(start, start + ADOPTION_MAX_TOKENS).map(({ fingerprint }) => fingerprint);
      const request: ApiRequest = {
        method: "POST",
        path: "/api/tokens/adoption",
        body: { fingerprints },
        isNonIdempotent: true,
      };
      adoptedIds.push(...(await this.#requestJson<{ adopted: string[] }>(request)).adopted);
    }
    return adoptedIds;
  }

  revokeToken(id: string): Promise<void> {
    return this.#requestJson({ method: "DELETE", path: `/api/tokens/${encodeURIComponent(id)}` });
  }

  /** Returns the number of revoked tokens. OWNER_TOKEN is a Worker secret, so it stays valid. */
  async revokeAllTokens(): Promise<number> {
    const request: ApiRequest = { method: "DELETE", path: "/api/tokens", query: { all: true }, isNonIdempotent: true };
    return (await this.#requestJson<{ revoked: number }>(request)).revoked;
  }

  async folders(): Promise<FolderRule[]> {
    return (await this.#requestJson<{ folders: FolderRule[] }>({ path: "/api/folders" })).folders;
  }

  putFolder(rule: NewFolderRule): Promise<FolderRule> {
    return this.#requestJson({ method: "PUT", path: "/api/folders", body: rule });
  }

  deleteFolder(path: string): Promise<void> {
    return this.#requestJson({ method: "DELETE", path: "/api/folders", query: { path }, isNonIdempotent: true });
  }

  /**
   * Generates ids before the first attempt, so that retries are idempotent. A 2xx status is not enough: the response
   * must list every row.
   */
  async #storeRows<T extends Recorded>(path: string, rows: (AuditEvent | ImportRow)[]): Promise<T> {
    // Serialization can drop values from `detail`, and the server cannot detect that.
    for (const [index, { detail }] of rows.entries()) {
      const field = `[${index}].detail`;
      const problem = findDetailProblem(detail);
      if (problem) throw new AuditError("invalid_field", `${field} ${problem}.`, { field });
    }
    const response = await this.#requestJson<T | undefined>({ method: "POST", path, body: withIds(rows) });
    if (response?.rows?.length === rows.length) return response;
    throw createForeignResponseError(this.#options.url);
  }

  #requestJson<T>(request: ApiRequest): Promise<T> {
    return sendRequest(this.#options, request, readJson<T>);
  }

  async *#iteratePages<T extends { next: string | null }>(
    path: string,
    query: NonNullable<ApiRequest["query"]>,
  ): AsyncGenerator<T> {
    let page = await this.#requestJson<T>({ path, query });
    yield page;
    while (page.next !== null) {
      page = await this.#requestJson<T>({ path, query: { ...query, cursor: page.next } });
      yield page;
    }
  }
}
