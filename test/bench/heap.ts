import { once } from "node:events";
import { WebSocket } from "undici";

/**
 * Returns a Worker's live heap in MB, from workerd's inspector. It includes buffers, as Cloudflare's 128 MB limit does.
 * The inspector sometimes closes a new connection, which is then retried.
 */
export async function measureLiveHeapMb(inspectorPort, worker, remainingAttempts = 5) {
  const socket = new WebSocket(`ws://127.0.0.1:${inspectorPort}/core:user:${worker}`, {
    headers: { origin: "http://localhost" },
  });
  const closed = once(socket, "close").then(() => null);
  const usage = await Promise.race([readHeapUsage(socket), closed]);
  socket.close();
  await closed;
  if (usage) return (usage.usedSize + (usage.backingStorageSize ?? 0)) / 1e6;
  if (remainingAttempts === 1) throw new Error("The inspector keeps closing the connection.");
  return measureLiveHeapMb(inspectorPort, worker, remainingAttempts - 1);
}

async function readHeapUsage(socket) {
  const send = (id, method) =>
    new Promise((resolve) => {
      socket.addEventListener("message", ({ data }) => {
        const message = JSON.parse(data);
        if (message.id === id) resolve(message.result);
      });
      socket.send(JSON.stringify({ id, method, params: {} }));
    });
  await once(socket, "open");
  // A snapshot is the one way to make workerd collect garbage.
  await send(1, "HeapProfiler.takeHeapSnapshot");
  return send(2, "Runtime.getHeapUsage");
}
