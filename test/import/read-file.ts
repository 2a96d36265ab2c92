import { Readable } from "node:stream";
import { checkFile } from "../../cli/import/check.ts";
import { ColumnMap } from "../../cli/import/columns.ts";
import { Spool } from "../../cli/import/spool.ts";

/** Format detection buffers this much of the input, however it is chunked. */
const FIRST_CHUNK_BYTES = 65_536;

/** Returns the batches that an import of `content` would send. Each chunk after the first has `chunkBytes`. */
export async function readBatches(content, { map = [], defaults = [], chunkBytes = 65_536, ...options } = {}) {
  const bytes = Buffer.from(content);
  const chunks = [bytes.subarray(0, FIRST_CHUNK_BYTES)];
  for (let start = FIRST_CHUNK_BYTES; start < bytes.length; start += chunkBytes)
    chunks.push(bytes.subarray(start, start + chunkBytes));
  using spool = new Spool();
  await checkFile(Readable.from(chunks), new ColumnMap(map, defaults), options, spool);
  return [...spool.readBatches()].map((batch) => batch.map(({ row }) => row));
}

export const readRows = async (content, options = {}) => (await readBatches(content, options)).flat();

export const toJsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
