import { formatDay } from "../../sink/encoding/days.ts";
import { formatQuantity } from "../../sink/encoding/quantities.ts";
import { CliError } from "../errors.ts";
import { askYesOrNo, isInteractive } from "../prompt.ts";
import { print } from "../terminal.ts";
import { openTarget } from "./open-target.ts";
import { setSecretsAndWait, type TargetOptions } from "./target.ts";

export async function runStart(options: TargetOptions & { yes?: boolean }): Promise<void> {
  const target = await openTarget(options);
  const { witnessSince } = target.status;
  if (target.isStarted)
    return print(`The witness was already started${witnessSince ? `, on ${witnessSince}` : ""}. Nothing was changed.`);

  const { entries, oldest, newest } = (await target.client.page({ limit: 1 })).integrity;
  await print(
    entries === 0
      ? "The log is empty."
      : `The log holds ${formatQuantity(entries, "row")}, from ${oldest} to ${newest}.`,
  );
  if (
    !options.yes &&
    isInteractive() &&
    !(await askYesOrNo("No more history can be imported after this. Start the witness?"))
  )
    throw new CliError("The witness was not started.");
  const today = formatDay(Date.now());
  await setSecretsAndWait(target, { WITNESS_SINCE: today }, (status) => status.started);
  await print(
    `The witness is started, as of ${today}. Its checkpoints begin now, and its first seals are made at ${target.status.nextRunAt}${options.remote ? "" : ", or by `signpost-audit witness run`"}.`,
  );
}
