import { once } from "node:events";
import { createServer } from "node:net";
import pLimit from "p-limit";
import { afterAll, beforeAll } from "vitest";
import { measureLiveHeapMb } from "../bench/heap.ts";
import { TestLog } from "./log.ts";

/** One workerd for the file, with an inspector. `sampleHeapMb(worker)` returns that Worker's live heap. */
export function useInspectedLog(options = {}) {
  const log = new TestLog();
  // The inspector takes one snapshot at a time.
  const runExclusively = pLimit(1);
  let inspectorPort = 0;
  beforeAll(async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    inspectorPort = server.address().port;
    await once(server.close(), "close");
    await log.start({ ...options, shared: { inspectorPort } });
  });
  afterAll(() => log.stop());
  return { log, sampleHeapMb: (worker) => runExclusively(() => measureLiveHeapMb(inspectorPort, worker)) };
}
