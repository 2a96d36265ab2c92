import { once } from "node:events";
import { linkSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { RunKind } from "../../sink/documents/schedule.ts";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import { generateToken } from "../../workers/contract/ids.ts";
import { CliError } from "../errors.ts";
import { readFileIfExists } from "./instance-file.ts";
import { writePrivateJson } from "./state.ts";

// The control server through which other commands operate a running instance. It is separate from the API Worker
// because no API token may run the witness or set its secrets. Its address file also locks the state directory.

export interface InstanceControls {
  /** Fires the scheduled handler. False if it threw. */
  runCron(kind: RunKind): Promise<boolean>;
  setSecrets(changes: Record<string, string>): Promise<void>;
}

interface Address {
  pid: number;
  port: number;
  secret: string;
}

const PING_TIMEOUT_MS = 3000;

const getControlFilePath = (stateDir: string): string => join(stateDir, "control.json");

/** Locks `stateDir` until this process exits. Requests wait for `getControls`. */
export async function serveControls(stateDir: string, getControls: () => Promise<InstanceControls>): Promise<void> {
  const secret = generateToken();
  const handleRequest = async (incoming: IncomingMessage): Promise<[number, unknown]> => {
    if (sha256Hex(incoming.headers.authorization ?? "") !== sha256Hex(`Bearer ${secret}`))
      return [401, "Wrong secret."];
    const input = (await json(incoming)) as Record<string, string>;
    if (incoming.url === "/ping") return [200, process.pid];
    if (incoming.url === "/run") return [200, await (await getControls()).runCron(input.kind as RunKind)];
    if (incoming.url === "/secrets") return [200, await (await getControls()).setSecrets(input)];
    return [404, "No such control."];
  };
  const server = createServer(async (incoming, response) => {
    const [status, body] = await handleRequest(incoming).catch((error): [number, string] => [500, String(error)]);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body ?? null));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  await acquireLock(stateDir, { pid: process.pid, port: (server.address() as AddressInfo).port, secret });
}

/** Returns null if no instance is running on `stateDir`. */
export async function findControls(stateDir: string): Promise<InstanceControls | null> {
  const address = await findLiveAddress(readFileIfExists(getControlFilePath(stateDir)));
  return (
    address && {
      runCron: (kind) => sendControlRequest(address, "/run", { kind }),
      setSecrets: (changes) => sendControlRequest(address, "/secrets", changes),
    }
  );
}

async function acquireLock(stateDir: string, address: Address): Promise<void> {
  const path = getControlFilePath(stateDir);
  while (!(await createExclusively(path, address))) {
    const fileText = readFileIfExists(path);
    const holder = await findLiveAddress(fileText);
    if (holder) {
      throw new CliError(
        `An instance is already running on ${stateDir}, as process ${holder.pid}. Stop it, or give another --state.`,
      );
    }
    // The lock is stale. Another process may have replaced it during the ping.
    if (readFileIfExists(path) === fileText) rmSync(path, { force: true });
  }
  process.once("exit", () => rmSync(path, { force: true }));
}

async function createExclusively(path: string, address: Address): Promise<boolean> {
  try {
    await writePrivateJson(path, address, linkSync);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

/** A process id can be reused, so the process must also respond. A suspended process still holds the lock. */
async function findLiveAddress(text: string | null): Promise<Address | null> {
  const address = tryOrNull((): Address => JSON.parse(text ?? ""));
  if (!address || !tryOrNull(() => process.kill(address.pid, 0))) return null;
  const timeout = AbortSignal.timeout(PING_TIMEOUT_MS);
  const pid = await sendControlRequest(address, "/ping", {}, timeout).catch(() => null);
  return pid === address.pid || timeout.aborted ? address : null;
}

/** Avoids fetch, which times out after five minutes: a first run over years of history may take longer. */
async function sendControlRequest<T>(
  { port, secret }: Address,
  path: string,
  input: object,
  signal?: AbortSignal,
): Promise<T> {
  const headers = { authorization: `Bearer ${secret}` };
  const incoming = request({ host: "127.0.0.1", port, path, method: "POST", headers, agent: false, signal });
  const [response] = (await once(incoming.end(JSON.stringify(input)), "response").catch(() => {
    throw new CliError("The local instance stopped before it responded.");
  })) as [IncomingMessage];
  const body = await json(response);
  if (response.statusCode !== 200) throw new CliError(`The local instance rejected the request: ${body}`);
  return body as T;
}
