import { afterAll, beforeAll, beforeEach } from "vitest";
import { TestLog } from "./log.ts";
import { MemoryLog } from "./memory-log.ts";

/** The options of a test or suite that runs on workerd, in a file whose log is otherwise in memory. */
export const ON_WORKERD = { meta: { onWorkerd: true } };

/**
 * One log for the file or suite, which is reset before each test unless `keep` is set. It runs on workerd unless
 * `inMemory` is set. In that case it forwards to a second log, on workerd, during each test that is `ON_WORKERD`.
 */
export function useLog({ keep = false, inMemory = false, ...options } = {}) {
  const defaultLog = inMemory ? new MemoryLog() : new TestLog();
  const usedLogs = new Set();
  let workerdLog = inMemory ? null : defaultLog;
  let currentLog = defaultLog;
  beforeAll(() => defaultLog.start(options).then(() => {}));
  beforeEach(async ({ task }) => {
    if (task.meta.onWorkerd) workerdLog ??= await new TestLog().start(options);
    currentLog = task.meta.onWorkerd ? workerdLog : defaultLog;
    if (usedLogs.has(currentLog) && !keep) await currentLog.reset();
    usedLogs.add(currentLog);
  });
  afterAll(() => Promise.all([defaultLog.stop(), inMemory && workerdLog?.stop()]));
  if (!inMemory) return defaultLog;
  return new Proxy(defaultLog, {
    get: (_, name) => (typeof currentLog[name] === "function" ? currentLog[name].bind(currentLog) : currentLog[name]),
  });
}
