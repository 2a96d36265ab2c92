import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { createProgram } from "../../cli/commands/program.ts";
import { createTempDirectory } from "../harness/cli.ts";

/** Collects what is written to `stream` until disposed. */
function captureOutput(stream) {
  const spy = vi.spyOn(stream, "write").mockImplementation((_text, callback) => {
    callback?.();
    return true;
  });
  return { getText: () => spy.mock.calls.map(([text]) => text).join(""), [Symbol.dispose]: () => spy.mockRestore() };
}

/**
 * Runs `import` on `content` in this process, which is cheaper than `runCli`, and returns its stdout. Fails if the
 * command throws or writes to stderr.
 */
export async function importInProcess(log, content, ...args) {
  const file = join(createTempDirectory(), "input");
  writeFileSync(file, content);
  using stdout = captureOutput(process.stdout);
  using stderr = captureOutput(process.stderr);
  vi.stubEnv("SIGNPOST_AUDIT_URL", log.url).stubEnv("SIGNPOST_AUDIT_TOKEN", log.ownerToken);
  try {
    await createProgram().parseAsync(["import", file, ...args], { from: "user" });
  } finally {
    vi.unstubAllEnvs();
  }
  expect(stderr.getText()).toBe("");
  return stdout.getText();
}
