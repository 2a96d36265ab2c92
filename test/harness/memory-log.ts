import { TestLog } from "./log.ts";

/** A TestLog whose Workers run in this process, on in-memory stores. Use it unless the test depends on workerd. */
export class MemoryLog extends TestLog {
  isInMemory = true;

  async startWorkers(settings, options) {
    if (Object.keys(options).length > 0) throw new Error(`These options require workerd: ${Object.keys(options)}.`);
    // Imported here, so that a file which uses only workerd does not load the Workers' source.
    const { MemoryWorkers } = await import("./memory-workers.ts");
    return new MemoryWorkers().start(settings);
  }

  sendControl(name, input) {
    return this.workers.sendControl(name, input);
  }

  /** Omits `rowsRead`, which node:sqlite does not count. `rowsWritten` excludes index entries. */
  async measureUsage(work) {
    const { rowsRead: _, ...usage } = await super.measureUsage(work);
    return usage;
  }
}
