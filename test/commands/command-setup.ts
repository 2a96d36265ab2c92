import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { signDocument } from "../../sink/documents/document.ts";
import { parseSigningKey } from "../../sink/encoding/keys.ts";
import { createTempDirectory, runCli } from "../harness/cli.ts";
import { runCliInProcess } from "../harness/cli-in-process.ts";
import { addDays, formatClockOption, getRelativeDay, NOON_YESTERDAY } from "../harness/days.ts";

/** The last day that is due, by a command's default clock. */
export const LAST = getRelativeDay(-2);
export const SEALED = ["--until", getRelativeDay(-1)];

export const getRelativeRowId = (offset, index) => `${getRelativeDay(offset)}-${String(index).padStart(7, "0")}`;

/**
 * Runs a command as the log's owner, with its key pinned and its clock at `time`. Against an in-memory log it runs
 * in this process, unless `spawn` is set.
 */
export function runAsOwner(log, args, env = {}, { time = NOON_YESTERDAY, spawn = !log.isInMemory } = {}) {
  const clockOffsetMs = new Date(time).getTime() - Date.now();
  const options = { log, env: { SIGNPOST_AUDIT_KEY: log.key.publicKey, ...env } };
  if (!spawn) return runCliInProcess(args, { ...options, clockOffsetMs });
  options.env.NODE_OPTIONS = `${formatClockOption(clockOffsetMs)} ${env.NODE_OPTIONS ?? ""}`;
  return runCli(args, options);
}

export async function runJsonAsOwner(log, args, env = {}, options = {}) {
  const { code, stdout, stderr } = await runAsOwner(log, [...args, "--json"], env, options);
  if (stdout === "") throw new Error(`Exit ${code}: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
}

export const listVerdicts = ({ days }) => days.map(({ verdict }) => verdict);

/** Returns each row that a finding names as "kind id", sorted. */
export const listNamedRows = ({ days }) =>
  days.flatMap(({ findings }) => findings.flatMap(({ kind, rows }) => rows.map(({ id }) => `${kind} ${id}`))).sort();

export const signBody = async (body, key) => signDocument(body, await parseSigningKey(key.privateKey));

/** Acknowledges every open finding, and runs the witness to sign the acknowledgement. */
export async function acknowledgeAll(log, date = LAST) {
  await log.runDailyAfter(date, "03:10:00");
  const entry = { id: (await log.readReport()).findingsId, by: "owner", reason: "erasure request" };
  await log.configureWitness({ WITNESS_ACKNOWLEDGED: JSON.stringify([entry]) });
  await log.runDailyAfter(date, "03:20:00");
}

/** Copies the sink's objects to a new directory, as an S3 tool would, and adds the rows of `rowDays`. */
export async function copyBucket(log, rowDays = []) {
  const directory = createTempDirectory();
  for (const key of await log.sink.list()) {
    mkdirSync(dirname(join(directory, key)), { recursive: true });
    writeFileSync(join(directory, key), await log.sink.get(key));
  }
  for (const date of rowDays)
    cpSync(await saveExport(log, { since: date, until: addDays(date) }), join(directory, `rows/${date}.jsonl`));
  return directory;
}

export function readFiles(directory) {
  const paths = readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [relative(directory, path), readFileSync(path, "utf8")]));
}

/**
 * Starts a proxy for the log, and returns the environment that points at it. `edit(url, body)` returns another
 * body, `{brokenAfter}` to drop the connection after those bytes, or nothing to forward the response.
 */
export async function startProxy(log, edit) {
  const server = createServer(async (request, response) => {
    const upstream = await log.sendRequest(request.url);
    const body = await upstream.text();
    const edited = (await edit(new URL(request.url, log.url), body)) ?? body;
    response.writeHead(upstream.status, { "content-type": upstream.headers.get("content-type") });
    if (typeof edited === "string") response.end(edited);
    else response.write(edited.brokenAfter, () => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return { SIGNPOST_AUDIT_URL: `http://127.0.0.1:${server.address().port}` };
}

export const isExportOf = (url, date) =>
  url.pathname.endsWith("/export") && url.searchParams.get("since")?.startsWith(date);

/** Saves a canonical export, transformed by `edit`, and returns its path. */
export async function saveExport(log, window = {}, edit = (text) => text) {
  const response = await log.sendRequest(
    `/api/audit/export?${new URLSearchParams({ format: "canonical", ...window })}`,
  );
  const path = join(createTempDirectory(), "export.jsonl");
  writeFileSync(path, edit(await response.text()));
  return path;
}
