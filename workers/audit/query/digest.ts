import sql from "sql-template-tag";
import { createHasher } from "../../../sink/encoding/hash.ts";
import type { RowKey } from "../../../sink/encoding/line.ts";
import { encodeKey } from "../../contract/cursor.ts";
import type { Digest } from "../../contract/reads.ts";
import { type Database, select } from "../database.ts";
import type { ReadScope } from "../read-scope.ts";
import { decodeKey } from "./keys.ts";
import { readPages } from "./pages.ts";
import { splitScanRanges } from "./scan-ranges.ts";
import { checkWindow, type WindowInput } from "./window.ts";

/**
 * Returns the SHA-256 of the canonical lines that are visible in `scope` and `window`, over at most
 * `AUDIT_DIGEST_MAX_ROWS` rows. If the digest is not `complete`, pass its `next` as `after` to resume.
 */
export async function auditDigest(
  db: Database,
  scope: ReadScope,
  window: WindowInput = {},
  after?: string,
): Promise<Digest> {
  const range = { ...checkWindow(window), after: await decodeKey(db, scope, after, "digestAfter") };
  const hasher = createHasher();
  let rowCount = 0;
  const part = { rows: 0, bytes: 0 };
  let partEnd: RowKey | null = null;
  const search = { range, filters: {}, maxRows: Number.POSITIVE_INFINITY };
  for await (const { range: scanRange, buildFromClause } of splitScanRanges(db, scope, search)) {
    let unreadRange = scanRange;
    if (partEnd === null) {
      for await (const page of readPages(db, scope, scanRange, { stopsAtPartEnd: true, part, buildFromClause })) {
        for (const chunk of page.chunks) await hasher.update(chunk);
        rowCount += page.rows;
        if (page.endsPart) partEnd = page.last;
        unreadRange = { ...scanRange, after: page.last };
      }
    }
    if (partEnd === null) continue;
    // The part is full, so the digest is complete only if no visible row follows it.
    const [[nextRow]] = await select<[unknown]>(db, sql`SELECT 1 FROM ${buildFromClause(unreadRange)} LIMIT 1`);
    if (nextRow) return { value: await hasher.digestHex(), rows: rowCount, complete: false, next: encodeKey(partEnd) };
  }
  return { value: await hasher.digestHex(), rows: rowCount, complete: true, next: null };
}
