import { createHash } from "node:crypto";
import { expect } from "vitest";

export const EVENT = { actor: "ada", action: "note.update" };

export const createEventId = () => `aud_${crypto.randomUUID()}`;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

export async function collectItems(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Asserts that the response is a problem document, and returns it. */
export async function readProblem(pendingResponse) {
  const response = await pendingResponse;
  const text = await response.text();
  expect(response.headers.get("content-type"), text.slice(0, 300)).toBe("application/problem+json");
  const problem = JSON.parse(text);
  expect(problem).toMatchObject({ type: "about:blank", title: expect.any(String), status: response.status });
  return problem;
}

/** Reads the rows directly from the table, in key order. */
export const readStoredRows = (log, where = "true") =>
  log.runSql(`SELECT * FROM audit_log WHERE ${where} ORDER BY at, id`);

/** Canonical lines, built with none of the product's code. */
export const formatLines = (rows) => rows.map((row) => `${JSON.stringify(Object.values(row))}\n`).join("");

export const listIds = (rows) => rows.map(({ id }) => id);

export const readExport = async (client, query = {}) =>
  Buffer.concat(await collectItems(client.export(query))).toString();

/** Makes the API Worker's next D1 call number `callNumber` fail with `fault`. */
export function failQuery(log, callNumber, fault = { error: "D1_ERROR: The store is down." }) {
  let callCount = 0;
  return log.interceptCalls(({ store }) => (store === "d1" && ++callCount === callNumber ? fault : null));
}
