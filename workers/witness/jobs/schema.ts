import { checkSchema } from "../../audit/schema-findings.ts";
import { defineJob, observeKind } from "../core/job.ts";

/** Compares the log's tables and indexes with the migrations, and looks for triggers on them. */
export const schemaJob = defineJob({
  run: async ({ db }) => ({ observation: observeKind("schema", (await checkSchema(db)).findings) }),
});
