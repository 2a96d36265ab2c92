// The API Worker as the tests wrap it, plus routes that run the baselines and the library in the same isolate.
import { drizzle } from "drizzle-orm/d1";
import { auditRow } from "../../workers/audit/drizzle.ts";
import {
  auditDigest,
  auditIntegrity,
  ceilingForPerson,
  countAudit,
  exportAudit,
  listAudit,
  listAuditRows,
  narrowScope,
  prepareAuditRow,
  scopeForMember,
} from "../../workers/audit/index.ts";
import api from "../harness/api-worker.ts";
import { wrapEnv } from "../harness/bindings.ts";
import {
  countInOneScan,
  discardLines,
  hashRawRows,
  hashRowChain,
  insertPerRow,
  prepareBareInsert,
  verifyDayByDay,
} from "./baselines.ts";

const createScope = (db, member) => (member ? scopeForMember(db, member) : ceilingForPerson("owner"));

/** A host's write: its own statement and the audit row, in one batch, once for each event. */
const createHostBatchRunner =
  (insert) =>
  async ({ DB }, events) => {
    for (const event of events)
      await DB.batch([DB.prepare("UPDATE notes SET version = version + 1"), insert(DB, event)]);
    return events.length;
  };

const readDatabaseBytes = async ({ DB }) => (await DB.prepare("SELECT 1").run()).meta.size_after;

const BASELINES = {
  databaseBytes: readDatabaseBytes,
  rowChain: hashRowChain,
  literalDigest: hashRawRows,
  dayByDay: verifyDayByDay,
  oneScan: countInOneScan,
  insertPerRow,
  hostBare: createHostBatchRunner(prepareBareInsert),
};
const LIBRARY = {
  async read({ DB }, { name, member, folder, query }) {
    const scope = await createScope(DB, member);
    return { listAudit, listAuditRows, countAudit }[name](DB, folder ? narrowScope(scope, folder) : scope, query);
  },
  async mostRowsRead({ DB }, input) {
    let maxRowsRead = 0;
    async function batch(statements) {
      const results = await DB.batch(statements);
      maxRowsRead = Math.max(
        maxRowsRead,
        results.reduce((sum, { meta }) => sum + meta.rows_read, 0),
      );
      return results;
    }
    await LIBRARY.read({ DB: { ...DB, batch } }, input);
    return maxRowsRead;
  },
  discardLines,
  hostPrepared: createHostBatchRunner(prepareAuditRow),
  async hostDrizzle({ DB }, [event]) {
    const db = drizzle(DB);
    return (await db.batch([auditRow(db, event)])).length;
  },
  async exportAudit({ DB }) {
    let bytes = 0;
    for await (const chunk of exportAudit(DB, await createScope(DB), { format: "canonical" })) bytes += chunk.length;
    return bytes;
  },
  listAudit: async ({ DB }, { member }) => (await listAudit(DB, await createScope(DB, member))).rows.length,
  auditIntegrity: async ({ DB }, { member }) => auditIntegrity(DB, await createScope(DB, member)),
  auditDigest: async ({ DB }, { member }) => auditDigest(DB, await createScope(DB, member)),
};

export default {
  async fetch(request, env) {
    const [, prefix, name] = new URL(request.url).pathname.split("/");
    if (prefix !== "__bench") return api.fetch(request, env);
    const wrapped = wrapEnv(env, "api");
    const input = await request.json();
    // Both sides of the host comparison go through the wrapper. The other baselines count their own calls.
    if (name in LIBRARY || name === "hostBare")
      return Response.json(await { ...LIBRARY, ...BASELINES }[name](wrapped, input));
    return Response.json(await BASELINES[name]({ ...wrapped, DB: env.DB }, input));
  },
};
