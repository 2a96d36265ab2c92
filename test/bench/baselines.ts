// The baselines that the product is compared with. They run inside workerd, and are optimized.
import { readPages } from "../../workers/audit/query/pages.ts";
import { ceilingForPerson } from "../../workers/audit/read-scope.ts";
import { injected } from "../harness/bindings.ts";

const COLUMNS = "id, at, actor, action, folder, target, occurred_at, via, detail";
const PAGE_ROWS = 5000;
const encoder = new TextEncoder();

/** Counts one D1 call, and gives it the same latency as the product's. */
async function callD1(perform) {
  injected.usage.queries++;
  if (injected.limits.latencyMs) await scheduler.wait(injected.limits.latencyMs);
  return perform();
}

/** Keyset pages of plain arrays, which is D1's cheapest form of row. */
async function* readRawPages(db, { since = "", until = "9" }) {
  const statement = db.prepare(
    `SELECT ${COLUMNS} FROM audit_log WHERE (at, id) > (?, ?) AND at < ? ORDER BY at, id LIMIT ${PAGE_ROWS}`,
  );
  for (let after = [since, ""]; after;) {
    const rows = await callD1(() => statement.bind(...after, until).raw());
    after = rows.length === PAGE_ROWS && [rows.at(-1)[1], rows.at(-1)[0]];
    yield rows;
  }
}

/** Each row's hash covers the previous hash, so the rows are hashed sequentially. */
export async function hashRowChain({ DB }, window) {
  const buffer = new Uint8Array(128 * 1024);
  for await (const rows of readRawPages(DB, window)) {
    for (const row of rows) {
      const { written } = encoder.encodeInto(JSON.stringify(row), buffer.subarray(32));
      buffer.set(new Uint8Array(await crypto.subtle.digest("SHA-256", buffer.subarray(0, 32 + written))));
    }
  }
  return buffer.subarray(0, 32).toHex();
}

export async function hashRawRows({ DB }, window) {
  const stream = new crypto.DigestStream("SHA-256");
  const writer = stream.getWriter();
  for await (const rows of readRawPages(DB, window)) {
    await writer.write(encoder.encode(rows.map((row) => `${JSON.stringify(row)}\n`).join("")));
  }
  await writer.close();
  return new Uint8Array(await stream.digest).toHex();
}

/** The lower bound for any verification: D1 builds the lines, and the Worker only counts their bytes. */
export async function discardLines({ DB }, window) {
  let bytes = 0;
  for await (const { chunks } of readPages(DB, ceilingForPerson("owner"), { since: null, ...window }))
    for (const chunk of chunks) bytes += chunk.length;
  return bytes;
}

/** Reads each day's seal and then its rows, sequentially. Returns the number of days that match. */
export async function verifyDayByDay(env, { days }) {
  let matched = 0;
  for (const day of days) {
    const [note] = await env.SINK_READER.read([`seals/${day}.note`]);
    const { since, until, digest } = JSON.parse(new TextDecoder().decode(note).split("\n")[0]);
    matched += Number(digest === (await hashRawRows(env, { since: since ?? "", until })));
  }
  return matched;
}

export function countInOneScan({ DB }) {
  const sql = `SELECT count(*) AS entries, min(at) AS oldest, max(at) AS newest, count(DISTINCT actor) AS actors,
               count(*) FILTER (WHERE actor = '[redacted]') AS unattributed FROM audit_log`;
  return callD1(() => DB.prepare(sql).first());
}

export function prepareBareInsert(db, { actor, action, folder, target, detail }) {
  return db
    .prepare(
      `INSERT INTO audit_log (${COLUMNS}) VALUES (?, strftime('%Y-%m-%dT%H:%M:%fZ', 'now'), ?, ?, ?, ?, NULL, NULL, ?)`,
    )
    .bind(`aud_${crypto.randomUUID()}`, actor, action, folder, target, JSON.stringify(detail));
}

export async function insertPerRow({ DB }, events) {
  return (await callD1(() => DB.batch(events.map((event) => prepareBareInsert(DB, event))))).length;
}
