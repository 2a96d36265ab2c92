import { describe, expect, test } from "vitest";
import { LocalWorkers } from "../../cli/local/miniflare.ts";
import { runCli } from "./cli.ts";
import { runCliInProcess } from "./cli-in-process.ts";
import { ON_WORKERD, useLog } from "./use-log.ts";

const log = useLog({ inMemory: true });

test("a command returns the same exit code and output in this process as in its own", async () => {
  expect(log.workers).not.toBeInstanceOf(LocalWorkers);
  await log.seedDays("2025-03-01", 2);
  const commands = [["export"], ["status"], ["verify"]];
  const runAll = (runCommand) => Promise.all(commands.map((args) => runCommand(args, { log })));
  const expected = await runAll(runCli);
  expect(expected.map(({ code }) => code)).toEqual([0, 1, 2]);
  expect(await runAll(runCliInProcess)).toEqual(expected);
});

describe("a suite that is ON_WORKERD", ON_WORKERD, () => {
  test("runs on workerd", () => expect(log.workers).toBeInstanceOf(LocalWorkers));
});
