import assert from "node:assert";
import { createErasureRequest, submitErasureRequests } from "../amend/erasure-setup.ts";
import { acknowledgeFindings } from "../witness/direct-access.ts";
import { WITNESS } from "./benchmark.ts";

/** Returns the jobs that change the log: tampering, its repair or acceptance, and erasure. */
export function createIncidentJobs(bench) {
  const { log, window } = bench;
  const alterRow = () => log.runSql("UPDATE audit_log SET actor = ? WHERE target = 'note-500'", crypto.randomUUID());
  const runHourly = () => log.fireCron("hourly", Date.parse(window.until) + 4.5 * 3_600_000);
  const acknowledgeChange = async () => {
    const [{ at }] = await alterRow().then(() => log.runSql("SELECT at FROM audit_log WHERE target = 'note-500'"));
    await log.owner.check({ day: at.slice(0, 10) });
    await acknowledgeFindings(log, (await log.readReport()).findingsId);
  };
  const acceptChange = async () => {
    await runHourly();
    assert.deepEqual((await log.readReport()).findings, []);
  };
  let folderIndex = 0;
  const requestErasure = () =>
    submitErasureRequests(
      log,
      createErasureRequest({ folder: `teams/t${folderIndex++}` }, { until: new Date(window.until) }),
    );
  const runErasure = async () => {
    while ((await log.owner.witness()).erasing.length > 0) await runHourly();
  };
  return {
    "GET /api/verify, one row altered": { before: alterRow, run: () => bench.verify(false) },
    "Command: repair, one row": {
      before: alterRow,
      run: () => bench.cli(["repair", "--yes", "--until", window.until]),
    },
    "GET /api/witness/history": () => bench.get("/api/witness/history"),
    "Erasing one folder's rows": { before: requestErasure, run: runErasure, worker: WITNESS, once: true },
    "Command: mirror --apply-erasures": { run: () => bench.cli(["mirror", "mirror", "--apply-erasures"]), once: true },
    "Accepting one change": { before: acknowledgeChange, run: acceptChange, worker: WITNESS, once: true },
  };
}
