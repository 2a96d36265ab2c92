import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalWorkers } from "../../cli/local/miniflare.ts";
import { AuditClient } from "../../workers/client/client.ts";
import { createTempDirectory } from "../harness/cli.ts";
import { getRelativeDay } from "../harness/days.ts";
import { startDev } from "../local/running.ts";
import { useBrowser } from "./browser.ts";
import { expectText, getHeadline, getRegion, navigate } from "./page.ts";

// Runs each Copy button's exact text in a plain shell, from another directory, against a real local instance.

const instance = {};
const openConsole = useBrowser(instance);
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

async function startInstance(directory, ...args) {
  const { url, token, stop } = await startDev(directory, "--state", "it's here", ...args);
  Object.assign(instance, { url, ownerToken: token });
  return { stop, owner: new AuditClient({ url, token }) };
}

/** Clicks each button that copies a command, and returns the distinct clipboard texts. */
async function copyAllCommands(page) {
  const lines = new Set();
  for (const control of await page.getByRole("button", { name: /^Cop(y|ied) the .*command/ }).all()) {
    await control.click();
    await expectText(control).toMatch(/^Copied/);
    lines.add(await page.evaluate(() => navigator.clipboard.readText()));
  }
  return [...lines];
}

/** Runs `line` in a pseudo-terminal from `script`, and confirms every prompt. */
async function runInTerminal(line, exitCode = 0) {
  const args = process.platform === "linux" ? ["-qec", line, "/dev/null"] : ["-q", "/dev/null", "sh", "-c", line];
  const shell = spawn("script", args, { cwd: createTempDirectory(), env: { PATH: "/usr/bin:/bin", SHELL: "/bin/sh" } });
  let output = "";
  shell.stdout.on("data", (chunk) => {
    output += chunk;
    if (String(chunk).includes("[y/n]")) shell.stdin.write("y\n");
  });
  const [code] = await once(shell, "close");
  expect(code, `${line}\n${output}`).toBe(exitCode);
  return output;
}

test("from a witness that is not started, through tampering, to a repair and an acknowledgement", async () => {
  const directory = createTempDirectory();
  const first = await startInstance(directory, "--empty");
  const createRow = (id, offset) => ({
    id,
    at: `${getRelativeDay(offset)}T12:00:00.000Z`,
    actor: "ada",
    action: "note.update",
  });
  await first.owner.importRows([createRow("kept", -4), createRow("repaired", -3)]);
  const [startCommand, ...others] = await openConsole("#/", CLIPBOARD).then(async ({ page }) => {
    await getRegion(page, "Needs attention").waitFor();
    return copyAllCommands(page);
  });
  expect(others).toEqual([]);
  await runInTerminal(startCommand);
  expect((await first.owner.witness()).started).toBe(true);
  await runInTerminal(startCommand.replace("witness start", "witness run"));
  await first.stop();

  const workers = await LocalWorkers.start({
    stateDir: join(directory, "it's here"),
    apiSecrets: {},
    witnessSecrets: {},
  });
  await workers.runSql("UPDATE audit_log SET actor = 'eve' WHERE id IN ('kept', 'repaired')");
  await workers.stop();

  const { owner } = await startInstance(directory);
  const { page } = await openConsole(`#/day/${getRelativeDay(-4)}`, CLIPBOARD);
  await page.getByText("Or acknowledge it").click();
  await page.getByRole("table", { name: "kept" }).waitFor();
  expect((await copyAllCommands(page)).join()).not.toContain("acknowledge");
  const acknowledgement = { by: "admin O'Neil", reason: 'A "planned" fix; see $TICKET & `notes`' };
  await page.getByLabel("Your name").fill(acknowledgement.by);
  await page.getByLabel("Reason").fill(acknowledgement.reason);
  const [repair, acknowledge, verify, ...more] = await copyAllCommands(page);
  expect(more).toEqual([]);

  expect(await runInTerminal(verify, 1)).toContain("kept");
  await runInTerminal(acknowledge);
  await runInTerminal(startCommand.replace("witness start", "witness run"), 1);
  expect((await owner.witness()).acknowledged).toMatchObject([{ acknowledged: acknowledgement }]);
  await runInTerminal(repair);
  expect((await owner.page({ id: "repaired" })).rows).toMatchObject([{ actor: "ada" }]);
  await navigate(page, "#/");
  await expectText(getHeadline(page)).toMatch(/^No finding is open/);

  const member = await owner.createToken({ subject: "member-1", role: "member" });
  expect(await new AuditClient({ url: instance.url, token: member.token }).me()).not.toHaveProperty("local");
});
